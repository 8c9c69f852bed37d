"""Fitting lists and long texts into a sentence."""

import re
from collections.abc import Iterable


def listed(words: Iterable[str]) -> str:
    *leading, last = [*words] or [""]
    return f"{', '.join(leading)} and {last}" if leading else last


def shortened(text: str, length: int, whole: Iterable[tuple[int, int]] = ()) -> str:
    """Cut the middle out of a long text, since its question or its answer is at the end.

    No word is cut in two, nor any of the spans in `whole`.
    """
    if len(text) <= length:
        return text
    head, tail = length // 2, len(text) - length // 2
    head, tail = text.rfind(" ", 0, head) + 1 or head, text.rfind(" ", head, tail) + 1 or tail
    # The last sentence is the question or the answer, so it may take a little more room.
    starts = [match.end() for match in re.finditer(r"[.?!]\s+(?=\S)|\n+(?=\S)", text)]
    tail = max((start for start in starts if tail - length <= start <= tail), default=tail)
    for start, end in whole:
        head, tail = end if start < head < end else head, start if start < tail < end else tail
    return f"{text[:head].rstrip()} […] {text[tail:]}" if tail - head > 20 else text
