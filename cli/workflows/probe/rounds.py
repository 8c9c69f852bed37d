"""Choosing one model's next round of problems, where they can still decide something."""

import logging
from collections.abc import Iterator, Sequence
from math import ceil, sqrt
from statistics import fmean

import attrs

from reasonlab.cli.workflows.probe.families import Family, axis_of
from reasonlab.cli.workflows.probe.search import FINAL, ROUGH, Search
from reasonlab.cli.workflows.probe.source import MAX_SOURCES, ProbeSource, Selection
from reasonlab.cli.workflows.probe.spending import TYPICAL_CALLS, Allowance
from reasonlab.core.api.faults import PluginFailure
from reasonlab.plugins.toolkit.probe import (
    Arm,
    Axis,
    AxisTest,
    DecayTest,
    DepthCurve,
    Evidence,
    Standing,
)

log = logging.getLogger("reasonlab")

FIRST_ROUND = 6
"""The problems that a test starts with. A later round adds as many, or a share of what it has."""
MAX_ASKED_WHOLE = 120
"""A data set of this many questions is asked whole, so that its tests need no sequential bounds."""
_GROWTH = 0.15
_MAX_PROBLEMS = 600
# A break gets more problems until its lower bound is this share of its loss, up to a limit.
_WORTH_READING, _MAX_PROBLEMS_AFTER_BREAK = 1 / 4, 80
# A model that may be at the floor gets this many problems before easier ones are tried, or more if
# there are none.
_FLOOR_ROUND, _BEFORE_EASIER, _BEFORE_GIVING_UP = 12, 36, 72
_SELF_CHECK_PROBLEMS = 12
_MIN_PLACEBOS = 48
_MAX_SHARE_FOR_SEARCH = 1 / 3


@attrs.frozen(eq=False)
class Order:
    """More problems for a cell. Its `baseline` gets their originals."""

    selection: Selection
    count: int
    baseline: Selection | None = None


