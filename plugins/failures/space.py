"""Texts as unit vectors, and the regions of them in which failures gather."""

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.metrics import silhouette_score
from sklearn.preprocessing import normalize

from reasonlab.plugins.failures.bow import WORDS
from reasonlab.plugins.toolkit.embeddings import embed

Vectors = NDArray[np.float32]
Labels = NDArray[np.int64]

ELSEWHERE = -1
_MAX_TERMS = 2000
_SILHOUETTE_SAMPLE = 1500
# A cluster's region takes in all but this share of its own failures.
_OUTLIERS = 0.1
# A term keeps its full weight if its z-score for failure and its count both reach these limits.
_MIN_Z_SCORE = 4.0
_MIN_COUNT = 20
_REDUCED_WEIGHT = 0.25


def terms_in(texts: Sequence[str], terms: Sequence[str] | None = None) -> tuple[Any, list[str]]:
    """Return a matrix of which words and word pairs each text contains, and those terms."""
    counter = CountVectorizer(
        token_pattern=WORDS,
        ngram_range=(1, 2),
        binary=True,
        max_features=_MAX_TERMS,
        vocabulary=terms,
    )
    # The extra word keeps the vocabulary from being empty.
    present = counter.fit_transform([*texts, "_"])[:-1]
    return present, counter.get_feature_names_out().tolist()


def space_of(
    texts: Sequence[str], failed: NDArray[np.bool_], encoder: str | None
) -> dict[str, Any]:
    """Return a JSON description of how texts become vectors.

    A term is weighted by its standard deviation, so that neither a word in every prompt nor a name
    that occurs once decides a cluster. A term that is significantly more or less common in failures
    weighs more. Otherwise the clusters would only follow the templates.
    """
    if encoder:
        return {"encoder": encoder, "pooling": "own"}
    present, terms = terms_in(texts)
    share = np.asarray(present.mean(0)).ravel()
    spread = np.sqrt((share * (1 - share)).clip(0))
    excess = present.T @ (failed - failed.mean())
    significant = abs(excess) > _MIN_Z_SCORE * spread * failed.std() * len(texts) ** 0.5
    # The z-score needs a normal approximation, which fails for rare terms.
    significant &= share * len(texts) >= _MIN_COUNT
    weights = spread * np.where(significant, 1, _REDUCED_WEIGHT)
    # Centre on the mean passing problem, to cancel what failures share with successes.
    origin = np.asarray(present[~failed].mean(0)).ravel() if not failed.all() else share
    return {
        "terms": terms,
        "weights": weights.round(4).tolist(),
        "origin": origin.round(4).tolist(),
    }


def plain_space(failures: Sequence[str]) -> dict[str, Any]:
    """Return a TF-IDF space that is fitted on the failures alone."""
    present, terms = terms_in(failures)
    weights = TfidfTransformer().fit(present).idf_
    return {"terms": terms, "weights": weights.round(4).tolist(), "origin": [0] * len(terms)}


def vectors_of(texts: Sequence[str], space: Mapping[str, Any]) -> Vectors:
    if "encoder" in space:
        # Format 1 always used mean pooling, and has no "pooling" key.
        return embed(texts, space["encoder"], mean_pooling="pooling" not in space).numpy()
    present = terms_in(texts, space["terms"])[0].astype(np.float32).toarray()
    origin, weights = (np.array(space[key], np.float32) for key in ("origin", "weights"))
    vectors: Vectors = normalize((present - origin) * weights)
    return vectors


@attrs.frozen
class Regions:
    """A text is in the region of its nearest centre, if it is at least `floors` similar to it."""

    centres: Vectors
    floors: Vectors

    def locate(self, vectors: Vectors) -> Labels:
        similarity = vectors @ self.centres.T
        nearest = similarity.argmax(1)
        return np.where(similarity.max(1) >= self.floors[nearest], nearest, ELSEWHERE)


@attrs.frozen
class Grouping:
    """`inside` marks the failures that stay in their region when left out of its centre."""

    labels: Labels
    regions: Regions
    inside: NDArray[np.bool_]
    silhouette: float


def group(vectors: Vectors, ks: Sequence[int]) -> Grouping:
    """Run K-means with the k that has the best silhouette, and number clusters by falling size."""
    best_score, labels = -1.0, np.zeros(len(vectors), np.int64)
    for k in ks:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            candidate = KMeans(min(k, len(vectors)), n_init=4, random_state=0).fit_predict(vectors)
        sample = slice(None, None, math.ceil(len(vectors) / _SILHOUETTE_SAMPLE))
        if 1 < len(set(candidate[sample])) < len(candidate[sample]):
            score = float(silhouette_score(vectors[sample], candidate[sample]))
            if score > best_score:
                best_score, labels = score, candidate
    _, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    labels = np.argsort(np.argsort(-sizes, kind="stable"))[labels]
    sums = np.stack([vectors[labels == label].sum(0) for label in range(len(sizes))])
    similarity = (normalize(sums[labels] - vectors) * vectors).sum(1)
    floors = (
        np.array(
            [np.quantile(similarity[labels == label], _OUTLIERS) for label in range(len(sizes))]
        )
        - 1e-4
    )
    return Grouping(
        labels, Regions(normalize(sums), floors), similarity >= floors[labels], best_score
    )
