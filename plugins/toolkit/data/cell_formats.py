"""Writing a cell's value as its number format shows it.

Where a display could be misread, the same value is written in a plain form: "Mar-21" becomes
"March 2021", "3/4/21" becomes "2021-03-04", and an accountant's "(5.00)" becomes "-5.00".
"""

import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Decimal, localcontext
from fractions import Fraction
from typing import Any, NamedTuple

_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|general|[eE][+-]|.', re.IGNORECASE | re.DOTALL)
_PLACEHOLDERS = ("0", "#", "?")
_SCALE_WORDS = {"k": "thousand", "m": "million", "mm": "million", "b": "billion", "bn": "billion"}
_MONTHS = (
    "January February March April May June July August September October November December".split()
)
_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()
_SECONDS = {"h": 3600, "m": 60, "s": 1}

_ROUNDED = "shows fewer digits than it holds, and is read as it is shown"
_DURATION = "is a duration, which matches only a reply that writes it in the same way"
_UNREAD = "has a number format that cannot be read, so its stored value is used"


class Shown(NamedTuple):
    """A cell's text. `caveat` says how a reader of the sheet might have expected another."""

    text: str
    caveat: str = ""


def show(value: Any, number_format: str = "General") -> Shown:
    if isinstance(value, bool):
        return Shown(str(value).upper())
    sections = _sections(number_format)
    if isinstance(value, int | float):
        return _number(Decimal(f"{value:.15g}"), sections)
    if isinstance(value, date | time | timedelta):
        codes = (token for token in sections[0] if re.fullmatch(r"(?i).|\[[hms]+\]", token))
        return _moment(value, "".join(codes).lower().replace("general", ""))
    return Shown(str(value))


def _sections(number_format: str) -> list[list[str]]:
    """Return the tokens of a format's sections, for positive numbers, negative ones and zero."""
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(number_format):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections


def _literal(tokens: list[str]) -> str:
    """Return the text that these tokens print, without colours, locales and padding."""

    def printed(token: str) -> str:
        if token[0] == "[":
            return token[2:-1].partition("-")[0] if token[1:2] == "$" else ""
        if token[0] in "_*@":
            return ""
        return token.strip('"') if token[0] == '"' else token[-1]

    return "".join(map(printed, tokens))


def _number(value: Decimal, sections: list[list[str]]) -> Shown:
    stored = f"{float(value):.15g}"
    if any(re.match(r"\[[<>=]", token) for section in sections for token in section):
        return Shown(stored, _UNREAD)
    index = 1 if value < 0 else 2 if value == 0 else 0
    own = sections[index] if index < len(sections) else sections[0]
    if not _digit_places(own) and re.search(r"\w", words := _literal(own)):
        return Shown(words.strip())
    tokens = own if value == 0 and _digit_places(own) else sections[0]
    if not (places := _digit_places(tokens)):
        return Shown(stored)
    end = places[-1] + 1
    while end < len(tokens) and re.fullmatch(r"[,./\d]", tokens[end]):
        end += 1
    start = places[0] - (tokens[places[0] - 1 : places[0]] == ["."])
    prefix, suffix = _literal(tokens[:start]), _literal(tokens[end:])
    pattern = "".join(tokens[start:end])
    thousands = len(pattern) - len(pattern.rstrip(","))
    if thousands and (word := _SCALE_WORDS.get(suffix.strip().lower())):
        suffix = f" {word}"
    size = abs(value).scaleb(2 * tokens.count("%") - 3 * thousands)
    with localcontext(rounding=ROUND_HALF_UP):
        digits = _digits(size, pattern.rstrip(","))
    if not digits.text:
        return Shown(stored, _UNREAD)
    if value < 0 and re.search("[1-9]", digits.text):
        prefix = "-" + prefix.lstrip("+ ")
    return Shown(f"{prefix}{digits.text}{suffix}".strip(), digits.caveat)


def _digit_places(tokens: list[str]) -> list[int]:
    """Return the indices of the tokens that print digits. A lone "?" only pads."""
    places = [i for i, token in enumerate(tokens) if token.lower() in (*_PLACEHOLDERS, "general")]
    return places if "/" in tokens or any(tokens[i] != "?" for i in places) else []


