"""GSM8K (Cobbe et al., 2021)."""

import re

import attrs

from reasonlab.core import Problem, Segment
from reasonlab.plugins.answers import NumberFormat
from reasonlab.plugins.answers.numbers import parse_number, write_number
from reasonlab.plugins.datasets.dataset import Dataset
from reasonlab.plugins.datasets.rows import Row

_CALCULATION = re.compile(r"<<([^<>]*)>>")


@attrs.frozen
class GSM8K(Dataset):
    """Grade-school word problems. A row has a `question`, and an `answer` ending in `#### 18`."""

    name = "gsm8k"
    provides = ("question", "quantities")
    columns = ("question", "answer")
    hub = ("openai/gsm8k", {s: f"main/{s}-00000-of-00001.parquet" for s in ("train", "test")})

    def problem(self, row: Row, name: str) -> Problem:
        question = row.text("question")
        solution, _, final = row.text("answer").rpartition("####")
        if (gold := parse_number(final)) is None:
            raise row.error(f"the answer should end in '#### NUMBER', but ends in {final[-40:]!r}")
        steps = [line.strip() for line in solution.split("\n") if line.strip()]
        return Problem(
            id=name if row.get("id") is None else row.text("id"),
            segments=(Segment("question", question),),
            format=NumberFormat(),
            gold=write_number(gold.value),
            gold_steps=tuple(_CALCULATION.sub("", step) for step in steps),
            factors={
                "depth": len(steps),
                "calculations": [_CALCULATION.findall(step) for step in steps],
            },
        )
