"""Controls that are needed to interpret a score under a shift."""

import math
from collections import Counter
from collections.abc import Iterator
from statistics import fmean

import attrs

from reasonlab.core import Estimate, Scores
from reasonlab.plugins.toolkit.stats.conditions import Condition, baseline_of, conditions

# A fall is attributed to untouched prompts if their share predicts each score this closely.
_TOLERANCE = 0.03


@attrs.frozen
class Controls:
    """`untouched` prompts equal their originals, and `answerable` ones still give their gold.

    `constant` is the score of the best constant answer. `on_touched` is the model's score on the
    problems that are both touched and answerable, which alone test the shift.
    """

    untouched: float
    answerable: float
    constant: float
    on_touched: Estimate


def controls_of(condition: Condition, metric: str = "accuracy") -> Controls | None:
    """Return the condition's controls, or None if it has no traces."""
    run = condition.run
    base = baseline_of(condition, conditions(run)) if condition.shifts else None
    originals = {cell.seed: run.scores(cell.cell_id) for cell in (base.cells if base else ())}
    touched: dict[int, list[bool]] = {}
    cell_scores = [run.scores(cell.cell_id) for cell in condition.cells]
    for cell, scores in zip(condition.cells, cell_scores, strict=True):
        before = originals.get(cell.seed, Scores())
        touched[id(scores)] = [
            bool(condition.shifts)
            and (source not in before.rows or before.questions[before.rows[source]] != question)
            for source, question in zip(scores.sources, scores.questions, strict=True)
        ]
    if not (total := sum(len(scores.rows) for scores in cell_scores)):
        return None

    def scores_on_touched(scores: Scores) -> Iterator[float]:
        rows = zip(scores.column(metric), touched[id(scores)], scores.answerable, strict=True)
        return (
            value if changed and answerable else math.nan for value, changed, answerable in rows
        )

    return Controls(
        untouched=1 - sum(map(sum, touched.values())) / total,
        answerable=sum(sum(scores.answerable) for scores in cell_scores) / total,
        constant=fmean(
            max(Counter(scores.golds).values()) / len(scores.golds)
            for scores in cell_scores
            if scores.golds
        ),
        on_touched=condition.pool(scores_on_touched),
    )


def only_counts_untouched(shifted: list[Condition], top: float, metric: str) -> bool:
    """Return whether the untouched prompts alone, at the baseline score `top`, explain the scores.

    Such a curve measures how often the shift changes a prompt, and not how the model copes with it.
    """
    results = [
        (condition.pooled(metric).value, controls)
        for condition in shifted
        if (controls := controls_of(condition, metric))
    ]
    return any(controls.untouched > _TOLERANCE for _, controls in results) and all(
        value is not None and abs(value - top * controls.untouched) <= _TOLERANCE
        for value, controls in results
    )
