"""Estimates with 95% intervals."""

import math
from collections.abc import Iterable, Sequence

import attrs

_Z = 1.959963984540054
_T_SMALL = (12.706205, 4.302653, 3.182446, 2.776445, 2.570582, 2.446912, 2.364624)


@attrs.frozen
class Estimate:
    """A value, its 95% interval and the number of observations behind it."""

    value: float | None
    low: float | None
    high: float | None
    n: int

    def complement(self) -> "Estimate":
        """Return one minus this estimate."""
        value = None if self.value is None else 1 - self.value
        low = None if self.high is None else 1 - self.high
        high = None if self.low is None else 1 - self.low
        return Estimate(value, low, high, self.n)


def wilson(hits: float, n: int) -> Estimate:
    """Return a rate with Wilson's score interval, which is still valid at 0% and 100%."""
    if n == 0:
        return Estimate(None, None, None, 0)
    rate = hits / n
    denominator = 1 + _Z**2 / n
    centre = (rate + _Z**2 / (2 * n)) / denominator
    half_width = _Z * math.sqrt(rate * (1 - rate) / n + _Z**2 / (4 * n * n)) / denominator
    low = centre - half_width if rate else 0.0
    high = centre + half_width if rate < 1 else 1.0
    return Estimate(rate, low, high, n)


def t_quantile(df: int) -> float:
    """Return the 97.5% quantile of Student's t, to four decimals.

    It uses a table for few degrees of freedom, and the Cornish-Fisher expansion beyond that.
    """
    # Every run needs this, and importing scipy.special would make a short run about 10% slower: see
    # tests/benchmarks/startup.py.
    if df <= len(_T_SMALL):
        return _T_SMALL[df - 1]
    z = _Z
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return z + sum(term / df ** (power + 1) for power, term in enumerate(terms))


def mean_interval(values: Sequence[float]) -> Estimate:
    """Return a mean with Student's t interval. A single value has no interval."""
    n = len(values)
    if n < 2:
        return Estimate(values[0] if values else None, None, None, n)
    mean = math.fsum(values) / n
    variance = math.fsum((value - mean) ** 2 for value in values) / (n - 1)
    half_width = t_quantile(n - 1) * math.sqrt(variance / n)
    return Estimate(mean, mean - half_width, mean + half_width, n)


def estimate(values: Iterable[float]) -> Estimate:
    """Summarise a metric, leaving out NaN: Wilson's interval for a rate, else Student's."""
    known = [value for value in values if value == value]
    if set(known) <= {0.0, 1.0}:
        return wilson(sum(known), len(known))
    result = mean_interval(known)
    if result.low is None or result.high is None or min(known) < 0:
        return result
    high = min(result.high, 1.0) if max(known) <= 1 else result.high
    return attrs.evolve(result, low=max(result.low, 0.0), high=high)
