"""Short answers in words, and HotpotQA's exact match and F1."""

import re
import string
from collections import Counter
from collections.abc import Iterator

from reasonlab.plugins.toolkit.answers.cues import Statement, labelled_statements, statements
from reasonlab.plugins.toolkit.text.sentences import split_sentences

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(?:a|an|the)\b")
_NO_PARTIAL_CREDIT = ("yes", "no", "noanswer")
_WRAPPED = re.compile(
    r"""^(?:\*\*(.+?)\*\*|\*(.+?)\*|"(.+?)"|“(.+?)”|`(.+?)`|_(.+?)_)(?=[.,;:!]|$| \(| [a-z])"""
)
_TRUTHS = dict.fromkeys("yes true ja oui sí sim да 是 是的 对 はい 네".split(), True)
_TRUTHS |= dict.fromkeys("no false nein non não нет 否 不是 いいえ 아니요".split(), False)
_EMPHASIS = "[*_\"'“”]{0,4}"
_YES_OR_NO = re.compile(
    rf"^\s{{0,9}}{_EMPHASIS}(?:(?:so|thus|therefore|hence),? )?{_EMPHASIS}({'|'.join(_TRUTHS)})"
    rf"{_EMPHASIS}(?:[,;:!。，]|\.(?!\d)| [-–—(]| because|\n|$)",
    re.IGNORECASE,
)
_CALLED_TRUE = re.compile(
    r"\b(?:statement|claim|sentence|assertion|this|that|it)(?: is|'s) [*_]{0,3}(not )?(true|false"
    r"|correct|incorrect)\b",
    re.IGNORECASE,
)
_EXPLANATION = re.compile(
    r",? (?:because|since|as it|as he|as she|as they)\b|, (?:which|who|not)\b| [–—-] |; "
)
_LEAD_IN = re.compile(r"(?i)^(?:so|thus|therefore|hence|in conclusion|in short),? ")
# What ends a reply after a colon or a verb that presents it: a marked span, or a word on its own.
_CLOSING_SPAN = re.compile(
    r"(?::[*]{0,2}\s{1,20}|\b(?:is|be|get) )"
    r'(\*\*[^*\n]{1,80}\*\*|["“][^"“”\n]{1,80}["”]|`[^`\n]{1,80}`|(?<=\n)\w{1,80})\.?$'
)
_MAX_SHORT_ANSWER_WORDS = 8
_TAIL_LENGTH = 4000
_MAX_LENGTH = 500


def normalise(text: str) -> str:
    """Normalise like HotpotQA's scorer: lower case, without ASCII punctuation or articles."""
    return " ".join(_ARTICLES.sub(" ", text.lower().translate(_NO_PUNCTUATION)).split())


def exact_match(answer: str, gold: str) -> float:
    return float(normalise(answer) == normalise(gold))


def f1(answer: str, gold: str) -> float:
    """Return HotpotQA's word-level F1. A yes or a no earns no partial credit."""
    prediction, reference = normalise(answer), normalise(gold)
    if prediction != reference and (
        prediction in _NO_PARTIAL_CREDIT or reference in _NO_PARTIAL_CREDIT
    ):
        return 0.0
    shared = (Counter(prediction.split()) & Counter(reference.split())).total()
    return 2 * shared / (len(prediction.split()) + len(reference.split())) if shared else 0.0


def truth_of(text: str) -> bool | None:
    """Return the truth value of a text that is only yes, no, true or false, or else None."""
    return _TRUTHS.get(text.strip(" .*").lower())


def stated_text(text: str, question: str = "") -> tuple[str, Statement] | None:
    """Return the last answer that a cue announces, with its statement.

    Failing a short one, it is the answer under the question's own label, or the marked span that
    the working ends with.
    """
    announced = next(_answers(statements(text)), None)
    if announced and not is_explanation(*announced):
        # The label may be repeated after the cue, and is no part of the answer.
        inner = next(_answers(labelled_statements(announced[0], question)), announced)
        return inner[0], announced[1]
    others = _closing_span(text) + labelled_statements(text, question)
    for answer, statement in _answers(sorted(others, key=lambda other: -other.start)):
        # A reply may repeat the question's own example.
        is_example = text[statement.start :][:_MAX_LENGTH].partition("\n")[0] in question
        if not is_explanation(answer, statement) and not (is_example and answer in question):
            return answer, statement
    return announced


