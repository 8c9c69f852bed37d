"""Conditions: the cells of a run that differ only in their seed, pooled."""

import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from statistics import fmean
from typing import Any

import attrs

from reasonlab.core import (
    CellRecord,
    Estimate,
    Link,
    Run,
    Scores,
    Traits,
    estimate,
    mean_interval,
    varying_axes,
    wilson,
)
from reasonlab.plugins.toolkit.stats.inference import Contrast, across_seeds, paired

Reader = Callable[[Scores], Iterable[float]]
"""A function that returns a number, or NaN, for each trace of a cell."""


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

    @property
    def link(self) -> Link:
        return Link(tuple(cell.cell_id for cell in self.cells))

    @property
    def traits(self) -> Traits:
        return self.run.traits(self.cells[0].cell_id)

    @property
    def shift_axes(self) -> set[str | None]:
        """The axes that its shifts declare. It is empty if there is no shift."""
        return {shift.axis for shift in self.traits.shifts}

    def key(self, *without: str) -> str:
        """Return its settings, apart from the seed and the axes `without`, as comparable text."""
        if without not in self._keys:
            self._keys[without] = _key(self.cells[0], *without)
        return self._keys[without]

    @cached_property
    def _keys(self) -> dict[tuple[str, ...], str]:
        return {}

    @cached_property
    def metric_names(self) -> list[str]:
        names = (name for cell in self.cells for name in self.run.scores(cell.cell_id).metrics)
        return list(dict.fromkeys(names))

    def by_seed(self, metric: str) -> list[float]:
        results = (self.run.scores(cell.cell_id).metrics.get(metric) for cell in self.cells)
        return [result.value for result in results if result and result.value is not None]

    def by_problem(self, read: Reader) -> dict[str, list[float]]:
        """Return the values that are not NaN, grouped by the id of their unshifted problem."""
        values: dict[str, list[float]] = {}
        for cell in self.cells:
            scores = self.run.scores(cell.cell_id)
            for source, value in zip(scores.sources, read(scores), strict=True):
                if not math.isnan(value):
                    values.setdefault(source, []).append(value)
        return values

    def pooled(self, metric: str) -> Estimate:
        if metric not in self._pooled:
            self._pooled[metric] = self.pool(lambda scores: scores.column(metric))
        return self._pooled[metric]

    @cached_property
    def _pooled(self) -> dict[str, Estimate]:
        return {}

    def pool(self, read: Reader) -> Estimate:
        """Return the mean over seeds, with an interval that covers both problems and seeds.

        A problem that several seeds share counts once, so repeating a greedy model on a fixed
        data set does not narrow the interval.
        """
        per_seed = [estimate(read(self.run.scores(cell.cell_id))) for cell in self.cells]
        if len(per_seed) == 1:
            return per_seed[0]
        over_seeds = mean_interval(
            [result.value for result in per_seed if result.value is not None]
        )
        if over_seeds.value is None:
            return over_seeds
        problems = self.by_problem(read)
        values = {value for repeats in problems.values() for value in repeats}
        if values <= {0.0, 1.0}:
            over_problems = wilson(over_seeds.value * len(problems), len(problems))
        else:
            over_problems = estimate(
                math.fsum(repeats) / len(repeats) for repeats in problems.values()
            )
        ends = [
            end
            for result in (over_problems, over_seeds)
            for end in (result.low, result.high)
            if end is not None
        ]
        if not ends:
            return over_seeds
        low = max(min(ends), 0.0) if min(values) >= 0 else min(ends)
        high = min(max(ends), 1.0) if max(values) <= 1 else max(ends)
        return Estimate(over_seeds.value, low, high, len(problems))


def _key(cell: CellRecord, *without: str) -> str:
    return json.dumps(
        [value for axis, value in cell.cell.items() if axis not in (*without, "seed")]
    )


def label_axes(run: Run) -> list[str]:
    """Return the axes on which a run's conditions differ."""
    axes = varying_axes([{**cell.labels, "seed": ""} for cell in run.cells])
    return axes or ["generator", "model"]


@lru_cache(maxsize=1)
def conditions(run: Run) -> list[Condition]:
    """Return a run's conditions. They are cached, so that its analyses pool each metric once."""
    groups: dict[tuple[str, int], list[CellRecord]] = {}
    for cell in run.cells:
        groups.setdefault((_key(cell), cell.asked or cell.planned), []).append(cell)
    axes = label_axes(run)
    return [
        Condition(run, cells, " · ".join(cells[0].labels[axis] for axis in axes))
        for cells in groups.values()
    ]


def by_model(found: Iterable[Condition]) -> dict[str, list[Condition]]:
    """Group conditions by their model's label, which is "" if there is only one model.

    Findings are made for each group, since a mean over models describes none of them.
    """
    groups: dict[str, list[Condition]] = {}
    for condition in found:
        groups.setdefault(condition.labels["model"], []).append(condition)
    return groups if len(groups) != 1 else {"": groups.popitem()[1]}


def for_each_model(found: Iterable[Condition], say: Callable[[list[Condition]], str]) -> str:
    """Return the finding that `say` gives for each model's conditions, one line per model."""
    findings = {model: text for model, group in by_model(found).items() if (text := say(group))}
    if len(findings) > 1 and len(set(findings.values())) == 1:
        findings = {"Each model": findings.popitem()[1]}
    return "\n".join(f"{model}: {text}" if model else text for model, text in findings.items())


def baseline_of(condition: Condition, among: Sequence[Condition]) -> Condition | None:
    """Return the unshifted condition with the same training, generator, model and intervention."""
    key = condition.key("shift")
    return next((other for other in among if not other.shifts and other.key("shift") == key), None)


def is_edited(condition: Condition) -> bool:
    """Return whether its problems are edits of other problems, and so can be paired with them."""
    scores = condition.run.scores(condition.cells[0].cell_id)
    return bool(scores.rows) and next(iter(scores.rows)) != scores.sources[0]


def contrast_of(before: Condition, after: Condition, metric: str) -> Contrast | None:
    """Return the paired contrast of two conditions, or None if they share under two problems.

    A problem that several seeds share counts once, by its mean. The interval and the p-value cover
    the variation between both problems and seeds.
    """

    def values_by_problem(condition: Condition, seed: int | None = None) -> dict[str, list[float]]:
        cells = [cell for cell in condition.cells if seed is None or cell.seed == seed]
        return Condition(condition.run, cells, "").by_problem(lambda scores: scores.column(metric))

    old, new = values_by_problem(before), values_by_problem(after)
    shared = [source for source in old if source in new]
    if len(shared) < 2:
        return None
    means = [[fmean(values[source]) for source in shared] for values in (old, new)]
    seeds = {cell.seed for cell in before.cells} & {cell.seed for cell in after.cells}
    differences = []
    for seed in sorted(seeds) if len(seeds) > 1 else ():
        old, new = values_by_problem(before, seed), values_by_problem(after, seed)
        if both := old.keys() & new.keys():
            differences.append(fmean(fmean(new[source]) - fmean(old[source]) for source in both))
    bounded = all(0 <= value <= 1 for values in means for value in values)
    return across_seeds(paired(*means), differences, bounded)
