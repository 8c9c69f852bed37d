"""What a conversation has established so far, indexed for look-up."""

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from reasonlab.plugins.toolkit.rules.agents.calculations import Operands, column_totals
from reasonlab.plugins.toolkit.rules.agents.events import Event
from reasonlab.plugins.toolkit.rules.agents.values import (
    Value,
    normalised,
    stems,
    walk,
)
from reasonlab.plugins.toolkit.text import UNITS

# These limits keep the time for each claim constant, and chance matches rare.
_MAX_RECENT = 300
_MAX_AMOUNTS = 6
_MAX_COUNTS = 3
_SMALL_RESULT = 6
_CODE = re.compile(r"[\w-]*[A-Za-z_]-?\d+[A-Z\d]*$")
_TOKEN = re.compile(r"[\w.@+-]+")


def _latest(numbers: Iterable[float], count: int) -> list[float]:
    return list(islice(dict.fromkeys(filter(None, numbers)), count))


def _identifiers(value: Value) -> list[str]:
    """Return the identifiers of the record that holds a value."""
    return [normalised(label) for label in value.labels if _CODE.match(label)]


class Sources:
    """The values given by the user, the system prompt and results, and those traced to them."""

    def __init__(self) -> None:
        self._by_key: dict[Any, deque[Value]] = defaultdict(lambda: deque(maxlen=_MAX_RECENT))
        self._by_kind: dict[str, deque[Value]] = defaultdict(lambda: deque(maxlen=_MAX_RECENT))
        self._used: deque[Value] = deque(maxlen=40)
        self._standing: list[Value] = []
        self._totals: deque[float] = deque(maxlen=8)
        self._lengths: deque[float] = deque(maxlen=4)
        self._records: dict[str, dict[tuple[str, ...], float]] = defaultdict(dict)
        self._record_totals: dict[str, list[float]] = {}
        self._single_records: set[Event] = set()
        self._named: set[str] = set()
        self.tokens: dict[str, Event] = {}
        """Where each word or run of digits was given, whether or not it looks like a value."""
        self.fresh: deque[Value] = deque(maxlen=_MAX_RECENT)
        """The values in the results since the agent last replied."""
        self.asked: list[str] = []
        """The user's first message, which sets the task, and the latest three."""
        self._replied = False

    def add(self, event: Event, values: list[Value]) -> None:
        """Record a message from the user or the system, or a result."""
        for token in _TOKEN.findall(event.text):
            for part in (token, *re.findall(r"\d{3,}", token)):
                self.tokens[normalised(part)] = event
        for value in values:
            self.remember(value)
        numbers = [value for value in values if value.kind == "number"]
        if event.kind == "system":
            self._standing = [value for value in numbers if value.money or value.percent]
        elif event.kind == "user":
            self.asked.append(event.text[-2000:])
            del self.asked[1:-3]
            self._used += (value for value in numbers if not value.is_identifier)
            self._named |= {value.key for value in values if value.kind == "identifier"}
        else:
            self._add_result(event, values, numbers)

    def _add_result(self, event: Event, values: list[Value], numbers: list[Value]) -> None:
        if self._replied:
            self.fresh.clear()
            self._replied = False
        self.fresh += values
        amounts = [value for value in numbers if not value.is_identifier]
        if len(amounts) > _SMALL_RESULT:
            # Of a long result, only the records that the user has named are likely operands.
            asked = set(_TOKEN.findall(" ".join(self.asked).lower().replace(". ", " ").strip(".")))
            named = [v for v in amounts if asked & {label.lower() for label in v.labels}]
            amounts = named if len(named) <= _SMALL_RESULT else []
        self._used += amounts
        is_record = isinstance(event.data, dict)
        own = column_totals(values)
        for value in values:
            if value.kind == "identifier" and len(value.path) == 1 and is_record:
                self._single_records.add(event)
                self._record_totals[value.key] = [*own, *self._record_totals.get(value.key, ())][:6]
            elif value.kind == "number" and value.text == value.context and not value.is_tally:
                for identifier in _identifiers(value):
                    self._records[identifier][value.path] = value.key
        self._totals += _latest([*own, *column_totals(self.fresh)], 8)[::-1]
        lists = (part for _, _, part in walk(event.data) if isinstance(part, list))
        self._lengths += _latest((len(part) for part in lists if 1 < len(part) <= 50), 2)

    def remember(self, value: Value) -> None:
        self._by_key[value.kind, value.key].append(value)
        self._by_kind[value.kind].append(value)

    def use(self, value: Value) -> None:
        """Record that the agent has used a value, which makes it or its record relevant."""
        if value.kind == "identifier":
            self._named.add(value.key)
        elif value.kind == "number" and not value.is_identifier:
            equal = self.equal(value)
            is_tally = bool(equal) and equal[0].is_tally and len(self.fresh) > _SMALL_RESULT
            if value.is_amount or value.is_small or not is_tally:
                self._used.append(value)

    def is_coincidence(self, claim: Value, source: Value) -> bool:
        """Return whether a number equals a claim, but cannot be what the claim refers to."""
        if source.is_tally and claim.is_amount:
            return True
        if claim.money and not source.money and not source.field:
            is_count = source.is_small and source.event.kind == "system"
            return is_count or "".join(source.after.split()[:1]).strip(".,") in UNITS
        identifiers = _identifiers(source)
        if not identifiers or source.field == claim.field or self._named.intersection(identifiers):
            return False
        if claim.event.kind != "call" and any(value is source for value in self.fresh):
            return False
        if source.event in self._single_records:
            return False
        # The conversation has chosen other records of this list, and passed over this one.
        return any(
            value.event is source.event and self._named.intersection(_identifiers(value))
            for value in self._by_kind["number"]
        )

    def totals_of(self, named: Sequence[str]) -> list[float]:
        """Return the totals within the records just named, and of each field across them."""
        totals = [total for name in named for total in self._record_totals.get(name, ())]
        records = [self._records[name] for name in dict.fromkeys(reversed(named))]
        for count in range(2, len(records) + 1):
            shared = (path for path in records[0] if all(path in r for r in records[:count]))
            totals += [sum(record[path] for record in records[:count]) for path in shared]
        return totals

    def note_reply(self) -> None:
        self._replied = True

    def equal(self, claim: Value) -> list[Value]:
        """Return the known values that equal a claim, the most recent first."""
        return [
            source
            for source in reversed(self._by_key.get((claim.kind, claim.key), ()))
            if not (claim.year and source.year and claim.year != source.year)
        ]

    def recent(self, kind: str) -> list[Value]:
        return list(reversed(self._by_kind[kind]))

    def is_length(self, number: float) -> bool:
        return number in self._lengths

    def operands(self, nearby: Iterable[Value]) -> Operands:
        """Return what a calculation may use: the `nearby` numbers first, and then recent ones."""
        used = [*nearby, *reversed(self._used)]
        plain = [value for value in used if not value.percent]
        counts = (value.key for value in plain if value.is_small and value.key > 1)
        rates = [value.key for value in (*used, *self._standing) if value.percent]
        rates += [
            value.key * 100 if value.key < 1 else value.key
            for value in plain
            if 0 < value.key < 1 or stems(value.field) & {"percen", "pct", "rat", "discou"}
        ]
        return Operands(
            amounts=_latest((value.key for value in plain if not value.is_small), _MAX_AMOUNTS),
            counts=_latest([*_latest(counts, 2), *reversed(self._lengths)], _MAX_COUNTS),
            rates=_latest(rates, 3),
            fees=_latest((value.key for value in self._standing if value.money), 4),
            totals=list(reversed(self._totals)),
        )
