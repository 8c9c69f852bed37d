"""Splitting text into numbers, signs and words."""

import re
from typing import NamedTuple

from reasonlab.plugins.toolkit.arithmetic.plain import TIGHT, plain
from reasonlab.plugins.toolkit.text.grammar import (
    DIGITS,
    EXPONENT,
    NUMBER_WORDS,
    PERCENT,
    SCALE,
    numeral_value,
    scale_value,
    words_value,
)

NUMBER, CLOCK, LETTER, WORD, SIGN, OPEN, CLOSE, EQUALS, STOP, OTHER = range(10)

# For speed, the commonest case comes first: a word that cannot begin a longer token.
_TOKEN = re.compile(
    rf"""
    \ ?(
    [A-Za-z]++(?<![Tt][Yy])(?<!ed)(?=[ ,.])(?!\ (?:{SCALE}|point\ |per\ ?cent))
  | (?![A-Za-z]++'[a-z]){NUMBER_WORDS}{PERCENT}?
  | (?:divided|multiplied)\ by\b
  | x(?=\d)
  | [A-Za-z]+(?:'[a-z]+|(?:_[A-Za-z0-9]+)+)?
  | \d{{1,2}}(?::\d\d(?![\d:])(?:\ ?[AaPp]\.?[Mm]\b)?|\ ?[AaPp]\.?[Mm]\b|\ o'clock)
  | {DIGITS}(?:{EXPONENT}\b|{PERCENT}|(?:st|nd|rd|th)\b|(?:\ ?{SCALE}){{1,2}})?
  | \\[A-Za-z]+ | \.\.\.+ | \n | \S
    )
    """,
    re.VERBOSE | re.ASCII,
)
_DIGITS = re.compile(DIGITS)
_PERCENT = re.compile(rf"{PERCENT}$")
_NUMBER_WORDS = re.compile(rf"({NUMBER_WORDS})({PERCENT})?")
_MAX_DIGITS = 30
_MAX_WORD_LENGTH = 60
_MAX_TOKEN_LENGTH = 200
_MAX_CACHED = 50_000
_OPERATOR_WORDS = {"plus": "+", "minus": "-", "divided by": "/", "multiplied by": "*"}


class Token(NamedTuple):
    """A number, sign or word. A word's `text` is in lower case.

    A percentage's `value` is a fraction: 25% is 0.25. `grain` is the place value of a number's last
    written digit. `spelled` marks a number written in words.
    """

    kind: int
    text: str
    value: float = 0.0
    grain: float = 0.0
    percent: bool = False
    spelled: bool = False
    capital: bool = False


END = Token(STOP, "\n")


def tokenise(text: str) -> list[Token]:
    """Return the tokens of a text, padded with three `END`s so lookups need no bounds check."""
    return [*map(_TOKENS.__getitem__, _TOKEN.findall(plain(text))), END, END, END]


class _TokenCache(dict[str, Token]):
    """Tokens by their text. A lookup here costs half of what `lru_cache` does."""

    def __missing__(self, text: str) -> Token:
        if len(text) >= (_MAX_TOKEN_LENGTH if " " in text else _MAX_WORD_LENGTH):
            return Token(OTHER, "…")
        if len(self) >= _MAX_CACHED:
            self.clear()
        token = self[text] = _token(text)
        return token


_TOKENS = _TokenCache()


def _token(text: str) -> Token:
    first, lower = text[0], text.lower()
    if first.isascii() and first.isalpha():
        if words := _NUMBER_WORDS.fullmatch(lower):
            return _spelled_number(lower, words[1], percent=bool(words[2]))
        if len(text) == 1 or "_" in text:
            return Token(LETTER, text)
        if lower in _OPERATOR_WORDS:
            return Token(SIGN, _OPERATOR_WORDS[lower])
        if lower == "equals":
            return Token(EQUALS, "=")
        return Token(WORD, lower, capital=first.isupper())
    if first.isascii() and any(map(str.isdigit, text[:2])) and (digits := _DIGITS.match(text)):
        return _number(text, digits[0], lower[digits.end() :].strip())
    if text in ("+", "-", "*", "/", "^", TIGHT):
        return Token(SIGN, text)
    kinds = {"(": OPEN, "[": OPEN, ")": CLOSE, "]": CLOSE, "=": EQUALS, "≈": EQUALS}
    return Token(kinds.get(text, STOP if text in '.,;:?\n"“”#' else OTHER), text)


def _spelled_number(text: str, words: str, percent: bool) -> Token:
    value = words_value(words)
    # "Two million" may be rounded, like "2 million", but "two hundred" is exact.
    scale = scale_value(re.split("[ -]", words)[-1])
    grain = float(scale if scale > 100 else 1)
    if " point " in words:
        decimals = words.partition(" point ")[2].split()
        grain /= 10 ** sum(scale_value(word) == 1 for word in decimals)
    divisor = 100 if percent else 1
    return Token(NUMBER, text, float(value / divisor), grain / divisor, percent, spelled=True)


def _number(text: str, digits: str, suffix: str) -> Token:
    if len(digits.replace(",", "")) > _MAX_DIGITS:
        return Token(OTHER, "…")
    value, grain = numeral_value(digits), 10.0 ** -len(digits.partition(".")[2])
    if _PERCENT.match(suffix):
        return Token(NUMBER, text, value / 100, grain / 100, percent=True)
    if suffix in ("st", "nd", "rd", "th"):
        return Token(WORD, text, value)
    if suffix.startswith("e"):
        exponent = int(suffix[1:])
        if abs(exponent) > _MAX_DIGITS:
            return Token(OTHER, "…")
        return Token(NUMBER, text, numeral_value(text), grain * 10.0**exponent)
    scale = scale_value(suffix)
    if suffix and scale == 1:
        minutes = int(suffix[1:3]) if suffix[0] == ":" else 0
        return Token(CLOCK, text, value + minutes / 60)
    return Token(NUMBER, text, value * scale, grain * scale)
