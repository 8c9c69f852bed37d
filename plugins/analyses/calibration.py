"""Whether a model's confidence matches its accuracy."""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

import attrs

from reasonlab.core import Chart, Column, Estimate, Point, Run, Section, Table, estimate, wilson
from reasonlab.plugins.toolkit.stats import Condition, conditions, curves, for_each_model, point

_BINS = 10
_RESAMPLES = 1000
_Pair = tuple[float, float]
"""An answer's confidence, and 1 if the answer is right or 0 if it is wrong."""


@attrs.frozen
class Calibration:
    """Confidence against accuracy, overall and along each sweep, such as depth.

    Confidence is what the intervention `confidence` asks for, the probability of the answer's
    tokens with `confidence:logprobs`, or the winning share of the votes in `self-consistency`.
    """

    name = "calibration"
    automatic = True
    rank = 12

    def analyse(self, run: Run) -> Section | None:
        all_conditions = conditions(run)
        pairs = {
            condition: condition_pairs
            for condition in all_conditions
            if (condition_pairs := _pairs(condition))
        }
        if not pairs:
            return None
        rows: dict[Condition, dict[str, Any]] = {
            condition: {"label": condition.label, **_measure(condition_pairs)}
            for condition, condition_pairs in pairs.items()
        }
        overall = _measure([pair for condition_pairs in pairs.values() for pair in condition_pairs])
        keys = ("confidence", "accuracy", "ece", "brier")
        titles = ("Confidence", "Accuracy", "Calibration error", "Brier score")
        columns = [
            Column("Condition"),
            Column("n"),
            *(Column(title, percent="Brier" not in title) for title in titles),
        ]
        body = [
            [row["label"], row["accuracy"].n, *(row[key] for key in keys)] for row in rows.values()
        ]
        note = (
            f"Calibration error is the mean gap over {_BINS} equal bins. Few problems inflate it."
        )
        return Section(
            title="Calibration",
            data={"overall": overall, "conditions": list(rows.values())},
            finding=for_each_model(
                pairs, lambda group: _finding([pair for c in group for pair in pairs[c]])
            ),
            tables=[
                Table("Confidence and accuracy", columns, body, note, links=[c.link for c in rows])
            ],
            charts=[_reliability(pairs), *_along_sweeps(all_conditions, rows)],
            brief=True,
        )


def _finding(pairs: Sequence[_Pair]) -> str:
    confidence, accuracy = map(fmean, zip(*pairs, strict=True))
    return (
        f"On {len(pairs):,} answers with a confidence, it is {confidence:.0%} sure and "
        f"{accuracy:.0%} right."
    )


def _pairs(condition: Condition) -> list[_Pair]:
    if (metric := condition.traits.confidence_metric) not in condition.metric_names:
        return []
    cell_scores = [condition.run.scores(cell.cell_id) for cell in condition.cells]
    return [
        (confidence, right)
        for scores in cell_scores
        for confidence, right in zip(scores.column(metric), scores.column("accuracy"), strict=True)
        if not (math.isnan(confidence) or math.isnan(right))
    ]


def _bin(confidence: float) -> int:
    return min(int(confidence * _BINS + 1e-9), _BINS - 1)


def _measure(pairs: Sequence[_Pair]) -> dict[str, Estimate]:
    import numpy as np

    unique_pairs, counts = np.unique(np.array(pairs), axis=0, return_counts=True)
    gaps = np.eye(_BINS)[[_bin(confidence) for confidence in unique_pairs[:, 0]]] * (
        unique_pairs[:, :1] - unique_pairs[:, 1:]
    )
    resampled = np.random.default_rng(0).multinomial(len(pairs), counts / len(pairs), _RESAMPLES)
    value, *errors = (abs(np.vstack([counts, resampled]) @ gaps).sum(1) / len(pairs)).tolist()
    low, high = np.quantile(errors, [0.025, 0.975]).tolist()
    return {
        "confidence": estimate(confidence for confidence, _ in pairs),
        "accuracy": estimate(right for _, right in pairs),
        "ece": Estimate(value, min(low, value), max(high, value), len(pairs)),
        "brier": estimate((confidence - right) ** 2 for confidence, right in pairs),
    }


def _reliability(pairs: dict[Condition, list[_Pair]]) -> Chart:
    bins: dict[tuple[str, int], list[_Pair]] = {}
    for condition, condition_pairs in pairs.items():
        for pair in condition_pairs:
            bins.setdefault((condition.labels["model"], _bin(pair[0])), []).append(pair)
    points = [
        mark
        for (model, _), binned in sorted(bins.items())
        for mark in point(
            fmean(confidence for confidence, _ in binned),
            wilson(sum(right for _, right in binned), len(binned)),
            model,
        )
    ]
    ideal = [Point(end, end, series=points[0].series) for end in (0.0, 1.0)]
    return Chart(
        "Accuracy against confidence", "line", points, "confidence", "Accuracy", True, fits=ideal
    )


def _along_sweeps(conditions: Sequence[Condition], rows: dict[Condition, Any]) -> Iterator[Chart]:
    all_curves = curves(conditions)
    for x_label in dict.fromkeys(curve.x_label for curve in all_curves):
        points = [
            mark
            for curve in all_curves
            for level, condition in curve.points
            if curve.x_label == x_label and condition in rows
            for mark in point(level, rows[condition]["ece"], curve.label)
        ]
        yield Chart(f"Calibration error against {x_label}", "line", points, x_label, "Error", True)
