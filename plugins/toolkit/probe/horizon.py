"""A model's horizon: the number of dependent steps at which it is right half the time.

Accuracy against depth is fitted with a Weibull curve, as in psychophysics:

    skill = (1 - lapse) * exp(-log(2 * (1 - lapse)) * (depth / horizon) ** shape)
    accuracy = chance + (1 - chance) * skill

`chance` is what a guess scores, and `lapse` is the error that no depth explains. A `shape` of 1 is
a constant error per step, and a greater one is a faster fall. The likelihood is evaluated on a
grid, so no optimiser can fail, and intervals come from the penalised profile likelihood.
"""

import math
from collections.abc import Sequence
from functools import cache, lru_cache
from statistics import fmean
from typing import Any, Literal

import attrs

from reasonlab.core import Estimate, Trace, wilson
from reasonlab.plugins.toolkit.probe.pairs import chance_of, distinct

Limit = Literal["cut_off", "unanswered"]

MIN_REPLIES_TO_GIVE_UP = 8
"""A depth is given up once it has this many replies, of which most are cut off or missing."""
# More than the 1.96 of a fixed sample, because the search stops when the interval is narrow.
_Z = 2.17
_LAPSES = (0.0, 0.02, 0.05, 0.09, 0.14, 0.2, 0.27, 0.35)
_SHAPES = tuple(1.15**power for power in range(-6, 21))
_SD_OF_LOG_SHAPE = 0.4
_GRID_STEP = 1.04
_HORIZONS = tuple(0.1 * _GRID_STEP**power for power in range(312))


@attrs.frozen
class Level:
    """The replies at one depth. `right` and `wrong` count only the complete ones.

    The problems of a `warm_up` level are simpler than the others in more than their depth.
    """

    depth: int
    right: float
    wrong: float
    cut_off: int = 0
    unanswered: int = 0
    chance: float = 0.0
    warm_up: bool = False

    @classmethod
    def of(cls, depth: int, traces: Sequence[Trace], unanswered: int = 0) -> "Level":
        graded = [trace for trace in traces if trace.correct is not None]
        complete = [trace for trace in graded if trace.status != "truncated"]
        grades = [fmean(bool(trace.correct) for trace in same) for same in distinct(complete)]
        chance = round(fmean(map(chance_of, graded)), 3) if graded else 0.0
        cut_off = len(graded) - len(complete)
        right, wrong = sum(grades), len(grades) - sum(grades)
        warm_up = any(trace.factors.get("warm_up") for trace in graded)
        return cls(depth, right, wrong, cut_off, unanswered, chance, warm_up)

    @property
    def n(self) -> int:
        return round(self.right + self.wrong)

    @property
    def accuracy(self) -> Estimate:
        return wilson(self.right, self.n)

    @property
    def asked(self) -> int:
        return self.n + self.cut_off + self.unanswered

    @property
    def limit(self) -> Limit | None:
        """What keeps most of its replies from counting, if anything does."""
        if self.cut_off + self.unanswered <= self.n:
            return None
        return "cut_off" if self.cut_off >= self.unanswered else "unanswered"


@attrs.frozen
class DepthCurve:
    """Accuracy against depth on one family of problems. `levels` are in order of depth."""

    family: str
    levels: tuple[Level, ...]

    @property
    def blocked(self) -> Level | None:
        """The least depth at which replies are mostly cut off or missing."""
        blocked = (
            level for level in self.levels if level.limit and level.asked >= MIN_REPLIES_TO_GIVE_UP
        )
        return next(blocked, None)

    @property
    def usable(self) -> tuple[Level, ...]:
        """The levels that the fit uses. At a blocked depth, only unusual replies are complete."""
        stop = self.blocked.depth if self.blocked else math.inf
        return tuple(
            level for level in self.levels if level.n and not level.limit and level.depth < stop
        )

    @property
    def comparable(self) -> tuple[Level, ...]:
        """The usable levels that differ in nothing but their depth."""
        return tuple(level for level in self.usable if not level.warm_up)

    @property
    def n(self) -> int:
        return sum(level.n for level in self.usable)

    @property
    def best_guess(self) -> float:
        """The fitted horizon, even if it lies beyond the depths that were tried."""
        return _fit(self.usable).horizon

    @property
    def horizon(self) -> Estimate:
        """If it was not reached, only `low` is given, and that is at most the greatest depth."""
        if not self.usable:
            return Estimate(None, None, None, 0)
        fit, deepest = _fit(self.usable), self.usable[-1].depth
        if fit.horizon > deepest:
            return Estimate(None, min(fit.low, deepest), None, self.n)
        return Estimate(fit.horizon, fit.low, fit.high, self.n)

    def accuracy_at(self, depth: float) -> float:
        """Return the accuracy that the best-fitting curve gives, lucky guesses included."""
        chance = fmean(level.chance for level in self.usable)
        return chance + (1 - chance) * float(_skill(depth, *_fit(self.usable).best))

    def excess_loss(self, z_low: float, z_high: float) -> Estimate:
        """Return how far accuracy falls below what a constant error per step predicts.

        It is measured at the horizon, or at the greatest depth if that is less. The prediction
        starts from the accuracy at half that depth.
        """
        if len(levels := self.comparable) < 2:
            return Estimate(None, None, None, 0)
        return Estimate(*_excess_loss(levels, z_low, z_high), sum(level.n for level in levels))

    @property
    def halves_between(self) -> tuple[int, int] | None:
        """The depths that were tried on either side of the horizon."""
        horizon = self.horizon.value
        below = [level.depth for level in self.usable if horizon and level.depth < horizon]
        return (below[-1], self.usable[len(below)].depth) if below else None


