"""Conditions: the cells of a run that differ only in their seed, pooled."""

import json
import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import attrs

from reasonlab.core import CellRecord, Estimate, Run, estimate, mean_interval, varying_axes, wilson


@attrs.frozen(eq=False)
class Condition:
    run: Run
    cells: Sequence[CellRecord]
    label: str

    @property
    def axes(self) -> Mapping[str, Mapping[str, Any]]:
        return self.cells[0].cell

    @property
    def labels(self) -> Mapping[str, str]:
        return self.cells[0].labels

    @property
    def shifts(self) -> list[Mapping[str, Any]]:
        """Each shift in its stack, as {"name", "options"}."""
        shift = self.axes["shift"]
        return [] if shift["name"] == "none" else shift["options"].get("stack", [shift])

    def key(self, *without: str) -> str:
        """Its settings on the other axes, as text that can be compared."""
        return _key(self.cells[0], *without)

    @cached_property
    def metric_names(self) -> list[str]:
        return list({n: 0 for cell in self.cells for n in self.run.scores(cell.cell_id).metrics})

    def by_seed(self, metric: str) -> list[float]:
        found = (self.run.scores(cell.cell_id).metrics.get(metric) for cell in self.cells)
        return [one.value for one in found if one and one.value is not None]

    def by_problem(self, metric: str) -> dict[str, list[float]]:
        """Every value of a metric, under the id of its unshifted problem."""
        values: dict[str, list[float]] = {}
        for cell in self.cells:
            scores = self.run.scores(cell.cell_id)
            for source, value in zip(scores.sources, scores.column(metric), strict=True):
                if not math.isnan(value):
                    values.setdefault(source, []).append(value)
        return values

    def pooled(self, metric: str) -> Estimate:
        if metric not in self._pooled:
            self._pooled[metric] = self._pool(metric)
        return self._pooled[metric]

    @cached_property
    def _pooled(self) -> dict[str, Estimate]:
        return {}

    def _pool(self, metric: str) -> Estimate:
        """The mean over seeds, with an interval that covers both problems and seeds.

        A problem that several seeds share counts once, so repeating a greedy model on a fixed
        data set does not narrow the interval.
        """
        if len(self.cells) == 1:
            return self.run.scores(self.cells[0].cell_id).metrics.get(metric, wilson(0, 0))
        problems = self.by_problem(metric)
        values = {value for repeats in problems.values() for value in repeats}
        seeds = mean_interval(self.by_seed(metric))
        if seeds.value is None:
            return seeds
        if values <= {0.0, 1.0}:
            items = wilson(seeds.value * len(problems), len(problems))
        else:
            items = estimate(math.fsum(repeats) / len(repeats) for repeats in problems.values())
        ends = [end for one in (items, seeds) for end in (one.low, one.high) if end is not None]
        if not ends:
            return seeds
        low = max(min(ends), 0.0) if min(values) >= 0 else min(ends)
        high = min(max(ends), 1.0) if max(values) <= 1 else max(ends)
        return Estimate(seeds.value, low, high, len(problems))


def _key(cell: CellRecord, *without: str) -> str:
    return json.dumps(
        [value for axis, value in cell.cell.items() if axis not in (*without, "seed")]
    )


def label_axes(run: Run) -> list[str]:
    """The axes that tell a run's conditions apart."""
    axes = varying_axes([{**cell.labels, "seed": ""} for cell in run.cells])
    return axes or ["generator", "model"]


def conditions(run: Run) -> list[Condition]:
    groups: dict[tuple[str, int], list[CellRecord]] = {}
    for cell in run.cells:
        groups.setdefault((_key(cell), cell.planned), []).append(cell)
    axes = label_axes(run)
    return [
        Condition(run, cells, " · ".join(cells[0].labels[axis] for axis in axes))
        for cells in groups.values()
    ]


def baseline_of(condition: Condition, among: Sequence[Condition]) -> Condition | None:
    """The unshifted condition with the same training, generator, model and intervention."""
    key = condition.key("shift")
    return next((one for one in among if not one.shifts and one.key("shift") == key), None)
