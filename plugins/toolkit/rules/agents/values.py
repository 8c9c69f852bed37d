"""Finding the amounts, dates, times and identifiers in prose and in structured data."""

import calendar
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, Literal

import attrs

from reasonlab.plugins.toolkit.rules.agents.events import Event, structured
from reasonlab.plugins.toolkit.text import find_numbers

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()
MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?"
    r"|Sep(?:t|tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)\b"
)
_DAY = r"[0-3]?\d(?:st|nd|rd|th)?\b(?![:.]\d)"
_YEAR = r"(?:19|20)\d\d\b"
_SPECIAL = re.compile(
    rf"""
    (?<![^\W_])(?:
        (?P<iso>\d{{4}}[-/]\d\d?[-/]\d\d?)(?!\d)T?
      | (?P<slashed>\d\d?[/.-]\d\d?[/.-]{_YEAR})
      | (?P<month>{MONTH})\.?\ (?:the\ )?(?P<day>{_DAY})
        (?:\ ?(?:-|–|to|and|or|&)\ ?(?P<last_day>{_DAY})(?!\ ?[ap]m))?(?:,?\ (?P<year>{_YEAR}))?
      | (?P<day_first>{_DAY})\ (?:of\ )?(?P<month_after>{MONTH})(?:,?\ (?P<year_after>{_YEAR}))?
    )
    | (?<![\d:])(?P<hour>[0-2]?\d)
      (?::(?P<minute>[0-5]\d)(?::\d\d(?:\.\d+)?)?
        (?:Z|[+-]\d\d?(?::\d\d)?(?![\d:]))?(?:\ ?[ap]\.?m\b)?
        |\ ?[ap]\.?m\b)
    | (?<![\w.+-])(?P<email>[\w.+-]{{1,64}}@[\w-]+(?:\.[\w-]+)+)
    | (?<![\w-])(?<!\d[.,])(?P<code>
        (?=[\w-]{{0,80}}\d)(?:[a-z_]|0\d{{3}}|\d+[a-z_]|\d+-\d+-\d|\d+-[a-z]+-?\d)[\w-]*(?<![_-])
        |(?-i:[A-Z]{{6}}\b))
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
# A number with a unit or a currency attached, such as 10kg, 3rd or USD40, is not an identifier.
_MEASURE = re.compile(r"\d+(?:[a-z]{1,5}|[A-Z]{1,3}|[eE]-?\d+|h\d+m(?:in)?)|(?:USD|EUR|GBP|x)\d+")
_LIST_MARKER = re.compile(r"(?m)^[\s#*>-]{0,12}(?:Step )?\d{1,3}[.):](?=[\s*]|$)")
_CURRENCY_BEFORE = re.compile(r"(?:[$€£¥₹]|USD|EUR|GBP) ?$")
_CURRENCY_AFTER = re.compile(r" ?(?:[€£]|dollars?|euros?|rupees?|USD|EUR|GBP)", re.IGNORECASE)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_ENDING = re.compile(r"(?<=\w{3})(?:ation|ment|ing|ed|es|e|(?<!s)s)$")
_COMMON = frozenset(
    "the a an of to in on at is are was were be been has have had and or for with your you my it "
    "its this that we i as by from will would there s".split()
)
IDENTIFIER_KEY = re.compile(
    r"(?:^|_|[a-z](?=[IN]))(?:ids?|Ids?|IDs?|[Nn]umber|no|sku|ref|reference|zip|phone)$"
    r"|^(?:account|email|order|ticket|invoice)$"
)
_NAMES_IDENTIFIER = re.compile(
    r"(?:\b(?:id|number|code|reference|order|ticket|invoice|ending(?: in| with)?)(?: is)?|#)"
    r"[ :*#`]*$",
    re.IGNORECASE,
)
_TALLIES = "count quantity qty seats stock"
_MONEY = "price cost amount fee fare total balance tax shipping"

Date = tuple[int | None, int, int]


@attrs.frozen(eq=False)
class Value:
    """A value in an event, with its span in `context`, the text or the field that holds it.

    `key` is what equal values share: a number's size, an identifier's letters and digits, a date's
    month and day, or a time's minutes on a twelve-hour clock. In structured data, `path` holds the
    keys that lead to the value, and `labels` the short texts that stand beside it.
    """

    kind: Literal["number", "date", "time", "identifier"]
    key: Any
    text: str
    event: Event
    context: str = ""
    start: int = 0
    end: int = 0
    path: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    year: int | None = None
    places: int = 0
    money: bool = False
    percent: bool = False
    in_words: bool = False

    @property
    def field(self) -> str:
        return self.path[-1] if self.path else ""

    @property
    def before(self) -> str:
        """The text that leads up to the value in its line."""
        return self.context[max(0, self.start - 120) : self.start].rpartition("\n")[2]

    @property
    def after(self) -> str:
        """The text that follows the value in its line."""
        return self.context[self.end : self.end + 120].partition("\n")[0]

    @property
    def is_identifier(self) -> bool:
        """Whether its field, or the words before it, mark this as a name rather than an amount."""
        is_named = IDENTIFIER_KEY.search(self.field) or _NAMES_IDENTIFIER.search(self.before[-30:])
        return bool(is_named) and not self.money

    @property
    def is_amount(self) -> bool:
        """Whether a currency or its field's name marks this as an amount of money."""
        words = stems(self.field)
        return self.money or bool(words & stems(_MONEY) - {"total"}) or words == {"total"}

    @property
    def is_tally(self) -> bool:
        """Whether its field counts things, so that it is not an amount of money."""
        words = stems(" ".join(self.path[-2:]))
        return bool(words & stems(_TALLIES)) and not words & stems(_MONEY)

    @property
    def is_small(self) -> bool:
        """Whether this is a number so common that finding it elsewhere shows nothing."""
        plain = self.kind == "number" and not (self.is_amount or self.percent)
        return plain and self.key <= 10 and not self.key % 1


@lru_cache(maxsize=4096)
def stems(text: str) -> frozenset[str]:
    """Return the stems of the content words in prose or in a name such as `get_orderTotal`."""
    words = (word.lower() for word in _WORD.findall(text))
    roots = (_ENDING.sub("", word) for word in words if word not in _COMMON)
    return frozenset({"sent": "send", "paid": "pay"}.get(root, root[:6]) for root in roots)


def normalised(identifier: str) -> str:
    return re.sub(r"[\W_]", "", identifier).lower()


def _dates(match: re.Match[str]) -> list[Date]:
    """Return the valid readings of a date. 03/04/2026 has two, and so has "May 3 to 5"."""
    dates: list[Date]
    if match["iso"] or match["slashed"]:
        a, b, c = map(int, re.findall(r"\d+", match[0]))
        dates = [(a, b, c)] if match["iso"] else [(c, a, b), (c, b, a)]
    else:
        month = _MONTHS.index((match["month"] or match["month_after"])[:3].lower()) + 1
        year = match["year"] or match["year_after"]
        days = filter(None, (match["day"], match["last_day"], match["day_first"]))
        dates = [(int(year) if year else None, month, int(normal_digits(day))) for day in days]
    return [
        (year, month, day)
        for year, month, day in dates
        if 1 <= month <= 12 and 1 <= day <= calendar.monthrange(2000, month)[1]
    ]


def normal_digits(text: str) -> str:
    return re.sub(r"\D", "", text)


def values_in_text(text: str, event: Event, **place: Any) -> list[Value]:
    """Return the values in prose, in order."""
    values = []

    def add(kind: Any, key: Any, start: int, end: int, **more: Any) -> None:
        values.append(Value(kind, key, text[start:end], event, text, start, end, **place, **more))

    def take(match: re.Match[str]) -> str:
        if match["code"] and _MEASURE.fullmatch(match[0]):
            return match[0]
        if match["code"] or match["email"]:
            add("identifier", normalised(match[0]), *match.span())
        elif match["hour"]:
            add("time", int(match["hour"]) % 12 * 60 + int(match["minute"] or 0), *match.span())
        else:
            for year, month, day in _dates(match):
                add("date", (month, day), *match.span(), year=year)
        return " " * len(match[0])

    rest = _SPECIAL.sub(take, text)
    if not place:
        rest = _LIST_MARKER.sub(lambda marker: " " * len(marker[0]), rest)
    for number in find_numbers(rest):
        start, end = number.start, number.end
        if abs(number.value) < 1e30:
            money = (
                re.search("[$€£¥₹]", rest[start:end])
                or _CURRENCY_BEFORE.search(rest[max(0, start - 4) : start])
                or _CURRENCY_AFTER.match(rest, end)
            )
            add(
                "number",
                abs(float(number.value)),
                start,
                end,
                places=number.places,
                money=bool(money),
                percent=number.percent,
                in_words=number.in_words,
            )
    return sorted(values, key=lambda value: value.start)


def walk(data: Any) -> Iterator[tuple[tuple[str, ...], tuple[str, ...], Any]]:
    """Yield the path, the labels and the content of each part of nested data, in order."""
    stack: list[tuple[tuple[str, ...], tuple[str, ...], Any]] = [((), (), data)]
    while stack:
        path, labels, part = stack.pop()
        if isinstance(part, str):
            part = structured(part)
        yield path, labels, part
        if isinstance(part, dict):
            own = tuple(
                str(item)
                for key, item in part.items()
                if (isinstance(item, str) and 0 < len(item) <= 40)
                or (isinstance(item, int) and IDENTIFIER_KEY.search(str(key)))
            )[:12]
            children = reversed(part.items())
            stack += [((*path[-3:], str(key)), own or labels, item) for key, item in children]
        elif isinstance(part, list | tuple):
            stack += [(path, labels, item) for item in reversed(part)]


def values_in(event: Event) -> list[Value]:
    """Return the values that an event holds, in order."""
    if event.kind not in ("call", "result"):
        return values_in_text(event.text, event)
    values = []
    for path, labels, part in walk(event.data):
        if isinstance(part, str):
            values += values_in_text(part, event, path=path, labels=labels)
        elif isinstance(part, int | float) and not isinstance(part, bool) and abs(part) < 1e30:
            text = str(part)
            places = len(text.partition(".")[2].rstrip("0"))
            size = abs(float(part))
            values.append(
                Value("number", size, text, event, text, 0, len(text), path, labels, places=places)
            )
        elif isinstance(part, dict):
            # Records are often keyed by their identifier or their date.
            for key in map(str, part):
                if normal_digits(key) and event.kind == "result":
                    values += values_in_text(key, event, path=path)
    return values