def _digits(size: Decimal, pattern: str) -> Shown:
    """Write a number that is not negative. The text is empty if the pattern is not understood."""
    pattern = re.sub(r'[\\"]', "", pattern)
    if pattern.lower() == "general":
        return Shown(f"{float(size):.15g}")
    if fraction := re.fullmatch(r"([0#?,]+ +)?[0#?]+ */ *([1-9]\d*|[0#?]+)", pattern):
        return _fraction(Fraction(size), bool(fraction[1]), fraction[2])
    if decimal := re.fullmatch(r"([0#?,]*)(?:\.([0#?]*))?([eE][+-][0#]+)?", pattern):
        whole, decimals = decimal[1], decimal[2] or ""
        if decimal[3]:
            text = f"{size:.{len(decimals)}E}" if size else "0"
        else:
            text = f"{size:{',' if ',' in whole else ''}.{len(decimals)}f}"
            left, _, right = text.partition(".")
            right = right.rstrip("0").ljust(decimals.count("0"), "0")
            text = f"{left.zfill(whole.count('0'))}.{right}".rstrip(".")
        return Shown(text, "" if Decimal(text.replace(",", "")) == size else _ROUNDED)
    # A code with separators, such as 000-0000.
    code = f"{size:.0f}".zfill(pattern.count("0"))
    if "." not in pattern and len(code) == len(re.findall("[0#?]", pattern)):
        remaining = iter(code)
        return Shown(re.sub("[0#?]", lambda _: next(remaining), pattern))
    return Shown("")


def _fraction(size: Fraction, mixed: bool, denominator: str) -> Shown:
    if denominator[0] in _PLACEHOLDERS:
        near = size.limit_denominator(10 ** len(denominator) - 1)
        above, below = near.numerator, near.denominator
    else:
        below = int(denominator)
        above = int(size * below + Fraction(1, 2))
    whole, rest = divmod(above, below)
    text = f"{whole} {rest}/{below}" if mixed and whole else f"{above}/{below}"
    is_exact = abs(Fraction(above, below) - size) < 1e-9
    return Shown(text if rest else str(whole), "" if is_exact else _ROUNDED)


def _moment(value: date | time | timedelta, codes: str) -> Shown:
    """Write the parts of a date or a time that `codes` show."""
    twelve_hours = bool(re.search("am/pm|a/p", codes))
    codes = re.sub("am/pm|a/p", "", codes)
    # "m" is minutes beside hours or seconds, and otherwise the month.
    clock = re.search(r"\[?h[hms:.\]0]*|\[?m*\]?:?s[s.\]0]*|\[m+\]", codes)
    clock_codes = clock[0] if clock else ""
    if isinstance(value, timedelta):
        seconds = value.total_seconds()
        return Shown(_clock(seconds, clock_codes or "[h]:mm:ss"), _DURATION)
    if not isinstance(value, date):
        return _time(value, clock_codes or "hh:mm:ss", twelve_hours)
    day = _day(value, codes.replace(clock_codes, ""))
    of_day = value.time() if isinstance(value, datetime) else time()
    if not day and clock:
        return _time(of_day, clock_codes, twelve_hours)
    if of_day != time() and (clock or not day):
        shown_time = _time(of_day, clock_codes or "hh:mm:ss", twelve_hours).text
        return Shown(f"{day or _day(value, 'ymd')} {shown_time}")
    return Shown(day or _day(value, "ymd"))


def _day(value: date, codes: str) -> str:
    has_year, has_month = "y" in codes, "m" in codes
    has_day = bool(re.search("(?<!d)dd?(?!d)", codes))
    if has_year and has_month and has_day:
        return f"{value.year:04}-{value.month:02}-{value.day:02}"
    parts = (
        ("ddd" in codes and not has_day, _WEEKDAYS[value.weekday()]),
        (has_month, _MONTHS[value.month - 1]),
        (has_day, value.day),
        (has_year, value.year),
    )
    return " ".join(str(part) for is_shown, part in parts if is_shown)


def _time(value: time, codes: str, twelve_hours: bool) -> Shown:
    hour = (value.hour % 12 or 12) if twelve_hours else value.hour
    text = _clock(3600 * hour + 60 * value.minute + value.second + value.microsecond / 1e6, codes)
    if twelve_hours:
        return Shown(f"{text} {'AM' if value.hour < 12 else 'PM'}")
    return Shown(text, "" if "h" in codes and "[" not in codes else _DURATION)


def _clock(seconds: float, codes: str) -> str:
    decimals = codes.count("0")
    whole, part = divmod(round(abs(seconds) * 10**decimals), 10**decimals)
    fields = []
    for bracket, letters in re.findall(r"(\[?)(h+|m+|s+)", codes):
        count = whole // _SECONDS[letters[0]]
        fields.append(f"{count if bracket or letters[0] == 'h' else count % 60:0{len(letters)}}")
    sign = "-" if seconds < 0 else ""
    return sign + ":".join(fields) + (f".{part:0{decimals}}" if decimals else "")
