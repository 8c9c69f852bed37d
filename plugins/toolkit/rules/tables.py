"""Markdown tables whose columns multiply or add up."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, groupby

from reasonlab.plugins.toolkit.graph import shown
from reasonlab.plugins.toolkit.rules.parsing import Parsed
from reasonlab.plugins.toolkit.rules.rule import Fault, Passed

_CELL = re.compile(
    r"[\s*$€£\\]{0,6}(-?\d[\d,]{0,20}(?:\.\d{1,9})?)[\s*$€£]{0,4}(?:[a-z]{1,12})?[\s*]{0,4}"
)
_TOTAL = re.compile(r"\W*(?:grand )?(?:total|sum)\b", re.IGNORECASE)
_COUNT = re.compile(r"qty|quantity|count|number|units|hours", re.IGNORECASE)
_RATE = re.compile(r"price|rate|each|per\b|unit cost", re.IGNORECASE)
_OPERATIONS: dict[str, Callable[[float, float], float]] = {
    "×": lambda a, b: a * b,
    "+": lambda a, b: a + b,
    "-": lambda a, b: a - b,
}
_WIDEST, _LONGEST = 10, 200

_Row = tuple[int, list[str]]


def _number(cell: str) -> float | None:
    found = _CELL.fullmatch(cell)
    return float(found[1].replace(",", "")) if found else None


def _same(a: float, b: float) -> bool:
    return math.isclose(a, b, abs_tol=0.0101 if a % 1 or b % 1 else 0) or (
        a % 1 > 0 and round(a) == b
    )


def check_tables(parsed: Parsed) -> Iterator[Fault | Passed]:
    if "|" not in parsed.text:
        return
    # A table may be cut into a step for each row.
    lines = [
        (at, line.strip()) for at, text in enumerate(parsed.steps) for line in text.splitlines()
    ]
    for is_table, group in groupby(
        lines, lambda line: line[1].startswith("|") and line[1].endswith("|")
    ):
        rows = [(at, line[1:-1].split("|")) for at, line in group if line.strip("|-: ")]
        if is_table and 2 < len(rows) <= _LONGEST and len(header := rows[0][1]) <= _WIDEST:
            body = [row for row in rows[1:] if len(row[1]) == len(header)]
            items = [row for row in body if not _TOTAL.match(row[1][0])]
            yield from _check_columns(header, items)
            if len(items) == len(body) - 1 > 1 and body[-1] not in items:
                yield from _check_total(header, items, body[-1])


def _check_columns(header: Sequence[str], rows: Sequence[_Row]) -> Iterator[Fault | Passed]:
    """A column that two others give in all rows but one should do so in that row too."""
    columns = {}
    for at in range(len(header)):
        values = [_number(cells[at]) for _, cells in rows]
        if None not in values:
            columns[at] = [value or 0.0 for value in values]
    candidates = []
    for first, second, result in combinations(columns, 3):
        titles = f"{header[first]} {header[second]}"
        for sign, operation in _OPERATIONS.items():
            rights = list(map(operation, columns[first], columns[second]))
            odd = [at for at, right in enumerate(rights) if not _same(right, columns[result][at])]
            named = sign == "×" and _COUNT.search(titles) and _RATE.search(titles)
            if len(odd) <= 1 and len(rows) - len(odd) >= (1 if named else 3):
                candidates.append((result, odd, sign, first, second, rights))
    explained = {result for result, odd, *_ in candidates if not odd}
    for result, odd, sign, first, second, rights in candidates:
        if not odd:
            yield from (Passed(step) for step, _ in rows)
        elif result not in explained:
            (at,) = odd
            a, b, wrong = (columns[column][at] for column in (first, second, result))
            reason = f"{shown(a)} {sign} {shown(b)} is {shown(rights[at])}, not {shown(wrong)}."
            yield Fault(rows[at][0], reason, None, wrong, rights[at])


def _check_total(
    header: Sequence[str], rows: Sequence[_Row], total: _Row
) -> Iterator[Fault | Passed]:
    step, cells = total
    for at in range(1, len(header)):
        stated, values = _number(cells[at]), [_number(row[at]) for _, row in rows]
        known = [value for value in values if value is not None]
        if stated is None or len(known) < len(values) or _RATE.search(header[at]):
            continue
        # A running total ends on its last value, and a column of rates on something between them.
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
