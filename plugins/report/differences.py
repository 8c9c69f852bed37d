"""Marking what differs between two versions of a problem."""

import re
from collections.abc import Iterator, Sequence

Piece = tuple[bool, str]
"""Whether a piece of text differs from the other version, and that text."""

_SENTENCE = re.compile(r".+?(?:[.?!]\s+|\n+|$)", re.DOTALL)
_WORD = re.compile(r"\w+|\W")
# An unchanged stretch keeps this many characters at each end. The last has the question.
_CONTEXT = 300
_MIN_SIMILARITY = 0.5


def marked(before: str, after: str) -> tuple[list[Piece], list[Piece]]:
    """Return both texts in pieces, with long unchanged stretches shortened."""
    from rapidfuzz.distance import Indel

    old: list[Piece] = []
    new: list[Piece] = []
    for same, removed, added in _blocks(_SENTENCE.findall(before), _SENTENCE.findall(after)):
        words = _WORD.findall(removed), _WORD.findall(added)
        # Sentences that were moved or rewritten are marked whole.
        is_edit = not same and Indel.normalized_similarity(*words) > _MIN_SIMILARITY
        for kept, first, second in _blocks(*words) if is_edit else [(same, removed, added)]:
            old.append((not kept, _shortened(first) if kept else first))
            new.append((not kept, _shortened(second) if kept else second))
    return [piece for piece in old if piece[1]], [piece for piece in new if piece[1]]


def _blocks(first: Sequence[str], second: Sequence[str]) -> Iterator[tuple[bool, str, str]]:
    """Yield, in order, whether a stretch is the same in both, and its text in each."""
    from rapidfuzz.distance import Indel

    i = j = 0
    stripped = ([part.strip() for part in parts] for parts in (first, second))
    for start, other_start, size in Indel.opcodes(*stripped).as_matching_blocks():
        yield False, "".join(first[i:start]), "".join(second[j:other_start])
        i, j = start + size, other_start + size
        yield True, "".join(first[start:i]), "".join(second[other_start:j])


def _shortened(text: str) -> str:
    if len(text) < 3 * _CONTEXT:
        return text
    return f"{text[:_CONTEXT].rpartition(' ')[0]} […] {text[-_CONTEXT:].partition(' ')[2]}"
