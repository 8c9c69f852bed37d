"""Clustering one model's failures, and describing each cluster."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import compress
from statistics import fmean
from typing import Any

import attrs
import numpy as np
from sklearn.decomposition import PCA

from reasonlab.core import Point, Trace, wilson
from reasonlab.plugins.failures.evidence import recovery, structure_p
from reasonlab.plugins.failures.space import group, plain_space, space_of, terms_in, vectors_of

_NEGATION = re.compile(
    r"\b(?:not|no|never|none|neither|nor|without|cannot)\b|n['’]t\b", re.IGNORECASE
)
_SYMBOL = re.compile(r"[<>=+*/^%×÷≤≥≠]|(?<=[\d)] )-|(?<=\d)-(?=\d)")
_TELLING, _EXAMPLES = 6, 3
_MOST_VALUES = 30
_MOST_MARKS = 600


@attrs.frozen
class Found:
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
) -> Found:
    """Only `texts` are clustered. The clusters are numbered from `first`."""
    failed = np.array(outcomes)

    def learn(chosen: Any) -> dict[str, Any]:
        if plain and not encoder:
            return plain_space(list(compress(texts, chosen & failed)))
        return space_of(list(compress(texts, chosen)), failed[chosen], encoder)

    def vectorise(chosen: Any) -> Any:
        return vectors if encoder else vectors_of(texts, learn(chosen))

    space = learn(np.ones_like(failed))
    vectors, places = vectors_of(texts, space), np.flatnonzero(failed)
    grouping = group(vectors[places], ks)
    labels, regions = grouping.labels, grouping.regions
    passed = regions.locate(vectors[~failed]) if not failed.all() else np.zeros(0)
    present, terms = terms_in(texts)
    factors = _factors(traces)
    clusters = []
    for number in range(len(regions.centres)):
        own = places[labels == number]
        members = [traces[at] for at in own]
        lead = np.asarray(present[own].mean(0) - present.mean(0)).ravel()
        typical = own[np.argsort(-vectors[own] @ regions.centres[number])]
        inside = int(grouping.inside[labels == number].sum())
        clusters.append(
            {
                "number": first + number,
                "size": len(own),
                "mean_length": fmean(len(texts[at].split()) for at in own),
                "negation_rate": wilson(
                    sum(bool(_NEGATION.search(texts[at])) for at in own), len(own)
                ),
                "symbol_rate": wilson(sum(bool(_SYMBOL.search(texts[at])) for at in own), len(own)),
                "telling_words": [terms[at] for at in np.argsort(-lead)[:_TELLING] if lead[at] > 0],
                "examples": list(dict.fromkeys(texts[at][:500] for at in typical))[:_EXAMPLES],
                "similar_failure_rate": wilson(inside, inside + int((passed == number).sum())),
                "factors": {
                    name: dict(Counter(values[at] for at in own).most_common())
                    for name, values in factors.items()
                },
                "members": [[trace.cell_id, trace.id] for trace in members],
            }
        )
    drawn = np.random.default_rng(0).permutation(len(texts))[: len(places)]
    control = group(vectors[drawn], [len(clusters)]).labels
    data = {
        "silhouette": grouping.silhouette,
        "structure_p": structure_p(vectorise, failed, [t.source_id or t.id for t in traces], ks),
        "clusters": clusters,
        "factors": {
            name: recovery(
                labels, [values[at] for at in places], (control, [values[at] for at in drawn])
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
        plane = PCA(2, random_state=0).fit_transform(np.pad(vectors[places], ((0, 0), (0, 2))))
    shown = list(zip(plane.tolist(), labels.tolist(), strict=True))[
        :: -(-len(places) // _MOST_MARKS)
    ]
    marks = [
        Point(x, y, series=f"cluster {first + one}")
        for (x, y), one in sorted(shown, key=lambda mark: mark[1])
    ]
    return Found(data, stored, marks)


def _factors(traces: Sequence[Trace]) -> dict[str, list[str]]:
    """The hidden factors that sort problems into a few kinds."""
    names = {
        name
        for trace in traces
        for name, value in trace.factors.items()
        if isinstance(value, str | int)
    }
    columns = {name: [str(trace.factors.get(name)) for trace in traces] for name in sorted(names)}
    return {
        name: values for name, values in columns.items() if 1 < len(set(values)) <= _MOST_VALUES
    }
