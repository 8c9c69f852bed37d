"""Sums with times of day."""

import re
from collections.abc import Iterator

from reasonlab.plugins.toolkit.rules.parsing import Parsed
from reasonlab.plugins.toolkit.rules.rule import Fault, Passed

_TIME = r"(\d\d?):([0-5]\d)(?![\d:])(?: ?([ap])\.?m\b\.?)?"
_SPAN = (
    r"(?:(\d{1,3}(?:\.\d\d?)?) ?(?:hours?|hrs?|h)\b,?(?: and| \+)? ?)?"
    r"(?:(\d{1,4}) ?(?:minutes?|mins?|m)\b)?"
)
_IS = r" ?(?:=|is|gives|makes|equals|→) ?"
_WHOLE = r"(?<![\d:])(?<![-+] )"
_SHIFTED = re.compile(rf"{_WHOLE}{_TIME} ?(\+|-|plus|minus) ?{_SPAN}{_IS}{_TIME}", re.IGNORECASE)
_LATER = re.compile(
    rf"(?<![\d.])(?<!and )(?<!s ){_SPAN} (after|before) {_TIME}{_IS}{_TIME}", re.IGNORECASE
)
_BETWEEN = re.compile(
    rf"{_WHOLE}{_TIME} ?(to|until|-) ?{_TIME}{_IS}{_SPAN}(?! ?(?:and|\d|[-+*/×]))", re.IGNORECASE
)
_LATEX = re.compile(r"\\(?:text|mathrm)\{([^{}]{0,30})\}|\\[(),; ]|[$*]")
_ANY_TIME = re.compile(r":(?<=\d:)\d\d")
_HALF_DAY = 720


def _minutes(hours: str, minutes: str, half: str | None) -> int:
    hour = int(hours) % 12 + 12 * (half.lower() == "p") if half else int(hours)
    return 60 * hour + int(minutes)


def _span(hours: str | None, minutes: str | None) -> float | None:
    return None if hours is minutes is None else 60 * float(hours or 0) + int(minutes or 0)


def _clock(minutes: float) -> str:
    return f"{int(minutes) // 60 % 24}:{int(minutes) % 60:02}"


def check_times(parsed: Parsed) -> Iterator[Fault | Passed]:
    for step, text in enumerate(parsed.steps) if _ANY_TIME.search(parsed.text) else ():
        if not _ANY_TIME.search(text):
            continue
        text = re.sub(" +", " ", _LATEX.sub(lambda found: f" {found[1] or ''} ", text))
        sums = [
            (m, m.groups()[:3], m[4], m.groups()[4:6], m.groups()[6:])
            for m in _SHIFTED.finditer(text)
        ]
        sums += [
            (m, m.groups()[3:6], m[3], m.groups()[:2], m.groups()[6:])
            for m in _LATER.finditer(text)
        ]
        for match, start, sign, length, end in sums:
            if (span := _span(*length)) is None:
                continue
            right = _minutes(*start) + (span if sign.lower() in ("+", "plus", "after") else -span)
            # Without both halves of the day, a time is known only up to twelve hours.
            day = 2 * _HALF_DAY if start[2] and end[2] else _HALF_DAY
            if (right - _minutes(*end)) % day:
                yield Fault(step, f"{match[0].strip()} is wrong: it comes to {_clock(right)}.")
            else:
                yield Passed(step)
        for match in _BETWEEN.finditer(text):
            first, second = _minutes(*match.groups()[:3]), _minutes(*match.groups()[4:7])
            if (span := _span(*match.groups()[7:])) is None:
                continue
            gaps = [second - first, *([first - second] * (match[4] == "-"))]
            if all(2 < (gap - span) % _HALF_DAY < _HALF_DAY - 2 for gap in gaps):
                hours, minutes = divmod(gaps[-1] % _HALF_DAY, 60)
                yield Fault(step, f"{match[0].strip()} is wrong: that is {hours} h {minutes} min.")
            else:
                yield Passed(step)
