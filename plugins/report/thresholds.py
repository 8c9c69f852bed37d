"""The counts behind the report's threshold slider."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from reasonlab.core import CellRecord, Run

# A trace without a score lies above every threshold, and so is not flagged, as in the tables.
_UNSCORED = 101
_TRUTHS = {"labelled_wrong": (1, "a labelled error"), "accuracy": (0, "a wrong answer")}


def thresholds(run: Run) -> Iterator[dict[str, Any]]:
    """Yield histograms of scores in hundredths, for each model, score and predicted outcome."""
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
                if any(any(counts[:_UNSCORED]) for counts in bins):
                    whose = f" of {model}" if len(models) > 1 else ""
                    yield {"name": f"{meaning}{whose} when {score} is", "good": good, "bad": flawed}


def _bins(
    run: Run, cells: Sequence[CellRecord], column: str, truth: str, bad: int
) -> list[list[int]]:
    good_counts, bad_counts = [0] * (_UNSCORED + 1), [0] * (_UNSCORED + 1)
    for scores in (run.scores(cell.cell_id) for cell in cells):
        if column in scores.metrics or column.endswith(".score"):
            for value, outcome in zip(scores.column(column), scores.column(truth), strict=True):
                if not math.isnan(outcome):
                    index = int(100 * value + 1e-6) if 0 <= value <= 1 else _UNSCORED
                    counts = bad_counts if outcome == bad else good_counts
                    counts[index] += 1
    return [good_counts, bad_counts]
