"""The grammar of unsigned numbers, which the grader and both step lexers are built from.

Each pattern is a string with no capturing group, and works with or without `re.VERBOSE`.
"""

import re
from collections.abc import Iterable
from fractions import Fraction

from reasonlab.plugins.toolkit.text.words import SCALE_WORDS, WORD_VALUES


def any_word(words: Iterable[str]) -> str:
    """Return a pattern that matches any of the words, up to a word boundary."""
    return rf"(?:{'|'.join(sorted(words, key=len, reverse=True))})\b"


def grouped_integer(separator: str) -> str:
    """Return a pattern for western (1,250,000) and Indian (12,50,000) digit grouping."""
    western = rf"\d{{1,3}}(?:{separator}\d{{3}})+(?!\d)"
    # Lists such as "gcd(12,18,120)" and "5,10,50,100,500" only look like Indian grouping.
    bracketed_list = r"(?:(?<=[(\[])|(?<=\\\{))(?:[1-9]\d?,)+[1-9]\d\d\\?[)\]}]"
    indian = rf"[1-9]\d?(?:{separator}\d\d){{1,9}}{separator}\d{{3}}(?!\d|,\d)"
    return rf"(?:(?<!\d,)(?:{western}|(?!{bracketed_list}){indian}))"


DIGITS = rf"(?:(?:{grouped_integer(',')}|\d+)(?:\.\d+)?|(?<![\w.])\.\d+)"
"""An integer or a decimal, with or without grouping."""
NUMERAL = re.compile(rf"(?<![\d.]){DIGITS}")
"""`DIGITS`, where it does not start in the middle of another number."""

EXPONENT = r"[eE][-+]?\d{1,3}(?!\d)"
LATEX_SEPARATOR = r"(?:\{,\}|,?\\[,!;\ ]\ ?)"
"""The ways in which LaTeX separates groups of digits."""
BEFORE_GROUP = rf"(?=(?:\d\d{LATEX_SEPARATOR}){{0,9}}\d{{3}}(?!\d))"
"""A lookahead for the rest of a grouped number, after a separator."""
PERCENT = r"(?:\ ?%|\ ?(?i:per\ ?cent)\b)"
SCALE = rf"(?i:{any_word(SCALE_WORDS)})"

_DIGIT_WORD = any_word(word for word, value in WORD_VALUES.items() if value < 10)
_TENS_WORD = any_word(word for word, value in WORD_VALUES.items() if value >= 20)
_BELOW_HUNDRED = rf"(?:{_TENS_WORD}[\ -](?!zero){_DIGIT_WORD}|{any_word(WORD_VALUES)})"
# A scale does not repeat: "between one hundred and two hundred" holds two numbers.
_AFTER_SCALE = "|".join(
    rf"(?<={scale})(?!(?:,|\ and)?(?:[\ -][a-z]+){{1,2}}[\ -]{scale})" for scale in SCALE_WORDS
)
# A comma joins "one thousand, two hundred", but not "one thousand, two of which".
_JOINER = rf"(?:\ and\ |[\ -]|(?<!hundred),\ (?=(?:[a-z]+[\ -]){{1,2}}{SCALE}))"
NUMBER_WORDS = (
    rf"(?i:(?:{_BELOW_HUNDRED}|a(?=\ {SCALE}))"
    rf"(?:[\ -]{SCALE}|(?:{_AFTER_SCALE}){_JOINER}{_BELOW_HUNDRED}){{0,20}}"
    rf"(?:\ point(?:\ {_DIGIT_WORD}){{1,9}}(?:\ {SCALE})?)?)"
)
"""A number in words, such as "twenty-five", "a hundred and five" or "two point five million"."""


def numeral_value(numeral: str) -> float:
    """Return the value of a match of `DIGITS` or `NUMERAL`."""
    return float(numeral.replace(",", ""))


def words_value(text: str) -> Fraction:
    """Return the value of a match of `NUMBER_WORDS`."""
    total = group = Fraction(0)
    decimal_place: Fraction | None = None
    for word in re.findall("[a-z]+", text.lower()):
        if word == "point":
            decimal_place = Fraction(1)
        elif word == "a":
            group = Fraction(1)
        elif word == "hundred":
            group *= 100
        elif word in SCALE_WORDS:
            scale = SCALE_WORDS[word]
            # A larger scale multiplies everything before it, as in "two thousand million".
            total = (total + group) * scale if total < scale else total + group * scale
            group = Fraction(0)
        elif decimal_place is not None:
            decimal_place /= 10
            group += WORD_VALUES[word] * decimal_place
        elif word != "and":
            group += WORD_VALUES[word]
    return total + group


def scale_value(text: str) -> int:
    """Return the product of the scale words in a text, which is 1 if it has none."""
    product = 1
    for word in re.findall("[a-z]+", text.lower()):
        product *= SCALE_WORDS.get(word, 1)
    return product
