"""Finding, writing and comparing numbers. Gold answers and replies share this parser."""

import re
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache
from typing import Any

import attrs

from reasonlab.plugins.toolkit.text.grammar import (
    BEFORE_GROUP,
    DIGITS,
    EXPONENT,
    LATEX_SEPARATOR,
    NUMBER_WORDS,
    SCALE,
    any_word,
    scale_value,
    words_value,
)
from reasonlab.plugins.toolkit.text.words import FRACTION_WORDS, VULGAR_FRACTIONS

_MAX_LENGTH = 200
_FLOAT_ERROR = 1e-9
_SIGNS = str.maketrans(
    {"−": "-", "–": "-", "‑": "-", "－": "-", "⁄": "/", "％": "%", "．": ".", "\xa0": " "}
    | {chr(0xFF10 + digit): str(digit) for digit in range(10)}
    | {sign: f" {fraction}" for sign, fraction in VULGAR_FRACTIONS.items()}
)
_TIDYING = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"<<[^<>\n]{0,200}>>", ""),
        (rf"(?<=\d)(?:{LATEX_SEPARATOR}|[\u2009\u202f'’_]){BEFORE_GROUP}", ","),
        (r"\\(?:text(?:bf|it|rm)?|math(?:bf|rm|it)|mbox|boldsymbol)\s*\{([^{}]{0,200})\}", r"\1"),
        (r"(?<=\d)\s?(?=\\[dt]?frac)", " "),
        (r"\\[dt]?frac\s*\{\s*-\s*([\d.,]{1,50})\s*\}\s*\{\s*([\d.,]{1,50})\s*\}", r"-\1/\2"),
        (r"\\[dt]?frac\s*\{\s*([\d.,]{1,50})\s*\}\s*\{\s*([\d.,]{1,50})\s*\}", r"\1/\2"),
        (r"\\[dt]?frac\s*(\d)(\d)", r"\1/\2"),
        (r"\\(?:times|cdot)", "×"),
        (r"\\div", "÷"),
        (r"\\approx", "≈"),
        (r"\\([$%])", r"\1"),
        (r"\\[()\[\],;! ]|\\(?:left|right|q?quad)\b|\*\*|`", " "),
        (r"(?<=[A-Za-z])\^\{?[23]\}?|\^\{?\\circ\}?", " "),
        (r"[ \t]{2,}", " "),
    )
]
# "8 500" could be two numbers, but "12 000" cannot.
_SPACED = r"(?<![\d,]\ )\d{1,3}(?:\ \d{3}){0,5}\ 0\d\d(?:\ \d{3}){0,5}(?!\d)"
_NUMBER = re.compile(
    rf"""
    (?P<sign>(?<![\w)%}}])-(?=[$€£¥₹]?\s?[\d.])(?!\s)|\b(?:negative)\s)?[$€£¥₹]?
    (?:
        (?<![\d.])(?P<whole>\d+)(?:\ and)?\ (?P<top>\d+)/(?P<bottom>\d+)(?![\d.]\d)
      | (?<!\d)(?P<value>{_SPACED}|{DIGITS})
        (?:/(?P<over>{DIGITS})
          | (?P<exponent>{EXPONENT})
          | \s?[×x*]\s?10\^\{{?(?P<power>[-+]?\d{{1,3}})(?!\d)\}}?
        )?
        (?P<half>\ and\ a\ half\b)?
        (?:\ ?(?P<scale>{SCALE}(?:\ {SCALE})?)|(?P<k>k)\b)?
      | \b(?P<words>{NUMBER_WORDS})
        (?:[\ -](?P<part>{any_word(FRACTION_WORDS)})
          | (?P<word_half>\ and\ a\ half\b)(?:\ (?P<word_scale>{SCALE}))?
        )?
    )
    (?P<percent>\s?(?:%|per\s?cent\b))?
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)


@attrs.frozen
class Number:
    """A number in a text. `places` counts the decimals that were written."""

    value: Fraction
    start: int
    end: int
    percent: bool = False
    in_words: bool = False
    places: int = 0

    def __str__(self) -> str:
        return write_number(self.value) + ("%" if self.percent else "")


def write_number(value: Fraction) -> str:
    """Write a value exactly: as a terminating decimal if possible, else as a fraction."""
    if value.denominator == 1:
        return str(value.numerator)
    for places in range(1, 13):
        if (scaled := abs(value) * 10**places).denominator == 1:
            digits = str(scaled.numerator).rjust(places + 1, "0")
            text = f"{digits[:-places]}.{digits[-places:]}"
            return f"-{text}" if value < 0 else text
    return str(value)


def tidy(text: str) -> str:
    """Rewrite LaTeX, markdown and Unicode signs as the plain forms that `find_numbers` reads."""
    text = text.translate(_SIGNS)
    for pattern, replacement in _TIDYING:
        text = pattern.sub(replacement, text)
    return text


def find_numbers(text: str) -> Iterator[Number]:
    """Yield the numbers in a text. Pass it through `tidy` first if it may hold markup."""
    for match in _NUMBER.finditer(text):
        if len(match[0]) > _MAX_LENGTH:
            continue
        try:
            value = _value(match)
            float(value)  # Skip values too large for a float.
        except (ZeroDivisionError, OverflowError):
            continue
        yield Number(
            -value if match["sign"] else value,
            match.start(),
            match.end(),
            percent=bool(match["percent"]),
            in_words=bool(match["words"]),
            places=len((match["value"] or "").partition(".")[2]),
        )


@lru_cache(maxsize=4096)
def parse_number(text: str) -> Number | None:
    """Return the number in a text, or None unless it holds exactly one."""
    numbers = list(find_numbers(tidy(text)))
    return numbers[0] if len(numbers) == 1 else None


def _decimal(text: str) -> Fraction:
    return Fraction(text.replace(",", "").replace(" ", ""))


def _value(match: re.Match[str]) -> Fraction:
    if match[0].isdecimal():
        return Fraction(int(match[0]))
    half = Fraction(1, 2) if match["half"] or match["word_half"] else 0
    if match["whole"]:
        return int(match["whole"]) + Fraction(int(match["top"]), int(match["bottom"]))
    if match["words"]:
        denominator = FRACTION_WORDS[match["part"].lower()] if match["part"] else 1
        value = words_value(match["words"]) / denominator + half
        return value * scale_value(match["word_scale"] or "")
    value = _decimal(match["value"]) / _decimal(match["over"] or "1") + half
    scale = 1000 if match["k"] else scale_value(match["scale"] or "")
    power = match["exponent"][1:] if match["exponent"] else match["power"] or "0"
    return value * scale * Fraction(10) ** int(power)


def close(a: Any, b: Any, relative: float = _FLOAT_ERROR, absolute: float = 1e-12) -> bool:
    """Return whether two real or complex numbers agree within either tolerance.

    The defaults allow for floating-point error only. Integers and fractions have no such error,
    so two of them must be equal unless `relative` is above its default.
    """
    if isinstance(a, int | Fraction) and isinstance(b, int | Fraction):
        if relative <= _FLOAT_ERROR:
            return a == b
        return abs(Fraction(a - b)) <= Fraction(relative) * max(a, -a, b, -b)
    try:
        difference = abs(a - b)
        return bool(difference <= absolute or difference <= relative * max(abs(a), abs(b)))
    except OverflowError:  # One is a float, and the other is larger than any float.
        return False


def same_number(answer: Number, gold: Number) -> bool:
    """Return whether an answer matches the gold.

    Besides equal values, 35% matches 0.35, and 0.67 matches a repeating decimal such as 2/3.
    """
    if answer.value == gold.value:
        return True
    if answer.percent != gold.percent:
        percent, plain = (answer, gold) if answer.percent else (gold, answer)
        if plain.value.denominator != 1 and percent.value == 100 * plain.value:
            return True
    repeating = "/" in write_number(gold.value)
    return repeating and answer.places >= 2 and round(gold.value, answer.places) == answer.value
