"""A rate that allows for a scorer's errors, from labels on a random sample.

This is prediction-powered inference for a scorer with a few outcomes. The traces are put in strata
by what the scorer said, the labels give each stratum's true rate, and all the traces give the
strata's sizes. A useless scorer thus costs next to nothing, and a good one narrows the interval.
"""

from collections.abc import Sequence

import attrs

from reasonlab.core import Estimate

_DRAWS = 8000
# Each end of the interval shifts its prior outwards by this much, which keeps coverage at 95% when
# a stratum has few labels or none of one kind. 0 is Jeffreys' prior, and 0.5 is Clopper-Pearson.
_PRIOR_SHIFT = 0.25


@attrs.frozen
class Stratum:
    size: int
    labelled: int
    flawed: int


def corrected_rate(strata: Sequence[Stratum]) -> Estimate:
    """Estimate the share of all traces that are flawed. `n` is the number of labels."""
    import numpy as np

    rows = [attrs.astuple(stratum) for stratum in strata if stratum.size]
    sizes, labelled, flawed = np.array(rows, float).reshape(-1, 3).T
    if not labelled.sum():
        return Estimate(None, None, None, 0)
    rates = np.where(labelled > 0, flawed / labelled.clip(1), flawed.sum() / labelled.sum())
    value = float(rates @ sizes / sizes.sum())
    rng = np.random.default_rng(0)
    weights = rng.dirichlet(sizes, _DRAWS)

    def bound(shift: float, quantile: float) -> float:
        draws = rng.beta(flawed + 0.5 + shift, labelled - flawed + 0.5 - shift, weights.shape)
        return float(np.quantile((weights * draws).sum(1), quantile))

    low, high = bound(-_PRIOR_SHIFT, 0.025), bound(_PRIOR_SHIFT, 0.975)
    return Estimate(value, min(low, value), max(high, value), int(labelled.sum()))
