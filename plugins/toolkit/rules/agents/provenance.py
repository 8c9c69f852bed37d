"""Tracing each value that an agent states or passes to a tool back to its source."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import combinations, groupby, islice
from typing import Literal

import attrs

from reasonlab.plugins.toolkit.answers.typos import one_slip_apart
from reasonlab.plugins.toolkit.rules.agents.attribution import rival_in_clause, rivals_in_record
from reasonlab.plugins.toolkit.rules.agents.calculations import agrees, conversions, explain
from reasonlab.plugins.toolkit.rules.agents.dates import days_apart, explain_date, is_loose
from reasonlab.plugins.toolkit.rules.agents.events import Event, events_of
from reasonlab.plugins.toolkit.rules.agents.sources import Sources
from reasonlab.plugins.toolkit.rules.agents.values import (
    IDENTIFIER_KEY,
    Value,
    normal_digits,
    normalised,
    stems,
    values_in,
    values_in_text,
)
from reasonlab.plugins.toolkit.rules.parsing import Parsed
from reasonlab.plugins.toolkit.rules.rule import Fault, Passed, once_per_trace

# Arguments that an agent is free to choose.
_SETTINGS = stems(
    "limit page offset top max min timeout size retry retries depth precision temperature line "
    "index port lat latitude lon lng longitude year width height n k x y count duration seconds "
    "minutes hours days ms ttl interval radius results priority seed version model format encoding "
    "code command cmd query script sql pattern path file filename url idempotency nonce password "
    "thought since until before after"
)
_FORMULA = re.compile(r"[-+*/().,\d\s]+")
_CALCULATED = re.compile(r"\d[^=\n]{0,30}[-+*/×x÷][^=\n]{0,20}\d[^=\n]{0,30}[=≈][ *]*$")
_OPERATOR_BEFORE, _OPERATOR_AFTER = re.compile(r"(?: [*x]|[×÷/^]) ?$"), re.compile(r" ?[×÷/^]| \* ")
_EXAMPLE = re.compile(r"\be\.g\.|\bexample|\bsuch as|\bformat|https?://\S*$", re.IGNORECASE)
_AGGREGATE = re.compile(r"total|sum|differ|all\b|both|combined|new|extra|additional", re.I)
_LAST_DIGITS = re.compile(r"\bend(?:s|ing)\b|\blast (?:four|4|digits)", re.IGNORECASE)
_RECALLS = re.compile(r"\byour?\b", re.IGNORECASE)
_SENTENCE_END = re.compile(r"[.!?]\s")
_PERIODS = {"year": (12, 52), "annu": (12, 52), "mont": (12, 30), "week": (7, 52)}
_DURATION = re.compile(r"[ -](?:business )?(?:second|minute|hour|day|week|month|year)")
_DURATION_FIELDS = stems("time duration eta age wait delay seconds minutes hours days ms")
_MAX_CLAIMS = 200


@attrs.frozen
class _Finding:
    """The outcome for one value. It is `free` if the agent may choose it or know it."""

    status: Literal["traced", "free", "unchecked", "wrong"]
    reason: str = ""
    source: Value | None = None


_FREE, _UNCHECKED = _Finding("free"), _Finding("unchecked")


def _name(value: Value) -> str:
    return f"{value.field} = {value.text}" if value.field else value.text


def _traced(claim: Value, origin: object) -> _Finding:
    return _Finding("traced", f"{_name(claim)} comes from {origin}.")


def _unsupported(claim: Value, candidates: Sequence[Value]) -> _Finding:
    reason = f"Nothing earlier supports {_name(claim)}."
    given = [source for source in candidates if source.event.kind in ("system", "user", "result")]
    if not given:
        return _Finding("wrong", reason)
    nearest = min(given, key=lambda source: _distance(claim, source))
    return _Finding(
        "wrong", f"{reason} The nearest is {_name(nearest)}, in {nearest.event}.", nearest
    )


def _misplaced(claim: Value, rivals: Sequence[Value]) -> _Finding:
    rival = min(rivals, key=lambda source: _distance(claim, source))
    reason = f"{_name(claim)} belongs elsewhere. For this, {rival.event} has {_name(rival)}."
    return _Finding("wrong", reason, rival)


def _distance(claim: Value, source: Value) -> float:
    if claim.kind == "identifier":
        return -SequenceMatcher(None, claim.key, str(source.key)).ratio()
    if claim.kind == "date":
        return days_apart(claim, source)
    difference = float(abs(claim.key - source.key) / (claim.key + source.key or 1))
    is_named = bool(stems(source.field) & stems(f"{claim.field} {_sentence(claim)}"))
    return difference - _is_garbled(claim, source) - is_named


def _is_garbled(claim: Value, source: Value) -> bool:
    a, b = (f"{value.key:f}".rstrip("0").rstrip(".") for value in (claim, source))
    if len(b) < 2 or a == b:
        return False
    return sorted(a) == sorted(b) or (len(b) > 2 and one_slip_apart(a, b))


def _sentence(value: Value) -> str:
    return f"{_SENTENCE_END.split(value.before)[-1]} {_SENTENCE_END.split(value.after)[0]}"


def _shape(identifier: str) -> str:
    return re.sub(r"[a-z]+", "a", re.sub(r"[A-Z]", "A", re.sub(r"\d", "9", identifier)))


@attrs.define
class _Tracer:
    """Traces the values of one reply or call. A reply may be several steps."""

    sources: Sources
    claims: list[Value]
    uses_tools: bool
    named: list[str] = attrs.field(factory=list)
    supported: set[Value] = attrs.field(factory=set)

    def trace(self, index: int) -> _Finding:
        claim = self.claims[index]
        is_call = claim.event.kind == "call"
        is_whole = claim.text.strip("#$") == claim.context.strip("#$ ")
        is_prose = not (is_whole or claim.kind != "number" or _FORMULA.fullmatch(claim.context))
        if claim.in_words or (is_call and is_prose and not claim.money):
            return _FREE
        if claim.kind == "number":
            finding = self._number(claim, index)
        elif claim.kind == "identifier":
            finding = self._identifier(claim)
        else:
            finding = self._date(claim) if claim.kind == "date" else self._time(claim)
        if finding.status in ("traced", "free"):
            return finding
        is_setting = stems(claim.field) & _SETTINGS and not IDENTIFIER_KEY.search(claim.field)
        if is_setting or _EXAMPLE.search(claim.before[-60:]):
            return _FREE
        if claim.event.kind == "thinking" or not (self.uses_tools or _misquotes(claim, finding)):
            return _UNCHECKED
        return finding

    def _identifier(self, claim: Value) -> _Finding:
        self.named.append(claim.key)
        if origin := self.sources.tokens.get(claim.key):
            return _traced(claim, origin)
        known = self.sources.recent("identifier")
        digits = normal_digits(claim.text)
        if len(digits) > 2 and digits in self.sources.tokens:
            # "ORD-4410" may be how a tool spells order 4410, but a card's last digits are no id.
            is_partial = _LAST_DIGITS.search(" ".join(self.sources.asked))
            is_owned = any(normal_digits(source.text) == digits for source in known)
            if not (is_owned or (is_partial and claim.field)):
                return _UNCHECKED
        if claim.key in normalised(" ".join(self.sources.asked)):
            return _traced(claim, "the user's message")
        is_familiar = any(
            one_slip_apart(claim.key, source.key)
            or (digits and _shape(claim.text) == _shape(source.text))
            for source in known
        )
        is_code = len(digits) >= 5 or "@" in claim.text
        if claim.is_identifier or is_code or (is_familiar and len(claim.key) > 3):
            return _unsupported(claim, known)
        return _FREE

    def _date(self, claim: Value) -> _Finding:
        readings = [claim]
        if claim.text[0].isdigit():
            readings = [v for v in self.claims if (v.event, v.start) == (claim.event, claim.start)]
            readings = [v for v in readings if v.context is claim.context and v.path == claim.path]
        for reading in readings:
            if equal := self.sources.equal(reading):
                break
        known = self.sources.recent("date")
        asked = " ".join(self.sources.asked)
        is_today = re.search(r"today|tonight|\bnow\b|current", f"{asked} {_sentence(claim)}", re.I)
        rivals = rivals_in_record(equal, self._records(claim), known, bool(is_today))
        if equal and not rivals:
            return _traced(claim, equal[0].event)
        anchors = [source for source in known if source.event.kind != "result"][:4] + known[:4]
        if not equal and any(source.key == claim.key and source.year for source in known):
            return _unsupported(claim, known)
        results = {value.event.text for value in self.sources.fresh if len(value.event.text) < 500}
        said = " ".join([asked, _sentence(claim), *results])
        if any("+1" in value.text for value in self.sources.fresh) and "rriv" in claim.before:
            # Timetables mark an arrival on the next day with "+1".
            said += " next day"
        if origin := explain_date(claim, anchors, said):
            return _traced(claim, origin)
        if rivals:
            return _misplaced(claim, rivals)
        is_dictated = any(v.event.kind == "user" and v.text in asked for v in known)
        is_quoted = not claim.field and any(value.kind == "date" for value in self.sources.fresh)
        if not known or (is_loose(asked) and not (is_quoted or is_dictated)):
            return _UNCHECKED
        return _unsupported(claim, known)

    def _time(self, claim: Value) -> _Finding:
        if equal := self.sources.equal(claim):
            return _traced(claim, equal[0].event)
        # Among several times, or with a duration or a time zone, a new one may be calculated.
        fresh = self.sources.fresh
        times = [value for value in fresh if value.kind == "time"]
        stated = [value for value in self.claims if value.kind == "time"]
        has_zone = re.match(r" ?\(?(?:[A-Z]{1,3}T\b|UTC|\w+ time)", claim.after)
        if len(times) == len(stated) == 1 and not (claim.field or has_zone):
            moved = abs(claim.key - times[0].key)
            amounts = {value.key for value in self.sources.recent("number")}
            if not amounts & {moved, moved / 60, 720 - moved, 12 - moved / 60}:
                return _unsupported(claim, times)
        return _UNCHECKED

    def _number(self, claim: Value, index: int) -> _Finding:
        sources = self.sources
        fresh = [value for value in sources.fresh if value.kind == "number"]
        equal = [s for s in sources.equal(claim)[:20] if not sources.is_coincidence(claim, s)]
        if not claim.key or (claim.is_small and not self._is_checkable(claim, fresh)):
            return _FREE
        if _CALCULATED.search(claim.before):
            # The rule `arithmetic` checks a calculation that is written out.
            self.supported.add(claim)
            return _FREE
        rivals: list[Value] = []
        if equal and claim.event.kind == "reply":
            if rival := rival_in_clause(claim, equal, fresh):
                return _misplaced(claim, [rival])
            rivals = rivals_in_record(equal, self._records(claim), fresh)
        if equal and not rivals:
            return _traced(claim, equal[0].event)
        known = sources.recent("number")
        is_unread = not (claim.money or sources.equal(claim)) and (
            claim.is_identifier or not claim.field or claim.key >= 1000
        )
        if is_unread and claim.key >= 100 and (origin := sources.tokens.get(claim.text)):
            return _traced(claim, origin)
        if claim.is_identifier and claim.key >= 100 and not claim.places:
            return _unsupported(claim, known)
        if not rivals:
            for source in known:
                if agrees(claim, source.key) and not sources.is_coincidence(claim, source):
                    return _traced(claim, f"{source.text} in {source.event}")
            for source in known[:12]:
                if any(agrees(claim, value) for value in conversions(claim, source)):
                    return _traced(claim, f"{source.text} in {source.event}, in another unit")
        if calculation := self._calculation(index, fresh, bool(rivals)):
            self.supported.add(claim)
            return _traced(claim, calculation)
        if rivals:
            return _misplaced(claim, rivals)
        if claim.field:
            # Some payment tools take cents without saying so, and a setting has no source.
            in_cents = any(s.money and abs(s.key * 100 - claim.key) < 1e-6 for s in known)
            is_setting = not claim.is_amount and all(source.in_words for source in known)
            return _UNCHECKED if in_cents or is_setting else _unsupported(claim, known)
        if claim.money or not self.uses_tools:
            return _unsupported(claim, known)
        return _unsupported(claim, fresh) if self._reports(claim, fresh) else _UNCHECKED

    def _calculation(self, index: int, fresh: Sequence[Value], has_rivals: bool) -> str | None:
        claim = self.claims[index]
        operands = self.sources.operands(self._nearby(index))
        totals = self.sources.totals_of(self.named[-4:])
        if any(abs(total - claim.key) < 1e-6 for total in totals):
            return "a total over the records that it names"
        if re.match(r"[ -](?:day|night)", claim.after) or stems(claim.field) & {"day", "night"}:
            for a, b in combinations(self.sources.recent("date")[:4], 2):
                if days_apart(a, b) == claim.key:
                    return f"the days between {b.text} and {a.text}"
        if claim.money:
            periods = [n for word in stems(_sentence(claim)) for n in _PERIODS.get(word[:4], ())]
            operands = attrs.evolve(operands, counts=[*operands.counts, *periods])
        if has_rivals:
            # A record's value is trivially the total less the others.
            operands = attrs.evolve(operands, totals=())
        # A line such as "Economy price: $120" quotes a field of a long result.
        label, colon, _ = claim.before.rpartition(":")
        is_entry = colon and len(fresh) > 6 and stems(label) and not _AGGREGATE.search(label)
        if is_entry and any(stems(label) <= stems(" ".join(value.path)) for value in fresh):
            operands = attrs.evolve(operands, amounts=(), fees=(), totals=())
        # An agent that hands a formula to a tool leaves the arithmetic to the tool.
        is_operand = claim.event.kind == "call" and claim.text != claim.context
        if is_operand:
            operands = attrs.evolve(
                operands, amounts=operands.amounts[:3], counts=operands.counts[:1]
            )
        return explain(claim, operands, is_brief=is_operand)

    def _records(self, claim: Value) -> list[str]:
        """Return the identifiers of the records that a claim may be about, the likeliest last."""
        if claim.event.kind == "call":
            labels = [label for label in claim.labels if label != claim.context]
            return [normalised(label) for label in labels if normal_digits(label)]
        if claim.after.rstrip("* ").endswith(":"):
            # A heading is about the records that follow it.
            return []
        later = values_in_text(claim.after, claim.event)
        return self.named[-3:] + [value.key for value in later if value.kind == "identifier"][:1]

    def _nearby(self, index: int) -> list[Value]:
        """Return the known numbers beside a claim, since a total may come before its parts."""
        claim = self.claims[index]
        later = [value for value in self.claims[index + 1 : index + 12] if value.kind == "number"]
        known = [value for value in later if value.is_small or self.sources.equal(value)]
        same_line = [value for value in known if value.text in claim.after]
        is_first = not any(value.money for value in self.claims[:index])
        return known[:4] if is_first or claim.field else same_line

    def _is_checkable(self, claim: Value, fresh: Sequence[Value]) -> bool:
        """Return whether a small number is a quantity ordered, or a short result's field."""
        if claim.field:
            return claim.is_tally and claim.key > 1
        if len(fresh) > 6 or self.sources.is_length(claim.key) or claim.key < 2:
            return False
        unit = stems(" ".join(claim.after.split()[:1]))
        stated = {value.key for value in self.claims if value is not claim}
        is_alone = len(fresh) == 1 and fresh[0].key not in stated
        return any(unit & stems(value.field) for value in fresh) or (
            is_alone and fresh[0].is_small and len(self.claims) <= 2
        )

    def _reports(self, claim: Value, fresh: Sequence[Value]) -> bool:
        """Return whether a plain number stands in for one that a tool has just returned."""
        stated = {value.key for value in self.claims}
        omitted = [value for value in fresh if value.key not in stated and not value.is_identifier]
        if any(_is_garbled(claim, source) for source in omitted if len(fresh) < 40):
            return True
        is_year = re.fullmatch(r"(?:19|20)\d\d", claim.text)
        is_operand = _OPERATOR_BEFORE.search(claim.before) or _OPERATOR_AFTER.match(claim.after)
        if not omitted or is_year or is_operand or "=" in claim.after:
            return False
        adjacent = stems(" ".join([*claim.before.split()[-3:], *claim.after.split()[:2]]))
        if any(adjacent & stems(source.field) for source in omitted):
            return True
        fields = stems(" ".join(f"{value.field} {value.after[:10]}" for value in omitted))
        if _DURATION.match(claim.after) and not fields & _DURATION_FIELDS:
            return False
        # A short result answers the question, so the first figures of the reply should be its own.
        numbers = (value for value in self.claims if value.kind == "number" and not value.is_small)
        first = next(numbers, claim)
        is_opening = first.event is claim.event and not _SENTENCE_END.search(
            claim.context, first.end, claim.start
        )
        return is_opening and len(fresh) <= 6