@attrs.define
class Planner:
    """Plans a round from one model's evidence alone, so that a resumed probe goes on alike.

    It adds the cells that it needs to `source`.
    """

    evidence: Evidence
    families: Sequence[Family]
    source: ProbeSource
    allowance: Allowance
    margin: float

    def orders(self) -> list[Order]:
        scaled = [family for family in self.families if family.depths]
        orders: list[Order] = []
        if all(self._test_depth(family) is None for family in scaled):
            if self.allowance.share_spent < _MAX_SHARE_FOR_SEARCH:
                steps = [(family, self._search(family).next_step(ROUGH)) for family in scaled]
                for family in scaled:
                    if not (search := self._search(family)).curve.levels:
                        steps += [(family, step) for step in search.first_steps]
                if orders := self._at_depths(steps):
                    return orders
            self._add_tests(scaled)
        orders += [
            Order(selection, MAX_SOURCES)
            for family in self.families
            if family.levels and (selection := self.source.select(family.cell(0))).max_variants
        ]
        ready: set[str] = set()
        for family in self.families:
            for level, last in self._levels_to_try(family):
                selection, standing = self._standing(family, level)
                if standing.off_floor(self.margin):
                    ready |= {
                        self.source.select(family.cell(level, t)).cell.id for t in family.tests
                    }
                    break
                if order := self._floor_order(selection, standing, last):
                    orders.append(order)
                    break
        tests = [order for axis in self.evidence.axes.values() for order in self._for(axis, ready)]
        orders += [*tests, *_shared_controls(tests), *self._self_checks(ready)]
        busy = bool(_merged([order for order in tests if order.count > 0]))
        steps = [(family, self._next_search_step(family, busy)) for family in scaled]
        orders += self._at_depths(steps)
        return _merged([order for order in orders if order.count > 0])

    def _search(self, family: Family) -> Search:
        test = self._decay_test(family)
        return Search(family.depths, test.curve if test else DepthCurve("", ()))

    def _decay_test(self, family: Family) -> DecayTest | None:
        own = {family.cell(depth).id for depth in family.depths}
        return next((test for test in self.evidence.decays if own & {*test.cell_ids}), None)

    def _next_search_step(self, family: Family, busy: bool) -> tuple[int, int] | None:
        """A verdict on depth is the dearest, so it waits while other tests are `busy`."""
        search, test = self._search(family), self._decay_test(family)
        axis = self.evidence.axes["depth"]
        # With --axis, the horizon is only wanted for choosing the depth of the tests.
        step = search.next_step(FINAL if axis.tests else ROUGH)
        if step or not test or not axis.tests or test.at_floor or test.effect.n >= _MAX_PROBLEMS:
            return step
        open_ = axis.verdict == test.verdict == "undecided" and not test.unseen
        return search.next_step_for_decay() if open_ and not busy else None

    def _at_depths(self, steps: Sequence[tuple[Family, tuple[int, int] | None]]) -> list[Order]:
        orders = []
        for family, step in steps:
            if step and step[0] in family.depths and self._can_draw(family, step[0]):
                orders.append(Order(self.source.select(family.cell(step[0])), step[1]))
        return _merged(orders)

    def _can_draw(self, family: Family, depth: int) -> bool:
        """A generator may accept a depth and then fail at it. Its depths then end below that."""
        try:
            self.source.supply(family.cell(depth)).get(0)
        except PluginFailure as failure:
            if depth == family.depths[0]:
                raise
            log.warning("No problems of depth %d can be drawn. %s", depth, failure)
            del family.depths[family.depths.index(depth) :]
            return False
        return True

    def _test_depth(self, family: Family) -> int | None:
        """Return the depth at which a family's tests have been set up, if they have."""
        sizes = {
            depth: sum(self.source.selections[cell.id].planned for cell in cells)
            for depth in family.depths
            if (cells := [family.cell(depth, test) for test in family.tests])
            if all(cell.id in self.source.selections for cell in cells)
        }
        return max(sizes, key=sizes.__getitem__, default=None)

    def _add_tests(self, families: Sequence[Family]) -> None:
        """Set the tests up on each family that the model can start, or else on its best."""
        searches = {family: self._search(family) for family in families}
        chosen = [family for family in families if searches[family].can_start]
        if families and not chosen:
            chosen = [max(families, key=lambda family: searches[family].curve.horizon.value or 0)]
        calls = min(TYPICAL_CALLS, self.allowance.calls - self.allowance.spent_calls)
        tokens = self.allowance.tokens - self.allowance.spent_tokens
        for family in chosen:
            affordable = [
                depth
                for depth in reversed(family.depths)
                if depth <= searches[family].test_depth
                and calls * self.allowance.tokens_for(family.cell(depth)) <= tokens
            ]
            depth = next(iter(affordable), family.depths[0])
            for template in (family.plain, *family.tests):
                self.source.select(family.cell(depth, template))

    def _levels_to_try(self, family: Family) -> Iterator[tuple[int, bool]]:
        """Yield each level at which tests may run, hardest first, and whether it is the last."""
        if not family.depths:
            for level in range(len(family.levels)):
                for template in (family.plain, *family.tests):
                    self.source.select(family.cell(level, template))
                yield level, level == len(family.levels) - 1
        elif (depth := self._test_depth(family)) is not None:
            yield depth, True

    def _standing(self, family: Family, level: int) -> tuple[Selection, Standing]:
        """Return where a level's floor is measured, and the standing there.

        That is the plain cell, unless the only test is an intervention with a control of its own.
        """
        tests = [test for test in family.tests if axis_of(test)]
        own_control = len(tests) == 1 and not tests[0].shifts and not family.depths
        selection = self.source.select(family.cell(level, tests[0] if own_control else None))
        standings = [*self.evidence.plain.items()]
        standings += [(arm.condition, arm.standing) for arm in self._arms_of(self.evidence)]
        for condition, standing in standings:
            if condition.cells[0].cell_id == selection.cell.id:
                return selection, standing
        return selection, Standing.of([])

    def _floor_order(self, selection: Selection, standing: Standing, last: bool) -> Order | None:
        """Return an order that would show whether the model is at the floor, if any would."""
        limit = _BEFORE_GIVING_UP if last else _BEFORE_EASIER
        if selection.exhausted or len(selection.chosen) >= limit:
            return None
        unanswered = len(selection.chosen) >= _FLOOR_ROUND and not standing.accuracy.n
        if unanswered or standing.surely_at_floor(self.margin):
            return None
        return Order(selection, _FLOOR_ROUND)

    @staticmethod
    def _arms_of(evidence: Evidence) -> list[Arm]:
        return [arm for axis in evidence.axes.values() for test in axis.tests for arm in test.arms]

    def _self_checks(self, ready: set[str]) -> Iterator[Order]:
        for condition in self.evidence.conditions:
            cell_id = condition.cells[0].cell_id
            if "disagrees" in condition.traits.shown_metrics and cell_id in ready:
                selection = self.source.selections[cell_id]
                yield Order(selection, _SELF_CHECK_PROBLEMS - len(selection.chosen))

    def _for(self, axis: Axis, ready: set[str]) -> Iterator[Order]:
        for test in axis.tests:
            arms = [arm for arm in test.arms if arm.condition.cells[0].cell_id in ready]
            for arm in arms:
                selection = self.source.selections[arm.condition.cells[0].cell_id]
                count = ceil(_problems_wanted(test, axis) / len(arms))
                if not test.describes_only and is_asked_whole(selection):
                    # Its size must not depend on its results.
                    count = MAX_ASKED_WHOLE
                elif not selection.planned and not test.is_placebo and axis.verdict != "breaks":
                    count = max(count, ceil(FIRST_ROUND / len(arms)))
                baseline = arm.baseline.cells[0].cell_id if arm.baseline else ""
                shifted = bool(arm.condition.shifts)
                yield Order(selection, count, self.source.selections[baseline] if shifted else None)


