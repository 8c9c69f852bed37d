"""Markdown tables whose columns multiply or add up."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, groupby

from reasonlab.plugins.toolkit.graph import shown
from reasonlab.plugins.toolkit.rules.parsing import Parsed
from reasonlab.plugins.toolkit.rules.rule import Fault, Passed
from reasonlab.plugins.toolkit.text import DIGITS, close, numeral_value

_CELL = re.compile(rf"[\s*$€£\\]{{0,6}}(-?{DIGITS})[\s*$€£]{{0,4}}(?:[a-z]{{1,12}})?[\s*]{{0,4}}")
_TOTAL = re.compile(r"\W*(?:grand )?(?:total|sum)\b", re.IGNORECASE)
_COUNT = re.compile(r"qty|quantity|count|number|units|hours", re.IGNORECASE)
_RATE = re.compile(r"price|rate|each|per\b|unit cost", re.IGNORECASE)
_OPERATIONS: dict[str, Callable[[float, float], float]] = {
    "×": lambda a, b: a * b,
    "+": lambda a, b: a + b,
    "-": lambda a, b: a - b,
}
_MAX_COLUMNS, _MAX_ROWS = 10, 200
_MAX_NUMBER_LENGTH = 30

_Row = tuple[int, list[str]]


def _number(cell: str) -> float | None:
    match = _CELL.fullmatch(cell)
    return numeral_value(match[1]) if match and len(match[1]) <= _MAX_NUMBER_LENGTH else None


def _same(a: float, b: float) -> bool:
    """Return whether `b` is `a`, perhaps rounded to the nearest hundredth or integer."""
    tolerance = 0.0101 if a % 1 or b % 1 else 0
    return close(a, b, absolute=tolerance) or (a % 1 > 0 and round(a) == b)


def check_tables(parsed: Parsed) -> Iterator[Fault | Passed]:
    """Check the calculated columns and the total row of each table."""
    if "|" not in parsed.text:
        return
    # Each row of a table may be a step of its own.
    lines = [
        (at, line.strip()) for at, text in enumerate(parsed.steps) for line in text.splitlines()
    ]
    for is_table, group in groupby(
        lines, lambda line: line[1].startswith("|") and line[1].endswith("|")
    ):
        rows = [(at, line[1:-1].split("|")) for at, line in group if line.strip("|-: ")]
        if is_table and 2 < len(rows) <= _MAX_ROWS and len(header := rows[0][1]) <= _MAX_COLUMNS:
            body = [row for row in rows[1:] if len(row[1]) == len(header)]
            items = [row for row in body if not _TOTAL.match(row[1][0])]
            yield from _check_columns(header, items)
            if len(items) == len(body) - 1 > 1 and body[-1] not in items:
                yield from _check_total(header, items, body[-1])


def _check_columns(header: Sequence[str], rows: Sequence[_Row]) -> Iterator[Fault | Passed]:
    """Flag the only row that breaks a relation which three columns have in all other rows."""
    columns = {}
    for at in range(len(header)):
        values = [_number(cells[at]) for _, cells in rows]
        if None not in values:
            columns[at] = [value or 0.0 for value in values]
    candidates = []
    for first, second, result in combinations(columns, 3):
        titles = f"{header[first]} {header[second]}"
        for sign, operation in _OPERATIONS.items():
            expected = list(map(operation, columns[first], columns[second]))
            mismatches = [
                at for at, right in enumerate(expected) if not _same(right, columns[result][at])
            ]
            named = sign == "×" and _COUNT.search(titles) and _RATE.search(titles)
            if len(mismatches) <= 1 and len(rows) - len(mismatches) >= (1 if named else 3):
                candidates.append((result, mismatches, sign, first, second, expected))
    explained = {result for result, mismatches, *_ in candidates if not mismatches}
    for result, mismatches, sign, first, second, expected in candidates:
        if not mismatches:
            yield from (Passed(step) for step, _ in rows)
        elif result not in explained:
            (at,) = mismatches
            a, b, wrong = (columns[column][at] for column in (first, second, result))
            reason = f"{shown(a)} {sign} {shown(b)} is {shown(expected[at])}, not {shown(wrong)}."
            yield Fault(rows[at][0], reason, None, wrong, expected[at])


def _check_total(
    header: Sequence[str], rows: Sequence[_Row], total: _Row
) -> Iterator[Fault | Passed]:
    step, cells = total
    for at in range(1, len(header)):
        stated, values = _number(cells[at]), [_number(row[at]) for _, row in rows]
        known = [value for value in values if value is not None]
        if stated is None or len(known) < len(values) or _RATE.search(header[at]):
            continue
        # A running total ends on its last value, and an average is no larger than its values.
        if _same(sum(known), stated):
            yield Passed(step)
        elif stated > max(known):
            yield Fault(
                step,
                f"{header[at].strip()!r} adds up to {shown(sum(known))}, not {shown(stated)}.",
                None,
                stated,
                sum(known),
            )
