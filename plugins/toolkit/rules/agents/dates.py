"""Whether a date follows from a known date and from words such as "tomorrow"."""

import re
from calendar import isleap
from collections.abc import Sequence
from datetime import date

from reasonlab.plugins.toolkit.rules.agents.values import MONTH, Value
from reasonlab.plugins.toolkit.text import WORD_VALUES

_ADJACENT_DAY = re.compile(
    r"tomorrow|yesterday|overnight|(?:next|following|previous) (?:day|morning)"
    r"|day (?:after|before|later|earlier)",
    re.IGNORECASE,
)
_DURATION = re.compile(
    r"\b(\w{1,9})[ -](?:(business|working) |more |extra )?(day|night|week)s?\b"
    r"|(?:days|nights)\W{1,3}(\d{1,3})\b",
    re.IGNORECASE,
)
# These name a day only loosely, so the agent has to choose it.
_LOOSE = re.compile(
    r"\b(?:(?:next|last|this|past|coming|following) (?:\w+ )?(?:week|month|quarter|year)\w*"
    r"|(?:mon|tues|wednes|thurs|fri|satur|sun)day|weekend|Q[1-4]|months?|christmas|new year"
    rf"|(?:in|of|for|during|since|early|mid|late)[ -]{MONTH}(?! \d\d?\b| \d\d?[a-z]))",
    re.IGNORECASE,
)


def days_apart(a: Value, b: Value) -> int:
    """Return the days between two dates, the shorter way round the year."""
    is_leap = (2, 29) in (a.key, b.key) or isleap(a.year or b.year or 2001)
    year = 2000 if is_leap else 2001
    days = abs((date(year, *a.key) - date(year, *b.key)).days)
    return min(days, 365 + is_leap - days)


def offsets(text: str) -> set[int]:
    """Return the numbers of days by which a text may move a date."""
    days = {1} if _ADJACENT_DAY.search(text) else set()
    if "day after tomorrow" in text:
        days.add(2)
    for count, business, unit, field in _DURATION.findall(text):
        count = (count or field).lower()
        size = int(count) if count.isdecimal() else int({"a": 1, **WORD_VALUES}.get(count, 0))
        days.add(size * 7 if unit.lower() == "week" else size)
        if business:
            days |= {size + 2, size + size // 5 * 2}
    return days - {0}


def explain_date(claim: Value, known: Sequence[Value], text: str) -> str | None:
    """Return how a date follows from one of the known dates, given what was just said."""
    days = offsets(text)
    day_alone = re.search(rf"\bthe {claim.key[1]}(?:st|nd|rd|th)\b(?! of {MONTH})", text)
    for source in known:
        if day_alone and source.key[0] == claim.key[0]:
            return f"the day of the month in the conversation, and the month of {source.text}"
        if (moved := days_apart(claim, source)) in days:
            return f"{source.text}, moved by {moved} {'day' if moved == 1 else 'days'}"
    return None


def is_loose(text: str) -> bool:
    return bool(_LOOSE.search(text))
