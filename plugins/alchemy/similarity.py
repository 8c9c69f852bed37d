"""Measures of similarity between an output and its reference."""

import math
from typing import Any

_MAX_ORDER = 4
_SMOOTHING = 0.1


def edit_distance(output: str, reference: str) -> float:
    """Return the Levenshtein distance over characters, divided by the longer length."""
    from rapidfuzz.distance import Levenshtein

    return Levenshtein.normalized_distance(output, reference)


def bleu(output: str, reference: str) -> float:
    """Return sentence BLEU-4 on whitespace tokens, with Chen and Cherry's smoothing method 1.

    It equals nltk's `sentence_bleu` with `method1`, but is much faster. As in nltk, a
    perfect output of fewer than four tokens scores below 1.
    """
    written, expected = output.split(), reference.split()
    if written == expected and len(written) >= _MAX_ORDER:
        return 1.0
    grams: list[Any] = written
    reference_grams: list[Any] = expected
    product = 1.0
    matches = 1
    for order in range(_MAX_ORDER):
        if matches:
            if order:
                grams = list(zip(grams, written[order:], strict=False))
                reference_grams = list(zip(reference_grams, expected[order:], strict=False))
            matches = _clipped_matches(grams, reference_grams)
            if not matches and not order:
                return 0.0
        product *= (matches or _SMOOTHING) / max(len(written) - order, 1)
    brevity = math.exp(min(0.0, 1 - len(expected) / len(written)))
    return float(brevity * product ** (1 / _MAX_ORDER))


def _clipped_matches(grams: list[Any], reference_grams: list[Any]) -> int:
    distinct = set(grams)
    shared = distinct.intersection(reference_grams)
    if len(distinct) == len(grams):
        return len(shared)
    return sum([min(grams.count(gram), reference_grams.count(gram)) for gram in shared])