def is_explanation(answer: str, statement: Statement) -> bool:
    """Return whether a cue introduces a long explanation, and not the answer itself."""
    return not statement.whole and len(answer.split()) > _MAX_SHORT_ANSWER_WORDS


def _answers(candidates: list[Statement]) -> Iterator[tuple[str, Statement]]:
    for statement in candidates:
        stated = statement.text if statement.whole else _first_sentence(statement.text)
        if answer := _trim(stated):
            yield answer, statement


def _closing_span(text: str) -> list[Statement]:
    """Return the marked span that concludes several lines of working, if there is one."""
    span = _CLOSING_SPAN.search(text.rstrip(), max(0, len(text) - _MAX_LENGTH))
    if not span or "\n" not in text[: span.start(1)]:
        return []
    return [Statement(span[1], span.start())]


def extract_text(text: str, question: str = "") -> str | None:
    """Return the last stated answer, or else an opening yes or no, or else the last sentence."""
    if stated := stated_text(text, question):
        return stated[0]
    return _announced_or_last(text)


def _announced_or_last(text: str) -> str | None:
    if announced := next(_answers(statements(text)), None):
        return announced[0]
    if not (last := last_sentence(text)):
        return None
    verdict = _YES_OR_NO.match(last) or _YES_OR_NO.match(text.lstrip())
    return verdict[1].lower() if verdict else _trim(_LEAD_IN.sub("", last)) or None


def extract_truth(text: str, question: str = "") -> bool | None:
    """Return a reply's yes or no, which may be worded as a claim being true or false."""
    if (truth := truth_of(extract_text(text, question) or "")) is not None:
        return truth
    answer = _announced_or_last(text) or ""
    if (truth := truth_of(answer)) is not None:
        return truth
    if called := _CALLED_TRUE.findall(answer) or _CALLED_TRUE.findall(text[:200]):
        negation, verdict = called[-1]
        affirms = verdict.lower() in ("true", "correct")
        return not affirms if negation else affirms
    return None


def last_sentence(text: str) -> str:
    line = text[-_TAIL_LENGTH:].strip().rpartition("\n")[2]
    return split_sentences(line.strip())[-1]


def conclusion(text: str) -> str | None:
    """Return the last sentence if it starts with a word such as "so" or "therefore"."""
    last = last_sentence(text)
    return last if _LEAD_IN.match(last) else None


def _first_sentence(text: str) -> str:
    """Return the first sentence, keeping initials such as "J. R. R. Tolkien" together."""
    first, *rest = split_sentences(text.strip())
    while rest and re.search(r"(?:^|\b[A-Z]\. |\b(?:by|is|was) )[A-Z]\.$", first):
        first = f"{first} {rest.pop(0)}"
    return first


def _trim(text: str) -> str:
    text = re.sub(r"\\(?:text|textbf|mathrm|boxed)\{([^{}]*)\}", r"\1", text[:_MAX_LENGTH]).strip()
    if verdict := _YES_OR_NO.match(text):
        return verdict[1].lower()
    wrapped = _WRAPPED.match(text)
    if wrapped and not re.match(r",? (?:or|and) ", text[wrapped.end() :]):
        # A year in parentheses is part of a title. Any other parenthetical is dropped.
        year = re.match(r" \(\d{4}\)", text[wrapped.end() :])
        return _trim(next(filter(None, wrapped.groups()))) + (year[0] if year else "")
    return (
        _EXPLANATION.split(text)[0]
        .strip(" *_`$")
        .removesuffix(".")
        .removesuffix("。")
        .strip('*_"“” ')
    )
