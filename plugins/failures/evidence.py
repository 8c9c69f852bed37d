"""Permutation tests of what clusters mean."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import adjusted_mutual_info_score

from reasonlab.core import derive_seed
from reasonlab.plugins.failures.space import Labels, Vectors, group

_PERMUTATIONS = 999
_FEWEST = 5


def _table(rows: Labels, columns: Labels) -> Any:
    width = columns.max() + 1
    return np.bincount(rows * width + columns, minlength=(rows.max() + 1) * width).reshape(
        -1, width
    )


def _information(table: Any) -> float:
    expected = table.sum(1, keepdims=True) * table.sum(0) / table.sum()
    return float((table[table > 0] * np.log(table[table > 0] / expected[table > 0])).sum())


def _permuted(rows: Labels, columns: Labels) -> tuple[Any, list[Any], float]:
    """The table of two labellings, its shuffles, and the p-value of their mutual information."""
    rng, table = np.random.default_rng(0), _table(rows, columns)
    shuffles = [_table(rows, rng.permutation(columns)) for _ in range(_PERMUTATIONS)]
    seen = _information(table) - 1e-9
    return (
        table,
        shuffles,
        (1 + sum(_information(one) >= seen for one in shuffles)) / (1 + _PERMUTATIONS),
    )


def structure_p(
    vectorise: Callable[[NDArray[np.bool_]], Vectors],
    failed: NDArray[np.bool_],
    sources: Sequence[str],
    ks: Sequence[int],
) -> float | None:
    """Whether clusters of failures foretell which other problems fail.

    Templates cluster whether or not a model fails on them, so tight clusters show nothing. These
    are found in half of the problems, and tested on the other half, each of which counts once.
    `vectorise` gives every problem's vector, in a space that is learned from the chosen ones.
    """
    teaching = np.array([derive_seed("half", source) % 2 == 0 for source in sources])
    tested = list({sources[at]: at for at in np.flatnonzero(~teaching).tolist()}.values())
    outcomes = failed[tested].astype(np.int64)
    if min((teaching & failed).sum(), outcomes.sum(), len(tested) - outcomes.sum()) < _FEWEST:
        return None
    vectors = vectorise(teaching)
    regions = group(vectors[teaching & failed], ks).regions
    return _permuted(regions.locate(vectors[tested]) + 1, outcomes)[2]


def recovery(
    labels: Labels, values: Sequence[str], control: tuple[Labels, Sequence[str]]
) -> dict[str, float]:
    """How well clusters match a hidden factor, and how well those of any problems would."""
    table, shuffles, p = _permuted(labels, np.unique(values, return_inverse=True)[1])
    return {
        "purity": table.max(1).sum() / len(labels),
        "purity_by_chance": float(np.mean([one.max(1).sum() for one in shuffles])) / len(labels),
        "ami": adjusted_mutual_info_score(values, labels),
        "p": p,
        "ami_of_any_problems": adjusted_mutual_info_score(control[1], control[0]),
    }
