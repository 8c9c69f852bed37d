"""Scoring passages against a query. Each index also scores a few passages from outside it."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from reasonlab.plugins.toolkit.embeddings import embed

_K1, _B = 1.5, 0.75


def _terms(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


class BM25:
    """Okapi BM25, with Lucene's inverse document frequency."""

    def __init__(self, texts: Sequence[str]) -> None:
        counts = [Counter(_terms(text)) for text in texts]
        self._size = len(texts)
        self._mean_length = sum(terms.total() for terms in counts) / max(len(texts), 1) or 1
        self._postings: dict[str, list[tuple[int, float]]] = defaultdict(list)
        for index, terms in enumerate(counts):
            for term, weight in self._weights(terms).items():
                self._postings[term].append((index, weight))

    def scores(self, query: str, others: Sequence[str]) -> list[float]:
        scores = [0.0] * (self._size + len(others))
        other_weights = [self._weights(Counter(_terms(text))) for text in others]
        for term in dict.fromkeys(_terms(query)):
            postings = self._postings.get(term, [])
            idf = math.log(1 + (self._size - len(postings) + 0.5) / (len(postings) + 0.5))
            extra = [
                (index, weights.get(term, 0.0))
                for index, weights in enumerate(other_weights, self._size)
            ]
            for index, weight in postings + extra:
                scores[index] += idf * weight
        return scores

    def _weights(self, terms: Counter[str]) -> dict[str, float]:
        damping = _K1 * (1 - _B + _B * terms.total() / self._mean_length)
        return {term: count * (_K1 + 1) / (count + damping) for term, count in terms.items()}


class Dense:
    """Cosine similarity of sentence embeddings."""

    def __init__(self, texts: Sequence[str], encoder: str) -> None:
        self._encoder = encoder
        self._vectors = embed(texts, encoder)

    def scores(self, query: str, others: Sequence[str]) -> list[float]:
        vectors = embed([query, *others], self._encoder)
        return [*(self._vectors @ vectors[0]).tolist(), *(vectors[1:] @ vectors[0]).tolist()]
