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
"""Gives a number, or NaN, for each trace of a cell."""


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
        """Its settings on the other axes, as text that can be compared."""
        if without not in self._keys:
            self._keys[without] = _key(self.cells[0], *without)
        return self._keys[without]

    @cached_property
    def _keys(self) -> dict[tuple[str, ...], str]:
        return {}

    @cached_property
    def metric_names(self) -> list[str]:
        return list({n: 0 for cell in self.cells for n in self.run.scores(cell.cell_id).metrics})

    def by_seed(self, metric: str) -> list[float]:
        found = (self.run.scores(cell.cell_id).metrics.get(metric) for cell in self.cells)
        return [one.value for one in found if one and one.value is not None]

    def by_problem(self, read: Reader) -> dict[str, list[float]]:
        """Every value that is read, under the id of its unshifted problem."""
        values: dict[str, list[float]] = {}
        for cell in self.cells:
            scores = self.run.scores(cell.cell_id)
            for source, value in zip(scores.sources, read(scores), strict=True):
                if value == value:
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
        """The mean over seeds, with an interval that covers both problems and seeds.

        A problem that several seeds share counts once, so repeating a greedy model on a fixed
        data set does not narrow the interval.
        """
        each = [estimate(read(self.run.scores(cell.cell_id))) for cell in self.cells]
        if len(each) == 1:
            return each[0]
        seeds = mean_interval([one.value for one in each if one.value is not None])
        if seeds.value is None:
            return seeds
        problems = self.by_problem(read)
        values = {value for repeats in problems.values() for value in repeats}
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


@lru_cache(maxsize=1)
def conditions(run: Run) -> list[Condition]:
    """A run's conditions. Its analyses share them, and so the work of pooling."""
    groups: dict[tuple[str, int], list[CellRecord]] = {}
    for cell in run.cells:
        groups.setdefault((_key(cell), cell.asked or cell.planned), []).append(cell)
    axes = label_axes(run)
    return [
        Condition(run, cells, " · ".join(cells[0].labels[axis] for axis in axes))
        for cells in groups.values()
    ]


def by_model(found: Iterable[Condition]) -> dict[str, list[Condition]]:
    """Conditions under their model's label, which is "" if there is only one model.

    A finding is made for each of these, since a mean over models describes none of them.
    """
    groups: dict[str, list[Condition]] = {}
    for condition in found:
        groups.setdefault(condition.labels["model"], []).append(condition)
    return groups if len(groups) != 1 else {"": groups.popitem()[1]}


def for_each_model(found: Iterable[Condition], say: Callable[[list[Condition]], str]) -> str:
    """A finding, with a line for each model if there are several."""
    said = {model: text for model, some in by_model(found).items() if (text := say(some))}
    if len(said) > 1 and len(set(said.values())) == 1:
        said = {"Each model": said.popitem()[1]}
    return "\n".join(f"{model}: {text}" if model else text for model, text in said.items())


def baseline_of(condition: Condition, among: Sequence[Condition]) -> Condition | None:
    """The unshifted condition with the same training, generator, model and intervention."""
    key = condition.key("shift")
    return next((one for one in among if not one.shifts and one.key("shift") == key), None)


def is_edited(condition: Condition) -> bool:
    """Whether its problems are edits of others, with which they can be paired."""
    scores = condition.run.scores(condition.cells[0].cell_id)
    return bool(scores.rows) and next(iter(scores.rows)) != scores.sources[0]


def contrast_of(before: Condition, after: Condition, metric: str) -> Contrast | None:
    """A problem that several seeds share counts once, by its mean. The interval and p cover both
    problems and seeds."""
    a, b = (one.by_problem(lambda scores: scores.column(metric)) for one in (before, after))
    shared = [source for source in a if source in b]
    if len(shared) < 2:
        return None
    means = [[fmean(one[source]) for source in shared] for one in (a, b)]
    seeds = {cell.seed for cell in before.cells} & {cell.seed for cell in after.cells}
    differences = []
    for seed in sorted(seeds) if len(seeds) > 1 else ():
        first, second = (
            Condition(one.run, [cell for cell in one.cells if cell.seed == seed], "").by_problem(
                lambda scores: scores.column(metric)
            )
            for one in (before, after)
        )
        if both := first.keys() & second.keys():
            differences.append(fmean(fmean(second[s]) - fmean(first[s]) for s in both))
    bounded = all(0 <= value <= 1 for values in means for value in values)
    return across_seeds(paired(*means), differences, bounded)
