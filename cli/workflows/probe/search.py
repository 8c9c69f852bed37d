"""Finding a family's horizon, and choosing the depth at which its tests run."""

import math
from collections.abc import Sequence

import attrs

from reasonlab.plugins.toolkit.probe import DepthCurve

TEST_ACCURACY = 0.77
"""Tests run where the model is right this often. At a higher accuracy, an edit that doubles the
error per step costs less than the margin. At a lower one, noise takes more calls to see through."""

_MIN_ACCURACY_AT_TWO = 0.75
_PROBLEMS_PER_NEW_DEPTH = 4
_PROBLEMS_PER_REFINEMENT = 10


@attrs.frozen
class Precision:
    """The search ends when the interval's ends are within this `factor`, or after `problems`."""

    factor: float
    problems: int


ROUGH = Precision(3.0, 48)
"""Enough to choose the depth of the tests."""
FINAL = Precision(1.95, 300)


@attrs.frozen
class Search:
    """The state of the search on one family. `depths` are all that its generator accepts."""

    depths: Sequence[int]
    curve: DepthCurve

    @property
    def open_depths(self) -> list[int]:
        """The depths that are not beyond what the model's token limit or its server allows."""
        blocked = self.curve.blocked
        return [depth for depth in self.depths if not blocked or depth < blocked.depth]

    @property
    def first_steps(self) -> list[tuple[int, int]]:
        """The least depths. They are cheap, and together they fill a local model's batch."""
        depths = {nearest(self.depths, self.depths[0] * factor) for factor in (1, 2, 4)}
        return [(depth, _PROBLEMS_PER_NEW_DEPTH) for depth in sorted(depths)]

    def next_step(self, precision: Precision) -> tuple[int, int] | None:
        """Return a depth and a number of problems to ask there, or None if the search is over."""
        curve, depths = self.curve, self.open_depths
        if not depths:
            return None
        if not curve.levels:
            return self.first_steps[0]
        if doubtful := [level for level in curve.levels if level.limit and level.depth in depths]:
            return doubtful[0].depth, _PROBLEMS_PER_NEW_DEPTH
        if not curve.usable:
            return None
        deepest = curve.usable[-1].depth
        if curve.best_guess > deepest and (deeper := [d for d in depths if d > deepest]):
            return nearest(deeper, 2 * deepest), _PROBLEMS_PER_NEW_DEPTH
        if self._is_precise(precision):
            return None
        return self._least_asked(depths, 1, 2, 1 / 2), _PROBLEMS_PER_REFINEMENT

    def next_step_for_decay(self) -> tuple[int, int] | None:
        """Return where more problems would show best whether the error per step is constant."""
        warm_up = max((level.depth for level in self.curve.usable if level.warm_up), default=0)
        depths = [depth for depth in self.open_depths if depth > warm_up]
        if not self.curve.usable or len(depths) < 2:
            return None
        return self._least_asked(depths, 1 / 8, 1, 2), 2 * _PROBLEMS_PER_REFINEMENT

    @property
    def can_start(self) -> bool:
        """Whether the model is usually right at the least depth."""
        return bool(self.curve.usable) and self.curve.best_guess > 1.2 * self.depths[0]

    @property
    def test_depth(self) -> int:
        if not self.curve.usable:
            return self.depths[0]
        tried = [depth for depth in self.depths if depth <= self.curve.usable[-1].depth]
        # Edits make prompts and replies longer, so keep away from a limit that has been hit.
        if self.curve.blocked and len(tried) > 1:
            tried.pop()
        # In a problem of one step, an edit may replace the only step, and then shows no shortcut.
        if tried[:2] == [1, 2] and self._takes_two_steps:
            tried.remove(1)
        return nearest(tried or self.depths[:1], depth_for(self.curve.best_guess))

    @property
    def _takes_two_steps(self) -> bool:
        """Judge by the replies at two steps too, since the fit smooths over a steep fall."""
        accuracies = [level.accuracy.value or 0 for level in self.curve.usable if level.depth == 2]
        return self.curve.best_guess >= 2 and max(accuracies, default=0) >= _MIN_ACCURACY_AT_TWO

    def _is_precise(self, precision: Precision) -> bool:
        horizon, usable = self.curve.horizon, self.curve.usable
        low = horizon.low or 0
        if horizon.high is None:
            return low >= usable[-1].depth or usable[-1].n >= precision.problems / 4
        if horizon.high <= self.depths[0]:
            return True
        if self.curve.best_guess < self.depths[0] and horizon.n >= ROUGH.problems:
            # Less than one step is all that there is to say.
            return True
        return horizon.high <= precision.factor * low or horizon.n >= precision.problems

    def _least_asked(self, depths: Sequence[int], *multiples: float) -> int:
        """Return the one with the fewest problems, of the depths at these multiples of the
        horizon."""
        asked = {level.depth: level.asked for level in self.curve.levels}
        horizon = min(self.curve.best_guess, depths[-1])
        targets = [nearest(depths, multiple * horizon) for multiple in multiples]
        return min(targets, key=lambda depth: asked.get(depth, 0))


def depth_for(horizon: float) -> float:
    """Return the depth at which a constant error per step gives `TEST_ACCURACY`."""
    return horizon * math.log(TEST_ACCURACY) / math.log(0.5)


def nearest(depths: Sequence[int], target: float) -> int:
    return min(depths, key=lambda depth: abs(math.log(depth / target)))
