"""Clustering one model's failures, and describing each cluster."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import compress
from statistics import fmean
from typing import Any

import attrs
import numpy as np
from sklearn.decomposition import PCA

from reasonlab.core import Link, Point, Trace, wilson
from reasonlab.plugins.failures.evidence import recovery, structure_p
from reasonlab.plugins.failures.space import group, plain_space, space_of, terms_in, vectors_of

_NEGATION = re.compile(
    r"\b(?:not|no|never|none|neither|nor|without|cannot)\b|n['’]t\b", re.IGNORECASE
)
_SYMBOL = re.compile(r"[<>=+*/^%×÷≤≥≠]|(?<=[\d)] )-|(?<=\d)-(?=\d)")
_MAX_TELLING_WORDS = 6
_MAX_EXAMPLES = 3
_MAX_FACTOR_VALUES = 30
_MAX_MARKS = 600


@attrs.frozen
class Clustering:
    """`data` goes into the summary, and `stored` is what the shift `cluster` needs."""

    data: dict[str, Any]
    stored: dict[str, Any]
    marks: list[Point]


def cluster(
    traces: Sequence[Trace],
    texts: Sequence[str],
    outcomes: Sequence[bool],
    ks: Sequence[int],
    encoder: str | None,
    first: int,
    plain: bool = False,
) -> Clustering:
    """Cluster the failures by their `texts` alone, and number the clusters from `first`."""
    failed = np.array(outcomes)

    def fit_space(mask: Any) -> dict[str, Any]:
        if plain and not encoder:
            return plain_space(list(compress(texts, mask & failed)))
        return space_of(list(compress(texts, mask)), failed[mask], encoder)

    def vectorise(mask: Any) -> Any:
        return vectors if encoder else vectors_of(texts, fit_space(mask))

    space = fit_space(np.ones_like(failed))
    vectors, failures = vectors_of(texts, space), np.flatnonzero(failed)
    grouping = group(vectors[failures], ks)
    labels, regions = grouping.labels, grouping.regions
    passed = regions.locate(vectors[~failed]) if not failed.all() else np.zeros(0)
    present, terms = terms_in(texts)
    factors = _factors(traces)
    clusters = []
    for number in range(len(regions.centres)):
        indices = failures[labels == number]
        members = [traces[i] for i in indices]
        excess = np.asarray(present[indices].mean(0) - present.mean(0)).ravel()
        typical = indices[np.argsort(-vectors[indices] @ regions.centres[number])]
        inside = int(grouping.inside[labels == number].sum())
        clusters.append(
            {
                "number": first + number,
                "size": len(indices),
                "mean_length": fmean(len(texts[i].split()) for i in indices),
                "negation_rate": wilson(
                    sum(bool(_NEGATION.search(texts[i])) for i in indices), len(indices)
                ),
                "symbol_rate": wilson(
                    sum(bool(_SYMBOL.search(texts[i])) for i in indices), len(indices)
                ),
                "telling_words": [
                    terms[i] for i in np.argsort(-excess)[:_MAX_TELLING_WORDS] if excess[i] > 0
                ],
                "examples": list(dict.fromkeys(texts[i][:500] for i in typical))[:_MAX_EXAMPLES],
                "similar_failure_rate": wilson(inside, inside + int((passed == number).sum())),
                "factors": {
                    name: dict(Counter(values[i] for i in indices).most_common())
                    for name, values in factors.items()
                },
                "members": [[trace.cell_id, trace.id] for trace in members],
            }
        )
    random_sample = np.random.default_rng(0).permutation(len(texts))[: len(failures)]
    control = group(vectors[random_sample], [len(clusters)]).labels
    data = {
        "silhouette": grouping.silhouette,
        "structure_p": structure_p(vectorise, failed, [t.source_id or t.id for t in traces], ks),
        "clusters": clusters,
        "factors": {
            name: recovery(
                labels, [values[i] for i in failures], (control, [values[i] for i in random_sample])
            )
            for name, values in factors.items()
        },
    }
    stored = {
        "space": space,
        "first": first,
        "centres": regions.centres.astype(float).round(5).tolist(),
        "floors": regions.floors.tolist(),
    }
    with np.errstate(invalid="ignore", divide="ignore"):
        plane = PCA(2, random_state=0).fit_transform(np.pad(vectors[failures], ((0, 0), (0, 2))))
    stride = math.ceil(len(failures) / _MAX_MARKS)
    links = [Link((traces[i].cell_id,), id=traces[i].id) for i in failures.tolist()]
    shown = list(zip(plane.tolist(), labels.tolist(), links, strict=True))[::stride]
    marks = [
        Point(x, y, series=f"cluster {first + label}", link=link)
        for (x, y), label, link in sorted(shown, key=lambda mark: mark[1])
    ]
    return Clustering(data, stored, marks)


def _factors(traces: Sequence[Trace]) -> dict[str, list[str]]:
    """Return each trace's value of every hidden factor that takes only a few values."""
    names = {
        name
        for trace in traces
        for name, value in trace.factors.items()
        if isinstance(value, str | int)
    }
    columns = {name: [str(trace.factors.get(name)) for trace in traces] for name in sorted(names)}
    return {
        name: values
        for name, values in columns.items()
        if 1 < len(set(values)) <= _MAX_FACTOR_VALUES
    }
