"""Short answers in words, and HotpotQA's exact match and F1."""

import re
import string
import unicodedata
from collections import Counter

from reasonlab.plugins.toolkit.answers.cues import own_part, statements
from reasonlab.plugins.toolkit.answers.steps import split_sentences

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(?:a|an|the)\b")
_CLOSED = ("yes", "no", "noanswer")
_WRAPPED = re.compile(
    r"""^(?:\*\*(.+?)\*\*|\*(.+?)\*|"(.+?)"|“(.+?)”|`(.+?)`|_(.+?)_)(?=[.,;:!]|$| \(| [a-z])"""
)
_YES_OR_NO = re.compile(
    r"""^[*_"'“\s]*(?:(?:so|thus|therefore|hence),? )?[*_]*(yes|no)[*_"'”]*(?:[.,;:!]| [-–—(]| """
    r"""because|$)""",
    re.IGNORECASE,
)
_EXPLANATION = re.compile(
    r",? (?:because|since|as it|as he|as she|as they)\b|, (?:which|who|not)\b| [–—-] |; "
)
_LEAD_IN = re.compile(r"(?i)^(?:so|thus|therefore|hence|in conclusion|in short),? ")
_GLUE = frozenset(
    "is was are were be it he she they that this by in on at of to for from as its his "
    "her their called named one".split()
)
_TURNS = frozenset(
    "not no never neither nor than or and unlike isnt wasnt except before after".split()
)
_TAIL = 4000


def normalise(text: str) -> str:
    """As HotpotQA's scorer has it: lower case, without ASCII punctuation or articles."""
    return " ".join(_ARTICLES.sub(" ", text.lower().translate(_NO_PUNCTUATION)).split())


def exact_match(answer: str, gold: str) -> float:
    return float(normalise(answer) == normalise(gold))


def f1(answer: str, gold: str) -> float:
    """HotpotQA's overlap of words. A yes or a no earns no partial credit."""
    given, wanted = normalise(answer), normalise(gold)
    if given != wanted and (given in _CLOSED or wanted in _CLOSED):
        return 0.0
    shared = (Counter(given.split()) & Counter(wanted.split())).total()
    return 2 * shared / (len(given.split()) + len(wanted.split())) if shared else 0.0


def extract_text(text: str) -> str | None:
    """The last stated answer; without one, an opening yes or no, or else the last sentence."""
    text = own_part(text)
    for statement in statements(text):
        said = statement.text if statement.whole else _first_sentence(statement.text)
        if answer := _trim(said):
            return answer
    lines = [line for line in text[-_TAIL:].splitlines() if line.strip()]
    if not lines:
        return None
    last = split_sentences(lines[-1].strip())[-1]
    verdict = _YES_OR_NO.match(last) or _YES_OR_NO.match(text)
    return verdict[1].lower() if verdict else _trim(_LEAD_IN.sub("", last)) or None


def _first_sentence(text: str) -> str:
    """An initial does not end it, as in "J. R. R. Tolkien"."""
    first, *rest = split_sentences(text.strip())
    while rest and re.search(r"(?:^|\b[A-Z]\. |\b(?:by|is|was) )[A-Z]\.$", first):
        first = f"{first} {rest.pop(0)}"
    return first


def _trim(said: str) -> str:
    said = re.sub(r"\\(?:text|textbf|mathrm|boxed)\{([^{}]*)\}", r"\1", said).strip()
    if verdict := _YES_OR_NO.match(said):
        return verdict[1].lower()
    wrapped = _WRAPPED.match(said)
    if wrapped and not re.match(r",? (?:or|and) ", said[wrapped.end() :]):
        # A year is part of a title, where any other aside is not.
        year = re.match(r" \(\d{4}\)", said[wrapped.end() :])
        return _trim(next(filter(None, wrapped.groups()))) + (year[0] if year else "")
    return _EXPLANATION.split(said)[0].strip(" *_`$").removesuffix(".").strip('*_"“” ')


def _words(text: str) -> list[str]:
    folded = unicodedata.normalize("NFKD", text.casefold()).replace("-", " ")
    kept = "".join(char for char in folded if char.isalnum() or char.isspace())
    return _ARTICLES.sub(" ", kept).split() or kept.split()


def same_text(answer: str, gold: str, question: str) -> bool:
    """Whether an answer is the gold, alone or in a sentence that adds only the question's words."""
    wanted = _words(gold)
    plain = re.sub(r"(?<=\w) \([^()]*\)$", "", answer)
    if wanted in (_words(answer), _words(plain)) or (normalise(gold) and exact_match(answer, gold)):
        return True
    if not wanted or normalise(gold) in _CLOSED:
        return False
    given, asked = _words(plain), set(_words(question))
    capitals = {word for token in plain.split() if token[0].isupper() for word in _words(token)}
    for at in range(len(given) - len(wanted) + 1):
        before, after = given[:at], given[at + len(wanted) :]
        if given[at : at + len(wanted)] == wanted:
            # "New York" is not York, and "A or B" is not an answer.
            beside = {*before[-1:], *after[:1]}
            clear = not (beside - _GLUE) & capitals and not _TURNS & {*before, *after[:1]}
            rest = {*before, *after} - asked - _GLUE - {"than"}
            return clear and not rest and "not" not in after
    return False
