"""Bounds on a mean that hold however often they are looked at, so a test may stop when it likes.

They come from betting (Waudby-Smith and Ramdas, arXiv:2010.09686). A gambler bets that the mean is
above m. If it is not, the wealth is a non-negative supermartingale, and by Ville's inequality it
ever reaches 1 / alpha with a chance of at most alpha.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping

# The wealth is split among fixed stakes, as shares of the largest safe one. It then depends on
# which values were seen, and not on their order.
_STAKES = (0.08, 0.16, 0.3, 0.5, 0.75, 0.95)
_PRECISION = 1e-4


def lower_bound(values: Iterable[float], alpha: float) -> float:
    """For values from -1 to 1: the chance that this is ever above their true mean is `alpha`."""
    counts = Counter(values)
    low, high = -1.0, 1.0
    while high - low > _PRECISION:
        middle = (low + high) / 2
        if _log_wealth(counts, middle) >= -math.log(alpha):
            low = middle
        else:
            high = middle
    return low


def upper_bound(values: Iterable[float], alpha: float) -> float:
    return -lower_bound((-value for value in values), alpha)


def _log_wealth(counts: Mapping[float, int], mean: float) -> float:
    logs = [
        sum(n * math.log1p(stake * (value - mean) / (1 + mean)) for value, n in counts.items())
        for stake in _STAKES
    ]
    most = max(logs)
    return most + math.log(sum(math.exp(one - most) for one in logs) / len(logs))
