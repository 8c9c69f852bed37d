"""Detecting where a chain of thought backtracks, from English phrases."""

import re

__all__ = ["has_backtrack", "is_backtrack", "thinks_aloud"]

_OPENING = (
    r"\W{0,3}(?:(?:but|oh|hmm+|so),? )?(?:wait|hold on|alternatively|actually|no,"
    r"|on second thought|scratch that"
    r"|let(?: me|'s) (?:re\w+|start over|go back|try (?:again|another|a different)))"
)
_SENTENCE = re.compile(_OPENING, re.IGNORECASE)
_LATER = re.compile(rf"(?:\n|[.?!] ){_OPENING}", re.IGNORECASE)
_DELIBERATION = (
    "Wait",
    " wait,",
    "Hmm",
    "Alternatively",
    "Hold on",
    "Let me ",
    " let me ",
    "Maybe ",
    " maybe ",
)


def is_backtrack(sentence: str) -> bool:
    """Return whether a sentence opens with words such as "wait" or "alternatively"."""
    return bool(_SENTENCE.match(sentence))


def has_backtrack(step: str) -> bool:
    """Return whether any sentence of a step backtracks."""
    return bool(_SENTENCE.match(step) or _LATER.search(step))


def thinks_aloud(text: str) -> bool:
    """Return whether a text tries things out, rereads and checks itself."""
    return sum(map(text.count, _DELIBERATION)) >= 3