def mean_horizon(horizons: Sequence[Estimate]) -> Estimate:
    """Return the mean of several families' horizons, combining their intervals by MOVER."""
    measured = [horizon for horizon in horizons if horizon.low is not None]
    n, count = sum(horizon.n for horizon in measured), len(measured)
    if not measured:
        return Estimate(None, None, None, 0)
    if any(horizon.value is None for horizon in measured):
        return Estimate(None, fmean(horizon.low or 0 for horizon in measured), None, n)
    values, lows, highs, _ = zip(*map(attrs.astuple, measured), strict=True)
    mean = fmean(values)
    return Estimate(
        mean, mean - math.dist(values, lows) / count, mean + math.dist(values, highs) / count, n
    )


@attrs.frozen
class _Fit:
    horizon: float
    low: float
    high: float
    best: tuple[float, float, float]
    """The lapse, shape and horizon of the curve that is drawn."""


@cache
def _grid() -> Any:
    """Return the lapses, shapes and horizons as arrays that broadcast against each other."""
    import numpy as np

    return np.ix_(_LAPSES, _SHAPES, _HORIZONS)


def _skill(depth: Any, lapse: Any, shape: Any, horizon: Any) -> Any:
    """Return the probability of a right answer that is not a lucky guess."""
    import numpy as np

    return (1 - lapse) * np.exp(-np.log(2 * (1 - lapse)) * (depth / horizon) ** shape)


@lru_cache(maxsize=64)
def _log_probabilities(depth: int, chance: float) -> tuple[Any, Any]:
    import numpy as np

    accuracy = np.clip(chance + (1 - chance) * _skill(depth, *_grid()), 1e-3, 1 - 1e-3)
    return np.log(accuracy).astype("float32"), np.log1p(-accuracy).astype("float32")


@lru_cache(maxsize=8)
def _deviance(levels: tuple[Level, ...]) -> Any:
    total: Any = 0
    for level in levels:
        log_right, log_wrong = _log_probabilities(level.depth, level.chance)
        total = total + level.right * log_right + level.wrong * log_wrong
    return 2 * (total.max() - total)


@lru_cache(maxsize=8)
def _penalised_deviance(levels: tuple[Level, ...]) -> Any:
    """Return the deviance, with a prior against steep curves.

    A few lucky replies can look like a cliff, whose horizon seems precise. Without the prior, the
    search would stop at just those moments.
    """
    import numpy as np

    steepness = np.log(np.maximum(_grid()[1], 1))
    deviance = _deviance(levels) + (steepness / _SD_OF_LOG_SHAPE) ** 2
    return deviance - deviance.min()


@lru_cache(maxsize=256)
def _fit(levels: tuple[Level, ...]) -> _Fit:
    import numpy as np

    deviance = _penalised_deviance(levels)
    # The posterior median is the estimate. With a few replies, the maximum lies on a wide plateau.
    cumulative = np.cumsum(np.exp(-deviance / 2).sum(axis=(0, 1)))
    median = int(np.searchsorted(cumulative, cumulative[-1] / 2))
    inside = [median, *np.flatnonzero(deviance.min(axis=(0, 1)) <= _Z**2)]
    lapse, shape = np.unravel_index(deviance[:, :, median].argmin(), deviance.shape[:2])
    return _Fit(
        _HORIZONS[median],
        # Each end lies between the last grid point that is inside and the next.
        _HORIZONS[min(inside)] / math.sqrt(_GRID_STEP) if min(inside) else 0.0,
        _HORIZONS[max(inside)] * math.sqrt(_GRID_STEP),
        (_LAPSES[lapse], _SHAPES[shape], _HORIZONS[median]),
    )


@lru_cache(maxsize=32)
def _excess_on_grid(deepest: int) -> Any:
    import numpy as np

    lapse, _, horizon = grid = _grid()
    depth = np.minimum(horizon, deepest)
    predicted = _skill(depth / 2, *grid) ** 2 / (1 - lapse)
    # Rounding error must not lift the excess of a constant error per step above zero.
    return (predicted - _skill(depth, *grid)).round(9)


@lru_cache(maxsize=256)
def _excess_loss(
    levels: tuple[Level, ...], z_low: float, z_high: float
) -> tuple[float, float, float]:
    import numpy as np

    deviance, excess = _deviance(levels), _excess_on_grid(levels[-1].depth)
    value = float(np.average(excess, weights=np.exp(-deviance / 2)))
    # The prior makes a collapse harder to claim. It must not make one easier to rule out.
    low = excess[_penalised_deviance(levels) <= z_low**2].min()
    high = excess[deviance <= z_high**2].max()
    return value, min(value, float(low)), max(value, float(high))