def is_asked_whole(selection: Selection) -> bool:
    size = selection.supply.size
    # An intervention's first round shows whether it gives a verdict at all.
    begun = bool(selection.cell.shifts or selection.planned)
    return size is not None and size <= MAX_ASKED_WHOLE and begun


def _problems_wanted(test: AxisTest, axis: Axis) -> int:
    asked = len(test.traces)
    more = max(FIRST_ROUND, ceil(_GROWTH * asked))
    if test.is_placebo:
        # It is needed only to explain a break.
        if axis.verdict != "breaks" or axis.worst is None or _is_futile(test):
            return 0
        explained = axis.cause(axis.worst) == "shortcut"
        return max(len(axis.worst.traces), 0 if explained else _MIN_PLACEBOS) - asked
    if test.describes_only or _is_futile(test):
        return 0
    if test.verdict == "breaks":
        vague = (test.effect.low or 0) < _WORTH_READING * (test.effect.value or 0)
        use = axis.shortcut_use(test)
        wanted = vague or (use is not None and use.is_suspected)
        return more if wanted and asked < _MAX_PROBLEMS_AFTER_BREAK else 0
    return more if test.verdict == "undecided" and axis.verdict != "breaks" else 0


def _is_futile(test: AxisTest) -> bool:
    """Whether more problems would decide nothing."""
    asked = len(test.traces) + sum(arm.unanswered for arm in test.arms)
    if asked >= _MAX_PROBLEMS:
        return True
    if asked >= 2 * FIRST_ROUND and max(test.cut_off or 0, test.unanswered) >= 0.5:
        return True
    if asked < 10 * FIRST_ROUND:
        return False
    few_usable = (test.usable or 0) < 0.1 and len(test.pairs) < asked / 10
    # Cut-off or missing replies may keep "holds" out of reach, while the others show no loss.
    losses = [pair.loss for pair in test.pairs]
    blocked = test.too_many_unanswered or sum(losses) > test.margin * len(losses)
    return few_usable or (blocked and (test.effect.value or 0) < test.margin / 2)


def _shared_controls(orders: Sequence[Order]) -> Iterator[Order]:
    """Ask more originals than any one test needs, since every test gains from each of them.

    For k tests, the best control group is about the square root of k times the size of one.
    """
    sizes: dict[Selection, list[int]] = {}
    for order in _merged([order for order in orders if order.count > 0]):
        if order.baseline:
            sizes.setdefault(order.baseline, []).append(len(order.selection.chosen) + order.count)
    for baseline, tests in sizes.items():
        wanted = round(sqrt(len(tests)) * fmean(tests))
        # The tests' own originals are added with them.
        yield Order(baseline, wanted - max(len(baseline.chosen), *tests))


def _merged(orders: Sequence[Order]) -> list[Order]:
    """Keep the largest order for each cell that still has problems to give."""
    largest: dict[str, Order] = {}
    for order in orders:
        cell_id = order.selection.cell.id
        if cell_id not in largest or order.count > largest[cell_id].count:
            largest[cell_id] = order
    return [order for order in largest.values() if not order.selection.exhausted]
