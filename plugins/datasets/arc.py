"""The AI2 Reasoning Challenge (Clark et al., 2018)."""

import attrs

from reasonlab.core import Problem, Segment
from reasonlab.plugins.datasets.dataset import Dataset
from reasonlab.plugins.datasets.fields import choices_segment, read_choices
from reasonlab.plugins.toolkit.answers import ChoiceFormat
from reasonlab.plugins.toolkit.data import Row


@attrs.frozen
class ARC(Dataset):
    """Multiple-choice school science questions, in AI2's or Hugging Face's layout."""

    name = "arc"
    provides = ("question", "choices")
    columns = ("question", "choices", "answerKey")
    hub = (
        "allenai/ai2_arc",
        {split: f"ARC-Challenge/{split}-00000-of-00001.parquet" for split in ("train", "test")},
    )

    def problem(self, row: Row, name: str) -> Problem:
        question = row.nested("question")
        question_row = Row(question, row.where) if isinstance(question, dict) else row
        choices = read_choices(question_row.nested("choices"), row)
        if (gold := row.text("answerKey").upper()) not in choices:
            raise row.error(f"the key {gold!r} is not among the labels {', '.join(choices)}")
        return Problem(
            id=name if row.get("id") is None else row.text("id"),
            segments=(
                Segment("question", question_row.text("stem", "question"), "\n"),
                choices_segment(choices),
            ),
            format=ChoiceFormat(),
            gold=gold,
            choices=choices,
            factors={"options": len(choices)},
        )