def _misquotes(claim: Value, finding: _Finding) -> bool:
    """Return whether a chat without tools gives a user's own fact back with a slip in it."""
    source = finding.source
    if not source or source.event.kind != "user" or not _RECALLS.search(_sentence(claim)):
        return False
    subject = stems(" ".join(claim.before.split()[-3:]))
    same_subject = subject and subject <= stems(_sentence(source)) | {"said", "mentio"}
    a, b = (normalised(value.text) for value in (claim, source))
    is_slip = len(b) > 2 and (sorted(a) == sorted(b) or one_slip_apart(a, b))
    return bool(same_subject and is_slip and source.text not in claim.context)


def _report(event: Event, findings: list[tuple[Value, _Finding]]) -> Fault | Passed | None:
    if event.step is None:
        return None
    for claim, finding in findings:
        if finding.status == "wrong":
            source = finding.source
            is_number = claim.kind == "number"
            return Fault(
                event.step,
                finding.reason,
                wrong=claim.key if is_number else None,
                right=source.key if source and is_number else None,
                offset=claim.end,
                source=source.event.step if source else None,
                # A call has taken effect, whatever the agent says afterwards.
                corrected=False if event.kind == "call" else None,
            )
    reasons = [finding.reason for _, finding in findings if finding.status == "traced"]
    if reasons and all(finding.status != "unchecked" for _, finding in findings):
        return Passed(event.step, " ".join(dict.fromkeys(reasons)))
    return None


