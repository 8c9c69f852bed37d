"""Reading numbers as people and LaTeX write them. Gold and response share this one parser."""

import re
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache

import attrs

_MOST_DIGITS = 200
_SCALES = {
    "hundred": 100,
    "thousand": 10**3,
    "million": 10**6,
    "billion": 10**9,
    "trillion": 10**12,
}
_ONES = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen"
_SMALL = f"{_ONES} fifteen sixteen seventeen eighteen nineteen".split()
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
WORD_VALUES = {word: value for value, word in enumerate(_SMALL)}
WORD_VALUES |= {word: 10 * value for value, word in enumerate(_TENS, 2)}
_PARTS = {"half": 2, "halve": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "sixth": 6}
_PARTS |= {"seventh": 7, "eighth": 8, "ninth": 9, "tenth": 10}
_VULGAR = {"½": "1/2", "⅓": "1/3", "⅔": "2/3", "¼": "1/4", "¾": "3/4", "⅕": "1/5", "⅖": "2/5"}
_VULGAR |= {"⅗": "3/5", "⅘": "4/5", "⅙": "1/6", "⅚": "5/6", "⅛": "1/8", "⅜": "3/8", "⅝": "5/8"}
_VULGAR |= {"⅞": "7/8"}
_SIGNS = str.maketrans(
    {"−": "-", "–": "-", "‑": "-", "－": "-", "⁄": "/", "％": "%", "．": ".", "\xa0": " "}
    | {chr(0xFF10 + digit): str(digit) for digit in range(10)}
    | {sign: f" {fraction}" for sign, fraction in _VULGAR.items()}
)
_TIDYING = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"<<[^<>\n]{0,200}>>", ""),
        (r"(?<=\d)(?:\{,\}|,?\\[,!; ] ?|[\u2009\u202f'’_])(?=\d{3}(?!\d))", ","),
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
_DECIMAL = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d{1,2}(?:,\d\d)+,\d{3}(?!\d)|\d+)(?:\.\d+)?|\.\d+"
# "8 500" could be two numbers, but "12 000" cannot.
_SPACED = r"(?<![\d,]\ )\d{1,3}(?:\ \d{3}){0,5}\ 0\d\d(?:\ \d{3}){0,5}(?!\d)"
_SCALE = "|".join(_SCALES)
_WORD = "|".join(sorted(WORD_VALUES, key=len, reverse=True))
_PART = "|".join(_PARTS)
_NUMBER = re.compile(
    rf"""
    (?P<sign>(?<![\w)%}}])-(?=[$€£¥₹]?\s?[\d.])(?!\s)|\b(?:negative)\s)?[$€£¥₹]?
    (?:
        (?<![\d.])(?P<whole>\d+)(?:\ and)?\ (?P<top>\d+)/(?P<bottom>\d+)(?![\d.]\d)
      | (?<![\d])(?<![A-Za-z.](?=\.))(?P<value>{_SPACED}|{_DECIMAL})
        (?:/(?P<over>{_DECIMAL})
          | (?:e|\s?[×x*]\s?10\^\{{?)(?P<power>[-+]?\d{{1,3}})(?!\d)\}}?
        )?
        (?P<half>\ and\ a\ half\b)?
        (?:\ ?(?P<scale>{_SCALE})\b|(?P<k>k)\b)?
      | \b(?P<words>(?:{_WORD}|a(?=\ (?:{_SCALE})))
          (?:(?:[\ -]|(?<=[dn])\ and\ )(?:{_WORD}|{_SCALE})\b){{0,20}})\b
        (?:[\ -](?P<part>{_PART})s?\b|(?P<word_half>\ and\ a\ half\b))?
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
    """A value exactly: as a decimal if one ends, else as a fraction."""
    if value.denominator == 1:
        return str(value.numerator)
    for places in range(1, 13):
        if (scaled := abs(value) * 10**places).denominator == 1:
            digits = str(scaled.numerator).rjust(places + 1, "0")
            text = f"{digits[:-places]}.{digits[-places:]}"
            return f"-{text}" if value < 0 else text
    return str(value)


def tidy(text: str) -> str:
    """`text` with LaTeX, markdown and unusual signs turned into the plain forms read here."""
    text = text.translate(_SIGNS)
    for pattern, replacement in _TIDYING:
        text = pattern.sub(replacement, text)
    return text


def find_numbers(text: str) -> Iterator[Number]:
    """The numbers in a text that has been through `tidy`."""
    for match in _NUMBER.finditer(text):
        if len(match[0]) > _MOST_DIGITS:
            continue
        try:
            value = _value(match)
            float(value)  # What no float can hold is not read as a number.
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
    """The one number that a gold answer holds, perhaps with a unit."""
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
        return (
            Fraction(_spelled(match["words"]), _PARTS.get((match["part"] or "").lower(), 1)) + half
        )
    value = _decimal(match["value"]) / _decimal(match["over"] or "1") + half
    scale = 1000 if match["k"] else _SCALES.get((match["scale"] or "").lower(), 1)
    return value * scale * Fraction(10) ** int(match["power"] or 0)


def _spelled(words: str) -> int:
    total = group = 0
    for word in re.findall("[a-z]+", words.lower()):
        if word == "hundred":
            group = (group or 1) * 100
        elif word in _SCALES:
            total, group = total + (group or 1) * _SCALES[word], 0
        else:
            group += WORD_VALUES.get(word, 0)
    return total + group


def same_number(answer: Number, gold: Number) -> bool:
    """Equal values match. So do 35% and 0.35, and 0.67 for a gold that no decimal can write."""
    if answer.value == gold.value:
        return True
    if answer.percent != gold.percent:
        percent, plain = (answer, gold) if answer.percent else (gold, answer)
        if plain.value.denominator != 1 and percent.value == 100 * plain.value:
            return True
    endless = "/" in write_number(gold.value)
    return endless and answer.places >= 2 and round(gold.value, answer.places) == answer.value
