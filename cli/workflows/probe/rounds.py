"""Choosing one model's next round of problems, where they can still decide something."""

from collections.abc import Iterator, Mapping, Sequence
from math import ceil
from typing import Any

import attrs

from reasonlab.cli.workflows.probe.source import Selection
from reasonlab.plugins.toolkit.probe import (
    Arm,
    Axis,
    AxisTest,
    Evidence,
    Standing,
    kept_share,
)
from reasonlab.plugins.toolkit.stats import Condition

FIRST_ROUND = 16
"""Problems that a test starts with. Each later round adds a share of what it has."""
_GROWTH = 0.2
_SMALLEST_ROUND = 8
# A model that may be at the floor gets this many problems before easier ones are tried, or more if
# there are none.
_BEFORE_EASIER, _BEFORE_GIVING_UP = 32, 96
# For the measures that give no verdict: self-disagreement, cut chains, and the search over depths.
_DESCRIPTIVE = 16
_MOST_PROBLEMS = 1000


@attrs.frozen(eq=False)
class Order:
    """More problems for a cell. Its `baseline` gets their originals."""

    selection: Selection
    count: int
    baseline: Selection | None = None


@attrs.frozen
class Planner:
    """Reads one model's evidence. `selections` are by cell id."""

    evidence: Evidence
    selections: Mapping[str, Selection]
    ladders: Sequence[Sequence[Any]]
    margin: float

    def orders(self) -> list[Order]:
        orders, ready = [], []
        for ladder in self.ladders:
            found = self._level(ladder)
            if isinstance(found, Order):
                orders.append(found)
            elif found is not None:
                ready.append(found)
        for condition in self.evidence.conditions:
            one = self._selection(condition)
            if "disagrees" in condition.traits.shown_metrics and one.cell.generator in ready:
                orders.append(Order(one, _DESCRIPTIVE - len(one.chosen)))
        for axis in self.evidence.axes.values():
            orders += self._for_axis(axis, ready)
        return [order for order in orders if order.count > 0 and not order.selection.exhausted]

    def _selection(self, condition: Condition) -> Selection:
        return self.selections[condition.cells[0].cell_id]

    def _level(self, ladder: Sequence[Any]) -> Any:
        """The hardest generator on which the model is off the floor, or an order to find that
        out."""
        for generator in ladder:
            selection, standing = self._standing(generator)
            if standing.off_floor(self.margin):
                return generator
            most = _BEFORE_GIVING_UP if generator is ladder[-1] else _BEFORE_EASIER
            tried = selection.exhausted or len(selection.chosen) >= most
            if not (tried or standing.surely_at_floor(self.margin)):
                return Order(selection, FIRST_ROUND)
        return None

    def _standing(self, generator: Any) -> tuple[Selection, Standing]:
        """Where a generator's floor is measured: unshifted, unless an intervention has a
        control."""
        arms = [
            arm
            for axis in self.evidence.axes.values()
            for test in axis.tests
            for arm in test.arms
            if self._selection(arm.condition).cell.generator == generator
        ]
        if len(arms) == 1 and arms[0].condition.traits.intervention_axis:
            return self._selection(arms[0].condition), arms[0].standing
        return next(
            (self._selection(condition), standing)
            for condition, standing in self.evidence.plain.items()
            if self._selection(condition).cell.generator == generator
        )

    def _for_axis(self, axis: Axis, ready: Sequence[Any]) -> Iterator[Order]:
        ladder = sorted((test for test in axis.tests if test.depth), key=lambda t: t.depth or 0)
        ladder = [test for test in ladder if self._arms(test, ready)]
        tests = [test for test in axis.tests if not test.depth]
        if axis.verdict == "breaks":
            if depth := _to_bisect(ladder):
                yield from self._fill(depth, ready, _DESCRIPTIVE)
            tests = []
        else:
            # The deepest level that the token limit leaves readable.
            tests += [test for test in ladder if not _mostly_cut(test)][-1:]
        for test in tests:
            if test.describes_only or not test.traces:
                yield from self._fill(test, ready, FIRST_ROUND)
            elif test.verdict == "undecided" and not _is_futile(test):
                for arm in self._arms(test, ready):
                    yield self._order(arm, max(_SMALLEST_ROUND, ceil(_GROWTH * len(arm.traces))))

    def _arms(self, test: AxisTest, ready: Sequence[Any]) -> list[Arm]:
        return [arm for arm in test.arms if self._selection(arm.condition).cell.generator in ready]

    def _fill(self, test: AxisTest, ready: Sequence[Any], total: int) -> Iterator[Order]:
        for arm in self._arms(test, ready):
            yield self._order(arm, total - len(self._selection(arm.condition).chosen))

    def _order(self, arm: Arm, count: int) -> Order:
        base = self._selection(arm.baseline) if arm.baseline and arm.condition.shifts else None
        return Order(self._selection(arm.condition), count, base)


def _mostly_cut(test: AxisTest) -> bool:
    return len(test.pairs) >= _SMALLEST_ROUND and (test.cut_off or 0) >= 0.5


def _is_futile(test: AxisTest) -> bool:
    """Whether more problems would decide nothing."""
    if len(test.traces) >= _MOST_PROBLEMS or _mostly_cut(test):
        return True
    if len(test.traces) < 4 * FIRST_ROUND:
        return False
    # Cut-off replies keep "holds" out of reach, and the whole ones show no loss.
    losses = [pair.loss for pair in test.pairs]
    blocked = bool(losses) and sum(losses) / len(losses) > test.margin
    few = (test.usable or 0) < 0.1 and len(test.pairs) < len(test.traces) / 10
    return few or (blocked and (test.effect.value or 0) < test.margin / 2)


def _to_bisect(ladder: Sequence[AxisTest]) -> AxisTest | None:
    """An untried depth between the last that keeps half the accuracy and the first that does
    not."""
    shares = [kept_share(test) for test in ladder]
    lost = next((at for at, share in enumerate(shares) if share is not None and share <= 0.5), None)
    if lost is None:
        return None
    kept = max((at for at in range(lost) if shares[at] is not None), default=-1)
    untried = [test for test in ladder[kept + 1 : lost] if not test.traces]
    return untried[len(untried) // 2] if untried else None
