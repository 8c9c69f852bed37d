"""How close an output is to its reference."""

import math
from typing import Any

_ORDERS = 4
_SMOOTHING = 0.1


def edit_distance(output: str, reference: str) -> float:
    """Levenshtein distance over characters, divided by the longer length."""
    from rapidfuzz.distance import Levenshtein

    return Levenshtein.normalized_distance(output, reference)


def bleu(output: str, reference: str) -> float:
    """Sentence BLEU-4 on whitespace tokens, with Chen and Cherry's first smoothing.

    It equals nltk's `sentence_bleu` with `method1`, at a small part of the cost. As there, a
    perfect output of fewer than four tokens scores below 1.
    """
    written, expected = output.split(), reference.split()
    if written == expected and len(written) >= _ORDERS:
        return 1.0
    grams: list[Any] = written
    wanted: list[Any] = expected
    product = 1.0
    matches = 1
    for order in range(_ORDERS):
        if matches:
            if order:
                grams = list(zip(grams, written[order:], strict=False))
                wanted = list(zip(wanted, expected[order:], strict=False))
            matches = _clipped_matches(grams, wanted)
            if not matches and not order:
                return 0.0
        product *= (matches or _SMOOTHING) / max(len(written) - order, 1)
    brevity = math.exp(min(0.0, 1 - len(expected) / len(written)))
    return float(brevity * product ** (1 / _ORDERS))


def _clipped_matches(grams: list[Any], wanted: list[Any]) -> int:
    distinct = set(grams)
    shared = distinct.intersection(wanted)
    if len(distinct) == len(grams):
        return len(shared)
    return sum([min(grams.count(gram), wanted.count(gram)) for gram in shared])
