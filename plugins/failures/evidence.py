"""Permutation tests of whether clusters predict failure and match hidden factors."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import adjusted_mutual_info_score

from reasonlab.core import derive_seed
from reasonlab.plugins.failures.space import Labels, Vectors, group

_PERMUTATIONS = 999
_MIN_EXAMPLES = 5


def _contingency_table(rows: Labels, columns: Labels) -> Any:
    width = columns.max() + 1
    return np.bincount(rows * width + columns, minlength=(rows.max() + 1) * width).reshape(
        -1, width
    )


def _mutual_information(table: Any) -> float:
    expected = table.sum(1, keepdims=True) * table.sum(0) / table.sum()
    return float((table[table > 0] * np.log(table[table > 0] / expected[table > 0])).sum())


def _permutation_test(rows: Labels, columns: Labels) -> tuple[Any, list[Any], float]:
    """Return the contingency table, its shuffles, and the p-value of its mutual information."""
    rng, table = np.random.default_rng(0), _contingency_table(rows, columns)
    shuffles = [_contingency_table(rows, rng.permutation(columns)) for _ in range(_PERMUTATIONS)]
    observed = _mutual_information(table) - 1e-9
    as_extreme = sum(_mutual_information(shuffle) >= observed for shuffle in shuffles)
    return table, shuffles, (1 + as_extreme) / (1 + _PERMUTATIONS)


def structure_p(
    vectorise: Callable[[NDArray[np.bool_]], Vectors],
    failed: NDArray[np.bool_],
    sources: Sequence[str],
    ks: Sequence[int],
) -> float | None:
    """Return a p-value for whether clusters of failures predict which other problems fail.

    Templates cluster whether or not a model fails on them, so tight clusters show nothing. The
    clusters are therefore fitted on half of the problems and tested on the other half, where each
    problem counts once. `vectorise` takes a mask of the problems to fit a space on, and returns
    every problem's vector in that space.
    """
    in_training_half = np.array([derive_seed("half", source) % 2 == 0 for source in sources])
    tested = list({sources[i]: i for i in np.flatnonzero(~in_training_half).tolist()}.values())
    outcomes = failed[tested].astype(np.int64)
    if (
        min((in_training_half & failed).sum(), outcomes.sum(), len(tested) - outcomes.sum())
        < _MIN_EXAMPLES
    ):
        return None
    vectors = vectorise(in_training_half)
    regions = group(vectors[in_training_half & failed], ks).regions
    return _permutation_test(regions.locate(vectors[tested]) + 1, outcomes)[2]


def recovery(
    labels: Labels, values: Sequence[str], control: tuple[Labels, Sequence[str]]
) -> dict[str, float]:
    """Return how well the clusters match a hidden factor, beside clusters of random problems."""
    table, shuffles, p = _permutation_test(labels, np.unique(values, return_inverse=True)[1])
    return {
        "purity": table.max(1).sum() / len(labels),
        "purity_by_chance": float(np.mean([shuffle.max(1).sum() for shuffle in shuffles]))
        / len(labels),
        "ami": adjusted_mutual_info_score(values, labels),
        "p": p,
        "ami_of_any_problems": adjusted_mutual_info_score(control[1], control[0]),
    }
