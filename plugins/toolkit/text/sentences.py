"""Splitting prose into sentences."""

import re

_SENTENCE_END = re.compile(r"""[.!?]["')*]{0,3}\s+(?=["'(*$\\]{0,3}[A-Z\d])""")
_ABBREVIATION = re.compile(
    r"(?:\b(?:Mr|Mrs|Ms|Dr|Prof|St|Jr|Sr|Mt|No|vs|approx|e\.g|i\.e|Inc|Co|Fig)|\b[A-Z]\. ?[A-Z]"
    r"|(?:^|[:.] )\d+|[Ss]tep \d+)$"
)
_INITIAL = re.compile(r"\b[A-Z][a-z]+\.? [A-Z]$")
_OPTION_LABEL = re.compile(r"\b(?:option|choice|box) \w$", re.IGNORECASE)


def split_sentences(text: str) -> list[str]:
    """Return at least one sentence. Abbreviations, initials and list numbers do not end one."""
    sentences, start = [], 0
    for end in _SENTENCE_END.finditer(text):
        before = text[max(start, end.start() - 30) : end.start()]
        is_initial = _INITIAL.search(before) and not _OPTION_LABEL.search(before)
        if end[0][0] != "." or not (_ABBREVIATION.search(before) or is_initial):
            sentences.append(text[start : end.end()].strip())
            start = end.end()
    return [*sentences, text[start:].strip()]
