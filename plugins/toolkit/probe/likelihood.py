"""Likelihood-ratio intervals for a loss of accuracy.

A loss is written as a function of a few independent binomial rates. Its bounds are the least and
the greatest values of that function over the rates whose deviance is at most z squared. Unlike a
normal approximation, this stays accurate with few problems and at accuracies of 0% and 100%.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from statistics import NormalDist

import attrs

_Binomial = tuple[float, float]
"""Counts of hits and misses. They are fractions where several replies share one question."""
_Formula = Callable[[Sequence[float]], float]

# A test that is looked at after every round errs about this many times as often as one that is
# looked at once. tests/benchmarks/probe_statistics.py checks the error rates that result.
_EFFECTIVE_LOOKS = 16
_BISECTIONS = 16
_SWEEPS = 5


def critical_value(alpha: float, sequential: bool = False) -> float:
    """Return the z of a one-sided bound that errs with probability `alpha`.

    A `sequential` bound is a constant group-sequential boundary, as in Pocock's design.
    """
    return NormalDist().inv_cdf(1 - alpha / (_EFFECTIVE_LOOKS if sequential else 1))


@attrs.frozen
class PairedCounts:
    """How the questions fared, first unchanged and then changed.

    `extra_right` and `extra_wrong` count originals whose changed form was not asked. They pin down
    the unchanged accuracy, so that every test can share one large control group.
    """

    kept: float = 0
    lost: float = 0
    gained: float = 0
    failed: float = 0
    extra_right: float = 0
    extra_wrong: float = 0

    @property
    def n(self) -> float:
        return self.kept + self.lost + self.gained + self.failed

    @property
    def value(self) -> float:
        """The maximum-likelihood loss. Without extra originals it is the paired difference."""
        changed_accuracy = (self.kept + self.gained) / self.n
        return _paired_loss(
            [
                hits / (hits + misses) if hits + misses else changed_accuracy
                for hits, misses in self._samples
            ]
        )

    def bound(self, z: float) -> float:
        """Return the upper bound on the loss for a positive `z`, and the lower for a negative."""
        return _bound(self._samples, _paired_loss, z)

    @property
    def _samples(self) -> tuple[_Binomial, ...]:
        right = self.kept + self.lost + self.extra_right
        wrong = self.gained + self.failed + self.extra_wrong
        return (right, wrong), (self.lost, self.kept), (self.gained, self.failed)


@attrs.frozen
class UnpairedCounts:
    """Right and wrong answers in two independent groups of questions."""

    right_before: float
    wrong_before: float
    right_after: float
    wrong_after: float

    @property
    def n(self) -> float:
        return self.right_after + self.wrong_after

    @property
    def value(self) -> float:
        return _difference([hits / (hits + misses) for hits, misses in self._samples])

    def bound(self, z: float) -> float:
        """Return the upper bound on the loss for a positive `z`, and the lower for a negative."""
        return _bound(self._samples, _difference, z)

    @property
    def _samples(self) -> tuple[_Binomial, ...]:
        return (self.right_before, self.wrong_before), (self.right_after, self.wrong_after)


def _paired_loss(rates: Sequence[float]) -> float:
    accuracy, lost_if_right, gained_if_wrong = rates
    return accuracy * lost_if_right - (1 - accuracy) * gained_if_wrong


def _difference(rates: Sequence[float]) -> float:
    return rates[0] - rates[1]


@lru_cache(maxsize=4096)
def _bound(samples: tuple[_Binomial, ...], formula: _Formula, z: float) -> float:
    """Search for the Lagrange multiplier at which the deviance reaches z squared."""
    low, high = math.log(1e-3), math.log(1e7)
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        rates = _penalised_fit(samples, formula, math.copysign(math.exp(middle), z))
        if sum(map(_deviance, samples, rates)) < z * z:
            low = middle
        else:
            high = middle
    return formula(_penalised_fit(samples, formula, math.copysign(math.exp(high), z)))


def _penalised_fit(samples: Sequence[_Binomial], formula: _Formula, weight: float) -> list[float]:
    """Maximise the log-likelihood plus `weight` times the formula, by coordinate ascent.

    The formula is linear in each rate, so each step has a closed form. The first rate comes last,
    because the slopes of the others vanish when it is 0 or 1.
    """
    rates = [(hits + 0.5) / (hits + misses + 1) for hits, misses in samples]
    for _ in range(_SWEEPS):
        for index in reversed(range(len(rates))):
            at_one, at_zero = ([*rates[:index], end, *rates[index + 1 :]] for end in (1.0, 0.0))
            if slope := weight * (formula(at_one) - formula(at_zero)):
                rates[index] = _tilted_rate(samples[index], slope)
            elif total := sum(samples[index]):
                rates[index] = samples[index][0] / total
    return rates


def _tilted_rate(sample: _Binomial, slope: float) -> float:
    """Return the rate that maximises a binomial log-likelihood plus `slope` times the rate."""
    hits, misses = sample
    excess = slope - hits - misses
    root = math.sqrt(max(0.0, excess * excess + 4 * slope * hits))
    # The two forms are equal. Each avoids cancellation on its own side.
    rate = (excess + root) / (2 * slope) if excess >= 0 else 2 * hits / (root - excess)
    return min(1.0, max(0.0, rate))


def _deviance(sample: _Binomial, rate: float) -> float:
    total = sum(sample)
    return 2 * sum(
        count * math.log(count / total / max(share, 1e-300))
        for count, share in zip(sample, (rate, 1 - rate), strict=True)
        if count
    )
