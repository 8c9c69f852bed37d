"""Reading records, chats and text from users' files."""

from reasonlab.plugins.toolkit.data.chats import Exchange, content_of, read_messages
from reasonlab.plugins.toolkit.data.gsm8k import gsm8k_problem, with_worked_solution
from reasonlab.plugins.toolkit.data.records import Row, field_name
from reasonlab.plugins.toolkit.data.rows import read_rows
from reasonlab.plugins.toolkit.data.texts import read_text
from reasonlab.plugins.toolkit.data.timelines import timeline

__all__ = [
    "Exchange",
    "Row",
    "content_of",
    "field_name",
    "gsm8k_problem",
    "read_messages",
    "read_rows",
    "read_text",
    "timeline",
    "with_worked_solution",
]
