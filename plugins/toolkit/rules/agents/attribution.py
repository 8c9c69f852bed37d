"""Whether a value that a tool did return is reported for the wrong record or field."""

import re
from collections.abc import Sequence

from reasonlab.plugins.toolkit.rules.agents.values import Value, normalised, stems, walk

_CLAUSE_END = re.compile(r"[,;!?]\s|\.\s|\s(?:and|but|while|whereas|with|vs|versus|or)\s")
_RELATIVE = re.compile(r"\b(?:respectively|than|compared|total|from|was|not)\b", re.IGNORECASE)


def _labels(source: Value) -> set[str]:
    """Return what tells a value's record from others: its neighbours and its call's arguments."""
    call = source.event.call
    parts = (part for _, _, part in walk(call.data if call else None))
    arguments = (str(part) for part in parts if isinstance(part, str | int))
    return {label.lower() for label in (*source.labels, *arguments) if 1 < len(label) <= 40}


def _named(labels: set[str], text: str) -> set[str]:
    present = (label for label in labels if label in text)
    return {label for label in present if re.search(rf"(?<!\w){re.escape(label)}(?!\w)", text)}


def rival_in_clause(claim: Value, equal: Sequence[Value], fresh: Sequence[Value]) -> Value | None:
    """Return the value that the claim's own clause asks for, if that is another one."""
    if not all(source.field and source.event.kind == "result" for source in equal):
        return None
    *earlier, before = _CLAUSE_END.split(claim.before.lower())
    after = _CLAUSE_END.split(claim.after.lower() + " ")[0]
    clause = f"{before} {after}"
    if _RELATIVE.search(f"{claim.before} {claim.after}") or len(equal) > 20:
        return None
    numbers = [value for value in fresh if value.kind == "number" and value.text == value.context]
    own = [_named(_labels(source), clause) for source in equal]
    paths = {source.path for source in equal}
    for rival in numbers:
        if rival.path in paths and rival.key != claim.key:
            labels = _labels(rival)
            named = _named(labels, clause)
            # In "A and B hold 3 and 4", the clause around the 3 names only B.
            is_listed = bool(earlier) and any(
                _named(_labels(source) - labels, earlier[-1]) for source in equal
            )
            is_paired = not earlier or len(re.findall(r"\d+", earlier[-1])) > len(
                re.findall(r"\d+", " ".join(named))
            )
            if all(named > other for other in own) and (is_paired or not is_listed):
                return rival
    words = stems(clause)
    if len(equal) > 1 or len(numbers) > 12 or words & stems(" ".join(equal[0].path)):
        return None
    subject = re.search(r"(\w+)(?: is| of|:)[ *]+$", before)
    adjacent = stems(" ".join([subject[1] if subject else "", *after.split()[:1]]))
    for rival in numbers:
        is_sibling = rival.event is equal[0].event and rival.path[:-1] == equal[0].path[:-1]
        if is_sibling and stems(rival.field) and stems(rival.field) <= adjacent:
            return rival
    return None


def _is_timestamp(value: Value) -> bool:
    return value.kind == "date" and bool(re.match(r" ?\d\d:", value.after))


def rivals_in_record(
    equal: Sequence[Value], named: Sequence[str], known: Sequence[Value], is_today: bool = False
) -> list[Value]:
    """Return the like fields of the record just named, if a claim is found only in other records.

    `named` holds the identifiers around the claim, the likeliest owner last. `is_today` says
    that the conversation speaks of today, so the date in the system prompt may be meant.
    """

    def belongs(source: Value, identifiers: Sequence[str]) -> bool:
        return any(normalised(label) in identifiers for label in source.labels)

    if not (named and equal):
        return []
    for source in equal:
        is_clock = source.event.kind == "system" and _is_timestamp(source) and not is_today
        if not is_clock and (
            source.event.kind != "result" or not source.labels or belongs(source, named)
        ):
            return []
    paths = {source.path for source in equal}
    # A record's date is not to be confused with the time at which another record was made.
    are_timestamps = all(map(_is_timestamp, equal))
    return [
        value
        for value in known
        if (value.path in paths or (are_timestamps and not _is_timestamp(value)))
        and value.event.kind == "result"
        and belongs(value, named[-1:])
    ]
