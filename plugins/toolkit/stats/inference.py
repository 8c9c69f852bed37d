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
    `power` is the chance that a study of this size detects an effect of the size seen.
    """

    before: float
    after: float
    difference: Estimate
    d: float | None
    dz: float | None
    p: float
    power: float | None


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


def power(dz: float, n: int) -> float:
    from scipy import special

    critical, shift = special.stdtrit(n - 1, 1 - ALPHA / 2), abs(dz) * math.sqrt(n)
    # Far out in a tail, the non-central t gives NaN for what is 0.
    tails = (special.nctdtr(n - 1, shift, edge) for edge in (critical, -critical))
    upper, lower = (0.0 if math.isnan(tail) else float(tail) for tail in tails)
    return 1 - upper + lower


def holm(ps: Sequence[float]) -> list[float]:
    """p-values corrected for how many there are."""
    corrected, worst = [1.0] * len(ps), 0.0
    for rank, place in enumerate(sorted(range(len(ps)), key=ps.__getitem__)):
        corrected[place] = worst = max(worst, min(1.0, (len(ps) - rank) * ps[place]))
    return corrected


def correlation(xs: Sequence[float], ys: Sequence[float]) -> tuple[Estimate, float] | None:
    """Pearson's r with Fisher's interval, and its p-value. None if it is not defined."""
    n = len(xs)
    if n < 3 or min(variance(xs), variance(ys)) < 1e-18:
        return None
    from statistics import correlation as pearson

    from scipy import special

    r = max(-1 + 1e-12, min(1 - 1e-12, pearson(xs, ys)))
    reach = Z / math.sqrt(n - 3) if n > 3 else math.inf
    low, high = (math.tanh(math.atanh(r) + sign * reach) for sign in (-1, 1))
    return Estimate(r, low, high, n), float(
        2 * special.stdtr(n - 2, -abs(r) * math.sqrt((n - 2) / (1 - r * r)))
    )


def fleiss_kappa(items: Sequence[Sequence[object]]) -> float | None:
    """Agreement beyond chance among raters who each rated every item."""
    raters = len(items[0]) if items else 0
    if raters < 2:
        return None
    categories = list({value for item in items for value in item})
    counts = [[item.count(value) for value in categories] for item in items]
    observed = fmean(sum(c * (c - 1) for c in row) / (raters * (raters - 1)) for row in counts)
    chance = sum((sum(column) / (raters * len(items))) ** 2 for column in zip(*counts, strict=True))
    return (observed - chance) / (1 - chance) if chance < 1 else None
