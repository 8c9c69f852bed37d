"""Cutting text into numbers, signs and words."""

import re
from typing import NamedTuple

from reasonlab.plugins.toolkit.answers import WORD_VALUES
from reasonlab.plugins.toolkit.arithmetic.plain import TIGHT, plain

NUMBER, CLOCK, LETTER, WORD, SIGN, OPEN, CLOSE, EQUALS, STOP, OTHER = range(10)

_SCALES = {"hundred": 1e2, "thousand": 1e3, "million": 1e6, "billion": 1e9}
# The commonest case comes first: a word that is followed by a space or a comma.
_TOKEN = re.compile(
    r"""
    \ ?(
    [A-Za-z]++(?<!ty)(?<!ed)(?=[ ,.])
  | (?:[Tt]wenty|[Tt]hirty|[Ff]orty|[Ff]ifty|[Ss]ixty|[Ss]eventy|[Ee]ighty|[Nn]inety)
        [ -](?:one|two|three|four|five|six|seven|eight|nine)\b
  | (?:divided|multiplied)\ by\b
  | x(?=\d)
  | [A-Za-z]+(?:'[a-z]+|(?:_[A-Za-z0-9]+)+)?
  | \d{1,2}(?::\d\d(?![\d:])(?:\ ?[AaPp]\.?[Mm]\b)?|\ ?[AaPp]\.?[Mm]\b|\ o'clock)
  | (?:\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?|(?<![\w.])\.\d+)
        (?:\ ?%|\ per\ ?cent\b|(?:st|nd|rd|th)\b|\ (?:hundred|thousand|million|billion)\b)?
  | \\[A-Za-z]+ | \.\.\.+ | \n | \S
    )
    """,
    re.VERBOSE | re.ASCII,
)
_DIGITS = re.compile(r"[\d,.]+")
_MOST_DIGITS, _LONGEST_TOKEN, _MOST_CACHED = 30, 60, 50_000
_SPOKEN = {"plus": "+", "minus": "-", "divided by": "/", "multiplied by": "*"}


class Token(NamedTuple):
    """`text` is in lower case for a word. A percentage's `value` is a share: 25% is 0.25.

    `grain` is the worth of a number's last written digit.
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
    """The tokens of a text, then three of `END`, so that looking around needs no bounds check."""
    return [*map(_TOKENS.__getitem__, _TOKEN.findall(plain(text))), END, END, END]


class _Tokens(dict[str, Token]):
    """Tokens by their text. A lookup here costs half of what `lru_cache` does."""

    def __missing__(self, text: str) -> Token:
        if len(text) >= _LONGEST_TOKEN:
            return Token(OTHER, "…")
        if len(self) >= _MOST_CACHED:
            self.clear()
        token = self[text] = _token(text)
        return token


_TOKENS = _Tokens()


def _token(text: str) -> Token:
    first, lower = text[0], text.lower()
    if first.isascii() and first.isalpha():
        if len(text) == 1 or "_" in text:
            return Token(LETTER, text)
        if lower in _SPOKEN:
            return Token(SIGN, _SPOKEN[lower])
        if lower == "equals":
            return Token(EQUALS, "=")
        parts = re.split("[ -]", lower)
        if all(part in WORD_VALUES for part in parts):
            return Token(
                NUMBER, lower, float(sum(map(WORD_VALUES.__getitem__, parts))), 1.0, spelled=True
            )
        return Token(WORD, lower, capital=first.isupper())
    if first.isascii() and any(map(str.isdigit, text[:2])) and (digits := _DIGITS.match(text)):
        return _number(text, digits[0].replace(",", ""), lower[digits.end() :].strip())
    if text in ("+", "-", "*", "/", "^", TIGHT):
        return Token(SIGN, text)
    kinds = {"(": OPEN, "[": OPEN, ")": CLOSE, "]": CLOSE, "=": EQUALS, "≈": EQUALS}
    return Token(kinds.get(text, STOP if text in '.,;:?\n"“”#' else OTHER), text)


def _number(text: str, digits: str, suffix: str) -> Token:
    if len(digits) > _MOST_DIGITS:
        return Token(OTHER, "…")
    value, grain = float(digits), 10.0 ** -len(digits.partition(".")[2])
    if suffix in ("%", "percent", "per cent"):
        return Token(NUMBER, text, value / 100, grain / 100, percent=True)
    if suffix in ("st", "nd", "rd", "th"):
        return Token(WORD, text, value)
    if suffix and suffix not in _SCALES:
        return Token(CLOCK, text, value + (int(suffix[1:3]) / 60 if suffix[0] == ":" else 0))
    scale = _SCALES.get(suffix, 1.0)
    return Token(NUMBER, text, value * scale, grain * scale)
