"""Reading dates and times of day."""

import re
from datetime import datetime
from functools import lru_cache

import attrs

from reasonlab.plugins.toolkit.answers.locales import normalise_numerals

# Each month in English, German, French, Spanish, Portuguese, Italian and Russian.
_NAMES = """january jan januar janvier enero janeiro gennaio января
february feb februar février febrero fevereiro febbraio февраля
march mar märz mars marzo março марта
april apr avril abril aprile апреля
may mai mayo maio maggio мая
june jun juni juin junio junho giugno июня
july jul juli juillet julio julho luglio июля
august aug août agosto августа
september sep sept septembre septiembre setembro settembre сентября
october oct oktober octobre octubre outubro ottobre октября
november nov novembre noviembre novembro ноября
december dec dezember décembre diciembre dezembro dicembre декабря""".splitlines()
_ENGLISH = {name: line.split()[0] for line in _NAMES for name in line.split()}
_MONTH = rf"\b(?:{'|'.join(sorted(_ENGLISH, key=len, reverse=True))})\b\.?"
_DAY = r"\d\d?(?:st|nd|rd|th|er)?(?![\d:])"
_YEAR = r"(?:1\d|2[01])\d\d(?!\d)"
_TIME = (
    r"(?:\d\d?:\d\d(?::\d\d)?(?!\d)(?:\ ?[ap]\.?m\b\.?)?|\d\d?\ ?[ap]\.?m\b\.?|noon\b|midnight\b)"
)
_MOMENT = re.compile(
    rf"""(?<![\w.:$/])(?:
      (?P<date> {_YEAR}[-/.]\d\d?[-/.]\d\d?(?!\d) | {_YEAR}-[01]\d(?![\d-])
        | (?P<numeric>\d\d?(?P<mark>[-/.])\d\d?(?P=mark)(?:\d{{4}}|\d\d)(?!\d))
        | {_DAY}\.?[\ -](?:of\ |de\ )?{_MONTH}(?:,?[\ -](?:de\ )?{_YEAR})?
        | {_MONTH}\ (?:the\ )?{_DAY}(?:,?\ (?:of\ |in\ )?{_YEAR})?
        | {_MONTH},?\ (?:of\ |de\ )?{_YEAR}
        | {_YEAR}(?![\w%]|[.,]\d) )
      (?:(?:T|,?\ (?:at\ )?)(?P<time>{_TIME}))?
      | (?P<alone>{_TIME}))""",
    re.IGNORECASE | re.VERBOSE,
)
_EASTERN = re.compile(r"(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日号일]")
# A date is parsed with both defaults. The fields that agree are the ones it really states.
_DEFAULTS = (datetime(2000, 1, 1, 1, 1), datetime(2004, 3, 3, 3, 3))
_FIELDS = ("year", "month", "day")

Reading = tuple[tuple[str, int], ...]


@attrs.frozen
class Moment:
    """A date or a time as written.

    1/2/2025 has two `readings`, with the month-first one first. A time with no AM or PM also has
    two.
    """

    text: str
    start: int
    readings: tuple[Reading, ...]
    numeric: bool

    @property
    def fields(self) -> set[str]:
        return {name for name, _ in self.readings[0]}


def find_moments(text: str, day_first: bool | None = None) -> list[Moment]:
    if not text.isascii():
        text = _EASTERN.sub(r" \1-\2-\3 ", normalise_numerals(text))
    moments = []
    for match in _MOMENT.finditer(text.replace("\u202f", " ")):
        time = match["time"] or match["alone"] or ""
        if readings := _readings(match["date"] or "", time, day_first):
            moments.append(Moment(match[0], match.start(), readings, bool(match["numeric"])))
    return moments


def parse_moment(text: str, day_first: bool | None = None) -> Moment | None:
    """Return the date or time of a gold answer that holds nothing else but a weekday."""
    bare = re.sub(
        r"(?i)^(?:[a-z]{3,6}day,? |on |in |at )|\.$|(?<=:\d\d)(?:Z|[+-]00:00)$", "", text.strip()
    )
    # A spreadsheet adds midnight to every date.
    bare = re.sub(r"(?<=\d)[ T]00:00(?::00)?$", "", bare)
    moments = find_moments(bare, day_first) if len(bare) < 60 else []
    whole = len(moments) == 1 and (
        moments[0].text.rstrip(".") == bare or bool(_EASTERN.fullmatch(bare))
    )
    return moments[0] if whole else None


@lru_cache(maxsize=4096)
def _readings(date: str, time: str, day_first: bool | None) -> tuple[Reading, ...]:
    from dateutil.parser import parse

    date = re.sub(
        r"[^\W\d]+\.?", lambda word: f" {_ENGLISH.get(word[0].lower().rstrip('.'), '')} ", date
    )
    time = {"noon": "12:00 pm", "midnight": "12:00 am"}.get(time.lower(), time).replace(".", "")
    year_first = date[:4].isdigit()
    dotted = re.fullmatch(r"\d+\.\d+\.\d+", date)
    if year_first:
        orders = [False]
    elif day_first is not None:
        orders = [day_first]
    else:
        # Dates written with dots put the day first.
        orders = [True] if dotted else [False, True]
    try:
        days: list[Reading] = [()]
        if date:
            pairs = [
                [
                    parse(date.replace(". ", " "), default=default, dayfirst=order)
                    for default in _DEFAULTS
                ]
                for order in orders
            ]
            days = [
                tuple(
                    (field, getattr(a, field))
                    for field in _FIELDS
                    if getattr(a, field) == getattr(b, field)
                )
                for a, b in pairs
            ]
        times: list[Reading] = [()]
        if time:
            clock = parse(time, default=datetime(2000, 1, 1))
            minute = 60 * clock.hour + clock.minute
            lacks_am_pm = "m" not in time.lower() and 0 < clock.hour <= 12 and time[0] != "0"
            times = [
                (("minute", (minute + offset) % 1440),)
                for offset in ((0, 720) if lacks_am_pm else (0,))
            ]
    except (ValueError, OverflowError):
        return ()
    return tuple(dict.fromkeys(day + clock for day in days for clock in times))


def same_moment(answer: Moment, gold: Moment) -> tuple[bool, bool]:
    """Return whether the answer agrees in every field of the gold, and if that is a guess."""
    if answer.numeric and gold.numeric and min(len(answer.readings), len(gold.readings)) > 1:
        # Both are taken to be written in the same order.
        return answer.readings[0] == gold.readings[0], False
    agree = [
        set(gold_reading) <= set(answer_reading)
        for gold_reading in gold.readings
        for answer_reading in answer.readings
    ]
    return any(agree), any(agree) and not all(agree) and answer.readings != gold.readings
