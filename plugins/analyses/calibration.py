"""Whether a model is as sure as it is right."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

import attrs

from reasonlab.core import Chart, Column, Estimate, Point, Run, Section, Table, estimate, wilson
from reasonlab.plugins.toolkit.stats import Condition, conditions, curves, for_each_model, point

_BINS = 10
_RESAMPLES = 1000
_Pair = tuple[float, float]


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
        found = conditions(run)
        pairs = {condition: some for condition in found if (some := _pairs(condition))}
        if not pairs:
            return None
        rows: dict[Condition, dict[str, Any]] = {
            condition: {"label": condition.label, **_measure(some)}
            for condition, some in pairs.items()
        }
        whole = _measure([pair for some in pairs.values() for pair in some])
        keys = ("confidence", "accuracy", "ece", "brier")
        titles = ("Confidence", "Accuracy", "Calibration error", "Brier score")
        columns = [
            Column("Condition"),
            Column("n"),
            *(Column(t, percent="Brier" not in t) for t in titles),
        ]
        body = [
            [row["label"], row["accuracy"].n, *(row[key] for key in keys)] for row in rows.values()
        ]
        note = (
            f"Calibration error is the mean gap over {_BINS} equal bins. Few problems inflate it."
        )
        return Section(
            title="Calibration",
            data={"overall": whole, "conditions": list(rows.values())},
            finding=for_each_model(
                pairs, lambda some: _finding([p for c in some for p in pairs[c]])
            ),
            tables=[
                Table("Confidence and accuracy", columns, body, note, links=[c.link for c in rows])
            ],
            charts=[_reliability(pairs), *_along_sweeps(found, rows)],
            brief=True,
        )


def _finding(pairs: Sequence[_Pair]) -> str:
    sure, right = map(fmean, zip(*pairs, strict=True))
    return (
        f"On {len(pairs):,} answers with a confidence, it is {sure:.0%} sure and {right:.0%} right."
    )


def _pairs(condition: Condition) -> list[_Pair]:
    if (source := condition.traits.confidence_metric) not in condition.metric_names:
        return []
    scored = [condition.run.scores(cell.cell_id) for cell in condition.cells]
    both = (zip(one.column(source), one.column("accuracy"), strict=True) for one in scored)
    return [
        (sure, right) for some in both for sure, right in some if sure == sure and right == right
    ]


def _bin(confidence: float) -> int:
    return min(int(confidence * _BINS + 1e-9), _BINS - 1)


def _measure(pairs: Sequence[_Pair]) -> dict[str, Estimate]:
    import numpy as np

    kinds, counts = np.unique(np.array(pairs), axis=0, return_counts=True)
    gaps = np.eye(_BINS)[[_bin(sure) for sure in kinds[:, 0]]] * (kinds[:, :1] - kinds[:, 1:])
    drawn = np.random.default_rng(0).multinomial(len(pairs), counts / len(pairs), _RESAMPLES)
    value, *errors = (abs(np.vstack([counts, drawn]) @ gaps).sum(1) / len(pairs)).tolist()
    low, high = np.quantile(errors, [0.025, 0.975]).tolist()
    return {
        "confidence": estimate(sure for sure, _ in pairs),
        "accuracy": estimate(right for _, right in pairs),
        "ece": Estimate(value, min(low, value), max(high, value), len(pairs)),
        "brier": estimate((sure - right) ** 2 for sure, right in pairs),
    }


def _reliability(pairs: dict[Condition, list[_Pair]]) -> Chart:
    bins: dict[tuple[str, int], list[_Pair]] = {}
    for condition, some in pairs.items():
        for pair in some:
            bins.setdefault((condition.labels["model"], _bin(pair[0])), []).append(pair)
    points = [
        mark
        for (model, _), some in sorted(bins.items())
        for mark in point(
            fmean(s for s, _ in some), wilson(sum(r for _, r in some), len(some)), model
        )
    ]
    ideal = [Point(end, end, series=points[0].series) for end in (0.0, 1.0)]
    return Chart(
        "Accuracy against confidence", "line", points, "confidence", "Accuracy", True, fits=ideal
    )


def _along_sweeps(found: Sequence[Condition], rows: dict[Condition, Any]) -> Iterator[Chart]:
    every = curves(found)
    for x_label in dict.fromkeys(curve.x_label for curve in every):
        points = [
            mark
            for curve in every
            for level, condition in curve.points
            if curve.x_label == x_label and condition in rows
            for mark in point(level, rows[condition]["ece"], curve.label)
        ]
        yield Chart(f"Calibration error against {x_label}", "line", points, x_label, "Error", True)
