"""HotpotQA (Yang et al., 2018)."""

from typing import Literal

import attrs

from reasonlab.core import Problem, Segment, about
from reasonlab.plugins.datasets.dataset import Dataset
from reasonlab.plugins.datasets.fields import read_passages, supporting_titles
from reasonlab.plugins.toolkit.answers import TextFormat
from reasonlab.plugins.toolkit.data import Row


@attrs.frozen
class HotpotQA(Dataset):
    """Questions that take two Wikipedia paragraphs to answer, in the authors' layout or the hub's.

    By default they are asked without their paragraphs, which the intervention `rag` can supply.
    """

    name = "hotpotqa"
    columns = ("question", "answer", "context")
    hub = (
        "hotpotqa/hotpot_qa",
        {
            "train": "distractor/train-00000-of-00002.parquet",
            "test": "distractor/validation-00000-of-00001.parquet",
        },
    )

    context: Literal["none", "supporting", "all"] = attrs.field(
        default="none", metadata=about("Which of its paragraphs are part of each question.")
    )

    @property
    def provides(self) -> tuple[str, ...]:
        return ("question",) if self.context == "none" else ("context", "question")

    def problem(self, row: Row, name: str) -> Problem:
        passages = read_passages(row, supporting_titles(row))
        shown = [
            passage
            for passage in passages
            if self.context == "all" or (self.context == "supporting" and passage.relevant)
        ]
        return Problem(
            id=name if row.get("id", "_id") is None else row.text("id", "_id"),
            segments=(
                *(Segment("context", passage.text, "\n\n") for passage in shown),
                Segment("question", row.text("question")),
            ),
            format=TextFormat(),
            gold=row.text("answer"),
            passages=passages,
            factors={key: str(row.get(key)) for key in ("type", "level") if row.get(key)},
        )
