"""What a score under a shift must be read beside."""

import math
from collections import Counter
from collections.abc import Iterator
from statistics import fmean

import attrs

from reasonlab.core import Estimate, Scores
from reasonlab.plugins.toolkit.stats.conditions import Condition, baseline_of, conditions

# A fall is put down to untouched prompts if their share predicts each score this closely.
_CLOSE = 0.03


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
    """None if the condition has no traces."""
    run = condition.run
    base = baseline_of(condition, conditions(run)) if condition.shifts else None
    originals = {cell.seed: run.scores(cell.cell_id) for cell in (base.cells if base else ())}
    touched: dict[int, list[bool]] = {}
    every = [run.scores(cell.cell_id) for cell in condition.cells]
    for cell, scores in zip(condition.cells, every, strict=True):
        before = originals.get(cell.seed, Scores())
        touched[id(scores)] = [
            bool(condition.shifts)
            and (source not in before.rows or before.questions[before.rows[source]] != question)
            for source, question in zip(scores.sources, scores.questions, strict=True)
        ]
    if not (total := sum(len(scores.rows) for scores in every)):
        return None

    def testing(scores: Scores) -> Iterator[float]:
        rows = zip(scores.column(metric), touched[id(scores)], scores.answerable, strict=True)
        return (
            value if changed and answerable else math.nan for value, changed, answerable in rows
        )

    return Controls(
        untouched=1 - sum(map(sum, touched.values())) / total,
        answerable=sum(sum(scores.answerable) for scores in every) / total,
        constant=fmean(max(Counter(s.golds).values()) / len(s.golds) for s in every if s.golds),
        on_touched=condition.pool(testing),
    )


def only_counts_untouched(shifted: list[Condition], top: float, metric: str) -> bool:
    """Whether these scores are what the untouched prompts alone would earn, at the score `top`.

    Such a curve measures how often the shift strikes, and says nothing of how the model copes.
    """
    found = [(c.pooled(metric).value, one) for c in shifted if (one := controls_of(c, metric))]
    return any(one.untouched > _CLOSE for _, one in found) and all(
        value is not None and abs(value - top * one.untouched) <= _CLOSE for value, one in found
    )
