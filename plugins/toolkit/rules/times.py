"""Arithmetic with times of day."""

import re
from collections.abc import Iterator

from reasonlab.plugins.toolkit.rules.parsing import Parsed
from reasonlab.plugins.toolkit.rules.rule import Fault, Passed
from reasonlab.plugins.toolkit.text import DIGITS, numeral_value

_TIME = r"(\d\d?):([0-5]\d)(?![\d:])(?: ?([ap])\.?m\b\.?)?"
# A number in a duration. One with more than two decimals is probably rounded, and is not checked.
_AMOUNT = rf"(?![\d,]{{8}}|[\d,]*\.\d{{3}})({DIGITS})"
_DURATION = (
    rf"(?:{_AMOUNT} ?(?:hours?|hrs?|h)\b,?(?: and| \+)? ?)?"
    rf"(?:{_AMOUNT} ?(?:minutes?|mins?|m)\b)?"
)
_IS = r" ?(?:=|is|gives|makes|equals|→) ?"
_START = r"(?<![\d:])(?<![-+] )"
_SHIFTED = re.compile(
    rf"{_START}{_TIME} ?(\+|-|plus|minus) ?{_DURATION}{_IS}{_TIME}", re.IGNORECASE
)
_LATER = re.compile(
    rf"(?<![\d.])(?<!and )(?<!s ){_DURATION} (after|before) {_TIME}{_IS}{_TIME}", re.IGNORECASE
)
_BETWEEN = re.compile(
    rf"{_START}{_TIME} ?(to|until|-) ?{_TIME}{_IS}{_DURATION}(?! ?(?:and|\d|[-+*/×]))",
    re.IGNORECASE,
)
_LATEX = re.compile(r"\\(?:text|mathrm)\{([^{}]{0,30})\}|\\[(),; ]|[$*]")
_ANY_TIME = re.compile(r":(?<=\d:)\d\d")
_HALF_DAY = 720


def _minutes(hours: str, minutes: str, half: str | None) -> int:
    hour = int(hours)
    if half:
        hour = hour % 12 + (12 if half.lower() == "p" else 0)
    return 60 * hour + int(minutes)


def _duration(hours: str | None, minutes: str | None) -> float | None:
    """Return a duration in minutes, or None if it is missing or has a fraction of a minute."""
    if (hours is None and minutes is None) or "." in (minutes or ""):
        return None
    return 60 * numeral_value(hours or "0") + numeral_value(minutes or "0")


def _clock(minutes: float) -> str:
    return f"{int(minutes) // 60 % 24}:{int(minutes) % 60:02}"


def check_times(parsed: Parsed) -> Iterator[Fault | Passed]:
    """Check a time plus or minus a duration, and the duration between two times."""
    if not _ANY_TIME.search(parsed.text):
        return
    for step, text in enumerate(parsed.steps):
        if not _ANY_TIME.search(text):
            continue
        text = re.sub(" +", " ", _LATEX.sub(lambda markup: f" {markup[1] or ''} ", text))
        sums = [
            (m, m.groups()[:3], m[4], m.groups()[4:6], m.groups()[6:])
            for m in _SHIFTED.finditer(text)
        ]
        sums += [
            (m, m.groups()[3:6], m[3], m.groups()[:2], m.groups()[6:])
            for m in _LATER.finditer(text)
        ]
        for match, start, sign, length, end in sums:
            if (duration := _duration(*length)) is None:
                continue
            right = _minutes(*start) + (
                duration if sign.lower() in ("+", "plus", "after") else -duration
            )
            # Unless both times say am or pm, they can be compared only modulo twelve hours.
            day = 2 * _HALF_DAY if start[2] and end[2] else _HALF_DAY
            if (right - _minutes(*end)) % day:
                yield Fault(step, f"{match[0].strip()} is wrong: it comes to {_clock(right)}.")
            else:
                yield Passed(step)
        for match in _BETWEEN.finditer(text):
            first, second = _minutes(*match.groups()[:3]), _minutes(*match.groups()[4:7])
            if (duration := _duration(*match.groups()[7:])) is None:
                continue
            gaps = [second - first]
            if match[4] == "-":  # The dash may be a range or a subtraction.
                gaps.append(first - second)
            if all(2 < (gap - duration) % _HALF_DAY < _HALF_DAY - 2 for gap in gaps):
                hours, minutes = divmod(gaps[-1] % _HALF_DAY, 60)
                yield Fault(step, f"{match[0].strip()} is wrong: that is {hours} h {minutes} min.")
            else:
                yield Passed(step)
