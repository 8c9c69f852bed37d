"""Comparing two samples: effect sizes, intervals, tests and power. scipy loads on first use."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean, variance

import attrs

from reasonlab.core import Estimate, mean_interval

ALPHA = 0.05
_NORMAL = NormalDist()
Z = _NORMAL.inv_cdf(1 - ALPHA / 2)


@attrs.frozen
class Contrast:
    """`after` minus `before`, on the same problems.

    `d` is Cohen's, over the pooled spread of the two; `dz` is over that of the differences.
    `power` is the chance that a study of this size detects an effect of the size seen, which only
    restates p. `detectable` is the smallest difference that it would detect four times in five.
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
    """Student's paired test; for right-or-wrong data, McNemar's exact test and the interval of
    Bonett and Price, which stay honest when few problems change."""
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
        reach = Z * math.sqrt((gain + loss - (gain - loss) ** 2) / (n + 2))
        difference = Estimate(
            mean, max(-1, min(mean, gain - loss - reach)), min(1, max(mean, gain - loss + reach)), n
        )
        p = min(1.0, 2 * special.bdtr(min(up, down), up + down, 0.5)) if up + down else 1.0
    else:
        difference = mean_interval(changes)
        if all(0 <= value <= 1 for value in (*before, *after)):
            difference = _of_shares(difference, alike=dz is None)
        # With no spread there is no t, and the sign test is what is left.
        p = (
            2 * special.stdtr(n - 1, -abs(dz) * math.sqrt(n))
            if dz is not None
            else 0.5 ** (n - 1)
            if mean
            else 1.0
        )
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


def _of_shares(difference: Estimate, alike: bool) -> Estimate:
    """The difference of two scores from 0 to 1. `alike` says that every problem changed alike."""
    mean, low, high, n = attrs.astuple(difference)
    if alike:
        # This share of all problems might still change otherwise, by any amount.
        unseen = 1 - (ALPHA / 2) ** (1 / n)
        low, high = mean - unseen * (1 + mean), mean + unseen * (1 - mean)
    return Estimate(mean, max(low, -1.0), min(high, 1.0), n)


def across_seeds(contrast: Contrast, differences: Sequence[float], bounded: bool) -> Contrast:
    """A contrast on problems, made to cover the spread between its seeds' `differences` too."""
    from scipy import special

    seeds, within = mean_interval(differences), contrast.difference
    if seeds.low is None or seeds.high is None or within.low is None or within.high is None:
        return contrast
    if (spread := math.sqrt(variance(differences))) < 1e-12:
        return contrast
    value, reach = within.value or 0.0, (seeds.high - seeds.low) / 2
    low, high = min(within.low, value - reach), max(within.high, value + reach)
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
    from statsmodels.stats.power import TTestPower

    found = float(TTestPower().power(abs(dz), n, ALPHA))
    # Far out in its tail, the non-central t gives NaN for what is a certainty.
    return 1.0 if math.isnan(found) else found


def holm(ps: Sequence[float]) -> list[float]:
    """p-values corrected for how many there are."""
    if len(ps) < 2:
        return list(ps)
    from statsmodels.stats.multitest import multipletests

    return [float(p) for p in multipletests(ps, method="holm")[1]]


def correlation(xs: Sequence[float], ys: Sequence[float]) -> tuple[Estimate, float] | None:
    """Pearson's r with Fisher's interval, and its p-value. None if it is not defined."""
    if len(xs) < 3 or min(variance(xs), variance(ys)) < 1e-18:
        return None
    from scipy.stats import pearsonr

    result = pearsonr(xs, ys)
    # Three points bound nothing, and on a straight line they would give NaN.
    low, high = map(float, result.confidence_interval()) if len(xs) > 3 else (-1.0, 1.0)
    return Estimate(float(result.statistic), low, high, len(xs)), float(result.pvalue)


def fleiss_kappa(items: Sequence[Sequence[object]]) -> float | None:
    """Agreement beyond chance among raters who each rated every item."""
    if not items or len(items[0]) < 2 or len({value for item in items for value in item}) < 2:
        return None
    from statsmodels.stats import inter_rater

    return float(inter_rater.fleiss_kappa(inter_rater.aggregate_raters(items)[0]))
