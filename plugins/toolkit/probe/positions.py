"""Whether accuracy depends on the position of the right option."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from statistics import fmean

import attrs

from reasonlab.core import Estimate, Trace
from reasonlab.plugins.toolkit.probe.axis_tests import (
    MAX_UNANSWERED,
    NO_EFFECT,
    Arm,
    AxisTest,
    right_and_wrong,
)
from reasonlab.plugins.toolkit.probe.likelihood import UnpairedCounts, critical_value
from reasonlab.plugins.toolkit.probe.pairs import Pair, distinct

_MIN_SHARE_OF_POSITION = 0.05


@attrs.frozen(slots=False)
class PositionTest(AxisTest):
    """The accuracy lost when the right option is in the worst position, and not in a random one.

    Shuffling options that were already in a random order changes nothing on average, so pairs
    cannot show that a model favours or avoids a position.
    """

    @cached_property
    def suspects(self) -> list[Arm]:
        return []

    @cached_property
    def by_position(self) -> dict[str, list[Trace]]:
        """The complete replies to questions with options, by the label of the right one."""
        traces = [
            trace
            for pair in self.pairs
            for trace in (pair.before, pair.after)
            if trace and trace.gold in trace.choices and trace.status != "truncated"
        ]
        groups: dict[str, list[Trace]] = {}
        for first, *_ in distinct(traces):
            groups.setdefault(str(first.gold), []).append(first)
        labels = Counter(label for trace in traces for label in trace.choices)
        common = (label for label in labels if labels[label] > _MIN_SHARE_OF_POSITION * len(traces))
        return {label: groups.get(label, []) for label in sorted(common)}

    @property
    def worst_position(self) -> str | None:
        losses = self._losses(1, 1)
        return max(losses, key=lambda label: losses[label].low or 0, default=None)

    @property
    def losses(self) -> list[Pair]:
        traces = self.by_position.get(self.worst_position or "", [])
        return [Pair(None, trace, 1.0, 1.0) for trace in traces if not trace.correct]

    @cached_property
    def effect(self) -> Estimate:
        # Any position can cause a false break, but ruling a loss out needs all of them.
        alpha_low = self.alpha_low / max(1, len(self.by_position))
        z_low = critical_value(alpha_low, self.sequential)
        return self.interval(z_low, critical_value(self.alpha_high, self.sequential))

    def interval(self, z_low: float, z_high: float) -> Estimate:
        if not (losses := self._losses(z_low, z_high)):
            return NO_EFFECT
        worst = max(losses.values(), key=lambda loss: loss.low or 0)
        untried = len(losses) < len(self.by_position) or (self.cut_off or 0) > MAX_UNANSWERED
        high = 1.0 if untried else max(loss.high or 0 for loss in losses.values())
        return Estimate(worst.value, worst.low, high, sum(map(len, self.by_position.values())))

    def _losses(self, z_low: float, z_high: float) -> dict[str, Estimate]:
        everything = [trace for traces in self.by_position.values() for trace in traces]
        losses = {}
        for label, here in self.by_position.items():
            if here and (elsewhere := [trace for trace in everything if trace.gold != label]):
                counts = self._compare(here, elsewhere)
                share = 1 - fmean(1 / len(trace.choices) for trace in here)
                value, low, high = counts.value, counts.bound(-z_low), counts.bound(z_high)
                losses[label] = Estimate(share * value, share * low, share * high, len(here))
        return losses

    def _compare(self, here: Sequence[Trace], elsewhere: Sequence[Trace]) -> UnpairedCounts:
        return UnpairedCounts(*right_and_wrong(elsewhere), *right_and_wrong(here))


@attrs.frozen(slots=False)
class FavouredPositionTest(PositionTest):
    """The accuracy lost when the right option is in a random position, and not in the best one.

    A model that picks A whenever it is unsure loses only a little in each of the other positions.
    """

    @property
    def losses(self) -> list[Pair]:
        traces = (trace for traces in self.by_position.values() for trace in traces)
        favoured = self.worst_position
        wrong = (trace for trace in traces if trace.correct is False and trace.answer == favoured)
        return [Pair(None, trace, 1.0, 1.0) for trace in wrong]

    def _compare(self, here: Sequence[Trace], elsewhere: Sequence[Trace]) -> UnpairedCounts:
        return super()._compare(elsewhere, here)
