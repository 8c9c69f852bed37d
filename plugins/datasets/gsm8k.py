"""GSM8K (Cobbe et al., 2021)."""

import attrs

from reasonlab.core import Problem
from reasonlab.plugins.datasets.dataset import Dataset
from reasonlab.plugins.toolkit.data import Row, gsm8k_problem


@attrs.frozen
class GSM8K(Dataset):
    """Grade-school word problems. A row has a `question`, and an `answer` ending in `#### 18`."""

    name = "gsm8k"
    provides = ("question", "quantities")
    columns = ("question", "answer")
    hub = (
        "openai/gsm8k",
        {split: f"main/{split}-00000-of-00001.parquet" for split in ("train", "test")},
    )

    def problem(self, row: Row, name: str) -> Problem:
        return gsm8k_problem(row, name)
