"""The counts behind the report's threshold slider."""

from collections.abc import Iterator, Sequence
from typing import Any

from reasonlab.core import CellRecord, Run

# A trace without a score lies above every threshold, and so counts as passed, as in the tables.
_UNSCORED = 101
_TRUTHS = {"labelled_wrong": (1, "a labelled error"), "accuracy": (0, "a wrong answer")}


def thresholds(run: Run) -> Iterator[dict[str, Any]]:
    """For each model, each score and each thing that it might foretell, counts by hundredths."""
    scores = {f"{label}.score": f"RIS by {label}" for label in run.scorers}
    models: dict[str, list[CellRecord]] = {}
    for cell in run.cells:
        name = run.traits(cell.cell_id).confidence_metric
        scores[name] = name.replace("_", " ")
        models.setdefault(cell.labels["model"], []).append(cell)
    for model, cells in models.items():
        for column, score in scores.items():
            for truth, (bad, meaning) in _TRUTHS.items():
                good, flawed = bins = _bins(run, cells, column, truth, bad)
                if any(any(one[:_UNSCORED]) for one in bins):
                    whose = f" of {model}" * (len(models) > 1)
                    yield {"name": f"{meaning}{whose} when {score} is", "good": good, "bad": flawed}


def _bins(
    run: Run, cells: Sequence[CellRecord], column: str, truth: str, bad: int
) -> list[list[int]]:
    bins = [[0] * (_UNSCORED + 1) for _ in range(2)]
    for numbers in (run.scores(cell.cell_id) for cell in cells):
        if column in numbers.metrics or column.endswith(".score"):
            for value, outcome in zip(numbers.column(column), numbers.column(truth), strict=True):
                if outcome == outcome:
                    place = int(100 * value + 1e-6) if 0 <= value <= 1 else _UNSCORED
                    bins[outcome == bad][place] += 1
    return bins
