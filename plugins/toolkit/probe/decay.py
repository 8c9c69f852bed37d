"""The tests of the depth axis: whether accuracy collapses with depth."""

import math
from collections.abc import Sequence
from statistics import fmean

import attrs

from reasonlab.core import Estimate, Trace
from reasonlab.plugins.toolkit.probe.axis_tests import NO_EFFECT, AxisTest, Judgement
from reasonlab.plugins.toolkit.probe.horizon import DepthCurve
from reasonlab.plugins.toolkit.probe.pairs import Pair


@attrs.frozen(slots=False)
class DecayTest(AxisTest):
    """Whether accuracy falls faster with depth than a constant error per step predicts.

    `by_depth` holds the unchanged problems' traces, from which the `curve` was made. `cell_ids`
    gives the depth of each of their cells.
    """

    curve: DepthCurve = attrs.field(kw_only=True)
    by_depth: dict[int, list[Trace]] = attrs.field(kw_only=True)
    cell_ids: dict[str, int] = attrs.field(kw_only=True)

    @property
    def traces(self) -> list[Trace]:
        return [trace for traces in self.by_depth.values() for trace in traces]

    @property
    def losses(self) -> list[Pair]:
        """The wrong answers at the horizon and beyond."""
        horizon = min(self.curve.best_guess, self.curve.usable[-1].depth) if self.curve.n else 0
        deep = (traces for depth, traces in self.by_depth.items() if depth >= horizon)
        wrong = (trace for traces in deep for trace in traces if trace.correct is False)
        return [Pair(None, trace, 1.0, 1.0) for trace in wrong if trace.status != "truncated"]

    @property
    def at_floor(self) -> bool:
        """Whether the horizon is too short for a fall before it to be measured."""
        curve = self.curve
        if not curve.usable:
            return True
        warm_ups = [2 * level.depth for level in curve.usable if level.warm_up]
        return curve.best_guess < max([curve.usable[0].depth, *warm_ups])

    @property
    def cut_off(self) -> float | None:
        asked = sum(level.asked for level in self.curve.levels)
        return sum(level.cut_off for level in self.curve.levels) / asked if asked else None

    @property
    def usable(self) -> float | None:
        return None

    def interval(self, z_low: float, z_high: float) -> Estimate:
        return NO_EFFECT if self.at_floor else self.curve.excess_loss(z_low, z_high)

    @property
    def verdict(self) -> Judgement:
        verdict = super().verdict
        return "undecided" if verdict == "holds" and self.unseen else verdict

    @property
    def unseen(self) -> bool:
        """Whether a token limit ended the search before the fall that is to be judged."""
        return bool(self.curve.blocked) and self.curve.horizon.value is None


@attrs.frozen(slots=False)
class MeanDecayTest(AxisTest):
    """The mean of several families' falls with depth, combining their intervals by MOVER.

    Like a shift that is pooled over the families, it holds only if none seems to exceed the margin.
    """

    families: Sequence[DecayTest] = attrs.field(kw_only=True)

    @property
    def traces(self) -> list[Trace]:
        return [trace for family in self.families for trace in family.traces]

    @property
    def usable(self) -> float | None:
        return None

    def interval(self, z_low: float, z_high: float) -> Estimate:
        effects = [family.interval(z_low, z_high) for family in self.families]
        if any(effect.value is None for effect in effects):
            return NO_EFFECT
        values, lows, highs, sizes = zip(*map(attrs.astuple, effects), strict=True)
        below, above = (math.dist(values, ends) / len(values) for ends in (lows, highs))
        mean = fmean(values)
        return Estimate(mean, mean - below, mean + above, sum(sizes))

    @property
    def verdict(self) -> Judgement:
        doubtful = any(
            family.unseen or family.verdict == "breaks" or (family.effect.value or 0) > self.margin
            for family in self.families
        )
        return "undecided" if doubtful else super().verdict
