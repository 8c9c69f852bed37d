"""Reading records from files as people save them."""

from reasonlab.plugins.toolkit.data.gsm8k import gsm8k_problem
from reasonlab.plugins.toolkit.data.rows import Row, field_name, read_rows

__all__ = ["Row", "field_name", "gsm8k_problem", "read_rows"]