def _trace_turn(
    events: list[Event], sources: Sources, uses_tools: bool
) -> Iterator[tuple[Event, Fault | Passed]]:
    values = [values_in(event) for event in events]
    claims = [claim for found in values for claim in found[:_MAX_CLAIMS]]
    start = 0
    named: list[str] = []
    for event, found in zip(events, values, strict=True):
        # A window of the turn is enough context, and keeps the time linear.
        first = max(0, start - _MAX_CLAIMS)
        tracer = _Tracer(sources, claims[first : start + _MAX_CLAIMS], uses_tools, named[-4:])
        findings = []
        for index, claim in enumerate(islice(found, _MAX_CLAIMS), start - first):
            finding = tracer.trace(index)
            findings.append((claim, finding))
            # A date that was searched for applies to whatever the search returns.
            is_searched = event.kind == "call" and len(claim.path) == 1
            is_new_date = claim.kind == "date" and (is_searched or not sources.equal(claim))
            if claim in tracer.supported or (is_new_date and finding.status == "traced"):
                sources.remember(claim)
            # "2 passengers" may multiply an amount, unlike the entry "Seats left: 2".
            is_count = claim.is_small and claim.after.strip(" *.") and ":" not in claim.before[-4:]
            if finding.status == "traced" or claim in tracer.supported or is_count:
                sources.use(claim)
        start += len(findings)
        named = tracer.named
        report = _report(event, findings)
        if isinstance(report, Fault) or (report and len(found) <= _MAX_CLAIMS):
            yield event, report
    if events[0].kind == "reply":
        sources.note_reply()


@once_per_trace
def _trace_all(parsed: Parsed) -> list[tuple[Event, Fault | Passed]]:
    sources = Sources()
    reports: list[tuple[Event, Fault | Passed]] = []
    for kind, group in groupby(events_of(parsed), key=lambda event: event.kind):
        if kind in ("reply", "thinking"):
            reports += _trace_turn(list(group), sources, parsed.uses_tools)
            continue
        for event in group:
            if kind == "call":
                reports += _trace_turn([event], sources, parsed.uses_tools)
            else:
                sources.add(event, values_in(event))
    return reports


def check_arguments(parsed: Parsed) -> Iterator[Fault | Passed]:
    """Check that each amount, date and identifier in a call comes from the conversation."""
    return (report for event, report in _trace_all(parsed) if event.kind == "call")


def check_statements(parsed: Parsed) -> Iterator[Fault | Passed]:
    """Check that each amount, date and identifier in a reply comes from the conversation."""
    for event, report in _trace_all(parsed):
        # Without tools, a step is mostly reasoning, which a repeated value does not vouch for.
        if event.kind != "call" and (parsed.uses_tools or isinstance(report, Fault)):
            yield report
