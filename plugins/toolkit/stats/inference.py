"""Comparing two samples: effect sizes, intervals, tests and power. scipy loads on first use."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from statistics import NormalDist, fmean, variance

import attrs

from reasonlab.core import Estimate, mean_interval

ALPHA = 0.05
_NORMAL = NormalDist()
Z = _NORMAL.inv_cdf(1 - ALPHA / 2)


@attrs.frozen
class Contrast:
    """`after` minus `before`, on the same problems.

    `d` is Cohen's d, which divides by the pooled standard deviation, and `dz` divides by that of
    the differences. `power` is the chance that a study of this size detects the observed effect, so
    it only restates p. `detectable` is the smallest difference that it detects with 80% power.
    """

    before: float
    after: float
    difference: Estimate
    d: float | None
    dz: float | None
    p: float
    power: float | None

    @property
    def detectable(self) -> float | None:
        low, high = self.difference.low, self.difference.high
        if low is None or high is None:
            return None
        return (high - low) / 2 * (1 + _NORMAL.inv_cdf(0.8) / Z)


def paired(before: Sequence[float], after: Sequence[float]) -> Contrast:
    """Compare paired samples with Student's t-test.

    Binary data get McNemar's exact test and the Bonett-Price interval, which remain valid when few
    problems change.
    """
    from scipy import special

    n = len(before)
    changes = [b - a for a, b in zip(before, after, strict=True)]
    mean = fmean(changes)
    spread = math.sqrt(variance(changes)) if n > 1 else 0.0
    pooled = math.sqrt((variance(before) + variance(after)) / 2) if n > 1 else 0.0
    dz = mean / spread if spread > 1e-12 else None
    if {*before, *after} <= {0, 1}:
        up, down = changes.count(1), changes.count(-1)
        gain, loss = (up + 1) / (n + 2), (down + 1) / (n + 2)
        half_width = Z * math.sqrt((gain + loss - (gain - loss) ** 2) / (n + 2))
        difference = Estimate(
            mean,
            max(-1, min(mean, gain - loss - half_width)),
            min(1, max(mean, gain - loss + half_width)),
            n,
        )
        p = min(1.0, 2 * special.bdtr(min(up, down), up + down, 0.5)) if up + down else 1.0
    else:
        difference = mean_interval(changes)
        if all(0 <= value <= 1 for value in (*before, *after)):
            difference = _bounded_difference(difference, constant_change=dz is None)
        if dz is not None:
            p = 2 * special.stdtr(n - 1, -abs(dz) * math.sqrt(n))
        else:
            # The t statistic is undefined at zero variance, so use the sign test.
            p = 0.5 ** (n - 1) if mean else 1.0
    d = mean / pooled if pooled > 1e-12 else None
    return Contrast(
        fmean(before),
        fmean(after),
        difference,
        d,
        dz,
        float(p),
        None if dz is None else power(dz, n),
    )


def _bounded_difference(difference: Estimate, constant_change: bool) -> Estimate:
    """Return the interval for a difference of scores from 0 to 1, clipped to [-1, 1].

    `constant_change` says that every problem changed by the same amount.
    """
    mean, low, high, n = attrs.astuple(difference)
    if constant_change:
        # Up to this share of the population could change by any other amount and go unsampled.
        unseen = 1 - (ALPHA / 2) ** (1 / n)
        low, high = mean - unseen * (1 + mean), mean + unseen * (1 - mean)
    return Estimate(mean, max(low, -1.0), min(high, 1.0), n)


def across_seeds(contrast: Contrast, differences: Sequence[float], bounded: bool) -> Contrast:
    """Widen a contrast over problems to cover the spread of the per-seed `differences` too."""
    from scipy import special

    seeds, within = mean_interval(differences), contrast.difference
    if seeds.low is None or seeds.high is None or within.low is None or within.high is None:
        return contrast
    if (spread := math.sqrt(variance(differences))) < 1e-12:
        return contrast
    value, half_width = within.value or 0.0, (seeds.high - seeds.low) / 2
    low, high = min(within.low, value - half_width), max(within.high, value + half_width)
    if bounded:
        low, high = max(low, -1.0), min(high, 1.0)
    t = abs(value) / spread * math.sqrt(len(differences))
    if (p := float(2 * special.stdtr(len(differences) - 1, -t))) <= contrast.p:
        return attrs.evolve(contrast, difference=Estimate(value, low, high, within.n))
    return attrs.evolve(
        contrast,
        difference=Estimate(value, low, high, within.n),
        p=p,
        power=power(value / spread, len(differences)),
    )


def power(dz: float, n: int) -> float:
    """Return the power of a two-sided paired t-test of `n` pairs against an effect of `dz`."""
    from scipy import special

    critical, shift = special.stdtrit(n - 1, ALPHA / 2), abs(dz) * math.sqrt(n)
    result = float(sum(special.nctdtr(n - 1, sign * shift, critical) for sign in (1, -1)))
    # Far out in its tail, the non-central t gives NaN where the power is 1.
    return 1.0 if math.isnan(result) else result


def holm(ps: Sequence[float]) -> list[float]:
    """Return the p-values with Holm's correction for multiple comparisons."""
    adjusted, greatest = [0.0] * len(ps), 0.0
    for rank, index in enumerate(sorted(range(len(ps)), key=ps.__getitem__)):
        greatest = max(greatest, min(1.0, (len(ps) - rank) * ps[index]))
        adjusted[index] = greatest
    return adjusted


def correlation(xs: Sequence[float], ys: Sequence[float]) -> tuple[Estimate, float] | None:
    """Return Pearson's r with Fisher's interval, and its p-value, or None if r is undefined."""
    if len(xs) < 3 or min(variance(xs), variance(ys)) < 1e-18:
        return None
    from scipy.stats import pearsonr

    result = pearsonr(xs, ys)
    # With three points the interval is all of [-1, 1], and scipy gives NaN if they are collinear.
    low, high = map(float, result.confidence_interval()) if len(xs) > 3 else (-1.0, 1.0)
    return Estimate(float(result.statistic), low, high, len(xs)), float(result.pvalue)


def fleiss_kappa(items: Sequence[Sequence[object]]) -> float | None:
    """Return the agreement beyond chance among raters who each rated every item."""
    if not items or len(items[0]) < 2 or len({value for item in items for value in item}) < 2:
        return None
    observed = fmean(fmean(a == b for a, b in combinations(item, 2)) for item in items)
    ratings = Counter(value for item in items for value in item)
    by_chance = sum((count / ratings.total()) ** 2 for count in ratings.values())
    return (observed - by_chance) / (1 - by_chance)
