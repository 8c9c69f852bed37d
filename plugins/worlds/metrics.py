"""Metrics other than accuracy that the simulator of a world makes possible."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs

from reasonlab.core import Chart, Column, Estimate, Run, Section, Table
from reasonlab.plugins.toolkit.stats import (
    Condition,
    baseline_of,
    conditions,
    contrast_of,
    for_each_model,
    point,
)
from reasonlab.plugins.worlds.generator import Worlds

_MEASURES = {
    "accuracy": ("accuracy", "Accuracy"),
    "step_consistency": (".consistency", "Step consistency"),
    "updates_checked": (".updates_checked", "Updates checked"),
    "repair_rate": ("repaired", "Own repaired"),
    "spoil_rate": ("spoiled", "Own spoiled"),
    "planted_repair_rate": ("planted_repaired", "Planted repaired"),
    "planted_spoil_rate": ("planted_spoiled", "Sound spoiled"),
}
_NOTE = (
    "Step consistency is the share of stated states that match the simulator. Updates checked is "
    "the share of the simulator's steps whose result the model stated. Distractor sensitivity is "
    "the paired loss of accuracy when distractors are added."
)


def _factors_of(condition: Condition) -> Mapping[str, Any]:
    """Return the hidden factors of a condition's first problem."""
    first = next(condition.run.traces(condition.cells[0].cell_id), None)
    return first.factors if first else {}


def _as_loss(difference: Estimate) -> Estimate:
    """Negate an estimate, so that a drop in accuracy is positive."""
    value, high, low = (None if x is None else 0.0 - x for x in attrs.astuple(difference)[:3])
    return Estimate(value, low, high, difference.n)


@attrs.frozen
class WorldMetrics:
    """Report step consistency, distractor sensitivity and repair rates on `world` problems."""

    name = "worlds"
    automatic = True
    rank = 9

    def analyse(self, run: Run) -> Section | None:
        world_conditions = [
            condition
            for condition in conditions(run)
            if condition.axes["generator"]["name"] == Worlds.name
        ]
        rows = [_measure(condition, world_conditions) for condition in world_conditions]
        titles = {key: title for key, (_, title) in _MEASURES.items()}
        titles["distractor_sensitivity"] = "Distractor sensitivity"
        keys = [key for key in titles if any(key in row for row in rows)]
        if not keys:
            return None
        columns = [Column("Condition"), *(Column(titles[key], percent=True) for key in keys)]
        body = [[row["label"], *map(row.get, keys)] for row in rows]
        return Section(
            title="Worlds",
            data={"conditions": rows},
            finding=for_each_model(
                world_conditions,
                lambda group: _finding(
                    [rows[world_conditions.index(condition)] for condition in group]
                ),
            ),
            tables=[
                Table(
                    "Beyond accuracy",
                    columns,
                    body,
                    _NOTE,
                    links=[condition.link for condition in world_conditions],
                )
            ],
            charts=list(_charts(world_conditions, rows)),
            brief=True,
        )


def _measure(condition: Condition, world_conditions: Sequence[Condition]) -> dict[str, Any]:
    factors = _factors_of(condition)
    row = {
        "label": condition.label,
        **{key: factors.get(key) for key in ("family", "depth", "chance")},
    }
    for key, (name, _) in _MEASURES.items():
        # A name that starts with a dot is a metric of whichever scorer reports it.
        names = [label + name for label in condition.run.scorers] if name[0] == "." else [name]
        if measured := next(
            (estimate for estimate in map(condition.pooled, names) if estimate.n), None
        ):
            row[key] = measured
    baseline = baseline_of(condition, world_conditions)
    if baseline and condition.shift_axes == {"distraction"}:
        contrast = contrast_of(baseline, condition, "accuracy")
        # A model that gets nothing right has nothing to lose.
        if contrast and contrast.before:
            row["distractor_sensitivity"] = _as_loss(contrast.difference)
    return row


def _finding(rows: Sequence[dict[str, Any]]) -> str:
    def mean(key: str) -> float | None:
        estimates = [row[key] for row in rows if key in row]
        if not estimates:
            return None
        total = sum(estimate.value * estimate.n for estimate in estimates)
        return float(total / sum(estimate.n for estimate in estimates))

    sentences = {
        "step_consistency": "{:.0%} of the states that the model stated were true.",
        "updates_checked": "It stated the result of {:.0%} of the steps.",
        "distractor_sensitivity": "Distractors cost it {:.0%} of the problems.",
        "repair_rate": "Checking repaired {:.0%} of its own wrong answers.",
        "spoil_rate": "It spoiled {:.0%} of its right ones.",
        "planted_repair_rate": "It repaired {:.0%} of planted mistakes.",
    }
    return " ".join(
        text.format(value) for key, text in sentences.items() if (value := mean(key)) is not None
    )


def _charts(
    world_conditions: Sequence[Condition], rows: Sequence[dict[str, Any]]
) -> Iterator[Chart]:
    curves: dict[str, dict[int, dict[str, Any]]] = {}
    for condition, row in zip(world_conditions, rows, strict=True):
        if row["depth"] and condition.shift_axes <= {"depth"}:
            axes = [
                axis
                for axis in ("train", "model", "intervention")
                if len({other.labels[axis] for other in world_conditions}) > 1
            ]
            name = " · ".join([row["family"], *(condition.labels[axis] for axis in axes)])
            curves.setdefault(name, {})[row["depth"]] = row
    points = [
        mark
        for name, curve in curves.items()
        for depth, row in sorted(curve.items())
        if len(curve) > 1 and "step_consistency" in row
        for mark in point(depth, row["step_consistency"], name)
    ]
    yield Chart("Step consistency against depth", "line", points, "depth", "Consistency", True)
