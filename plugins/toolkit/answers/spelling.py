"""Grading a word whose exact letters are what the question asks for."""

import re
from collections.abc import Sequence

from reasonlab.plugins.toolkit.answers.phrases import Match, match_text

_ABOUT_LETTERS = re.compile(
    r"\b(?:letters|(?:each|every|first|last) (?:letter|character)|spell(?:ing|ed|t)?|anagram"
    r"|backwards?|reversed?)\b",
    re.IGNORECASE,
)
_QUOTED = re.compile(r"""["“`]\w[^"“”`\n]{0,80}["”`]|(?<!\w)'\w{1,40}'""")
_SPELLED_OUT = re.compile(r"(?<![\w'’])[^\W\d_](?:[ ,*-]{1,6}[^\W\d_](?![\w'’])){2,80}")
_MARKED_WORD = re.compile(r'\*\*([^\W\d]{2,80})\.?\*\*(?!:)|["“]([^\W\d]{2,80})[.,]?["”]')
_MAX_LENGTH = 3000


def asks_for_spelling(question: str, golds: Sequence[str]) -> bool:
    """Return whether the question is about the letters of a text it quotes, and wants one word."""
    tail = question[-_MAX_LENGTH:]
    return all(map(str.isalpha, golds)) and bool(
        _ABOUT_LETTERS.search(tail) and _QUOTED.search(tail)
    )


def join_spelled_out(answer: str, golds: Sequence[str]) -> str:
    """Rewrite "c-a-t" or "C A T" as one word, where that is a gold."""
    words = {gold.casefold(): gold for gold in golds}
    return _SPELLED_OUT.sub(lambda run: words.get(_letters(run[0]), run[0]), answer)


def match_spelling(answer: str, golds: Sequence[str], question: str) -> Match:
    """Compare letter for letter, so that no other form of the word and no synonym passes."""
    words = {gold.casefold() for gold in golds}
    if _letters(answer) in words:
        return Match(True, "same letters")
    if words.isdisjoint(re.findall(r"[^\W_]+", answer.casefold())):
        return Match(False, "other letters")
    return match_text(answer, golds, question)


def last_marked_word(reply: str, question: str) -> str | None:
    """Return the last word in bold or in quotes that the question did not give."""
    marked = (bold or quoted for bold, quoted in reversed(_MARKED_WORD.findall(reply)))
    return next((word for word in marked if word.casefold() not in question.casefold()), None)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))
