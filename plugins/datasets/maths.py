"""Competition mathematics: MATH (Hendrycks et al., 2021), AIME, and files like theirs."""

import attrs

from reasonlab.core import Problem, Segment
from reasonlab.plugins.datasets.dataset import Dataset
from reasonlab.plugins.datasets.fields import boxed_answer, is_structured
from reasonlab.plugins.toolkit.answers import MathFormat, split_steps
from reasonlab.plugins.toolkit.data import Row


@attrs.frozen
class Math(Dataset):
    """Competition mathematics, as in MATH and AIME. The default file is MATH-500.

    A row has a `problem`, and an `answer` or a `solution` that puts its answer in a box.
    """

    name = "math"
    provides = ("question",)
    shows_factors = True
    columns = ("problem", "question", "answer")
    hub = ("HuggingFaceH4/MATH-500", {"test": "test.jsonl"})

    def problem(self, row: Row, name: str) -> Problem:
        solution = str(row.get("solution") or "")
        answer = row.get("answer", "gold", "final_answer", "target")
        if is_structured(answer):
            raise row.error(f"the answer should be text or a number, but is {answer!r:.60}")
        boxed = boxed_answer(solution if answer is None else str(answer))
        if answer is None and boxed is None:
            raise row.error("it needs an `answer`, or a `solution` with its answer in \\boxed{}")
        factors = {key: row.get(key) for key in ("level", "subject", "type", "year")}
        id = row.get("id", "unique_id")
        return Problem(
            id=name if id is None else str(id),
            segments=(Segment("question", row.text("problem", "question")),),
            format=MathFormat(),
            gold=str(answer).strip() if boxed is None else boxed,
            gold_steps=split_steps(solution),
            factors={key: value for key, value in factors.items() if value is not None},
        )
