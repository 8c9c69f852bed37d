"""Reading the tables in a workbook as its sheets show them. Whatever is left out is named."""

import logging
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import product, takewhile
from pathlib import Path
from typing import IO

import attrs

from reasonlab.core import InputError
from reasonlab.plugins.toolkit.data.cell_formats import show
from reasonlab.plugins.toolkit.data.records import Row, field_name
from reasonlab.plugins.toolkit.data.sheets import Sheet, load_sheets
from reasonlab.plugins.toolkit.data.tables import (
    MAX_HEADER_LINES,
    continues_header,
    count_names,
    find_header,
    no_header_error,
    records,
)

log = logging.getLogger("reasonlab")

_MAX_ROWS_NAMED = 5
_MAX_UNMARKED_NOTES = 3
_SUMMARY_LABEL = re.compile(
    r"(?:(?:grand|overall|sub)[ -]?)?(?:totals?|sum|average|avg|mean|count|accuracy|pass rate)"
    r"(?: (?:correct|score|questions|rows))?(?:\s*[:=]\s*[\d.,/% ]*)?",
    re.IGNORECASE,
)
_NOTE = re.compile(
    r"[*†©]|(?:notes?|n\.?b\.?|sources?|legend|key)\s*(?::|$)|confidential|end of\b"
    r"|(?:exported|generated|prepared|printed|created|reviewed|(?:last )?updated)\b",
    re.IGNORECASE,
)
_FIGURE = re.compile(
    r"=.*|[-$€£]*\d[\d.,/:% ]*(?:of \d+)? ?\w*|" + _SUMMARY_LABEL.pattern, re.IGNORECASE
)
_ASKS = re.compile(
    r"[?？]|\d *[+*×÷^] *\d|^(?:what|which|who|how|why|find|solve|compute|calculate|evaluate"
    r"|simplify|convert|name|list|give|write|explain)\b",
    re.IGNORECASE,
)
_NOTES_SHEET = re.compile(
    r"legend|key|notes?|readme|about|instructions?|help|glossary|(?:data)?dictionary|changelog"
)
_AGGREGATE = re.compile(r"(?:SUM|AVERAGE|COUNT|SUBTOTAL)\w*\(.*?([A-Z]+)\$?\d+:[.$]*\1\$?(\d+)")


@attrs.define
class _Table:
    """A sheet's text by row and column, with each merged cell's text in all that it covers."""

    sheet: Sheet
    where: str
    lines: dict[int, list[str]] = attrs.field(factory=dict)
    origins: dict[tuple[int, int], tuple[int, int]] = attrs.field(factory=dict)
    """For each cell that a merge covers, the cell that holds its value."""
    caveats: dict[tuple[int, int], str] = attrs.field(factory=dict)
    header: list[str] = attrs.field(factory=list)
    header_row: int = 0

    @property
    def names(self) -> set[str]:
        return {field_name(name) for name in self.header if name}

    def own(self, row: int) -> dict[int, str]:
        """Return a row's texts by column, without those that a merge repeats."""
        return {
            column: text
            for column, text in enumerate(self.lines.get(row, ()))
            if text.strip() and (row, column) not in self.origins
        }

    def unmerged(self, row: int) -> list[str]:
        """Return a row's texts. A cell that is merged across columns is only in its first."""
        return [
            text.strip() if self.origins.get((row, column), (row, column))[1] == column else ""
            for column, text in enumerate(self.lines.get(row, ()))
        ]


def workbook_rows(raw: IO[bytes], path: Path, columns: Collection[str]) -> Iterator[Row]:
    """Yield the rows of each sheet that has a table. With several sheets, add a `sheet` field."""
    sheets = load_sheets(raw.read(), path)
    candidates = [_read_table(sheet, path, columns) for sheet in sheets]
    tables = _tables_of_records([table for table in candidates if table.header], columns)
    if not tables:
        first_lines = (table.lines[min(table.lines)] for table in candidates if table.lines)
        raise no_header_error(path, columns, " ".join(map(" ".join, first_lines)))
    for table in candidates:
        if not table.sheet.visible:
            log.warning("%s is left out, since it is hidden.", table.where)
        elif table.lines and table not in tables:
            log.warning("%s is left out, since it is not a table of questions.", table.where)
    for table in tables:
        rows = _record_rows(table, columns)
        _check_cells(table, rows)
        lines = [(table.header_row, table.header), *((row, table.lines[row]) for row in rows)]
        for row in records((f"{table.where}, row {index + 1}", cells) for index, cells in lines):
            fields = {"sheet": table.sheet.name} if len(tables) > 1 else {}
            yield Row(fields | row.fields, row.where)


def _read_table(sheet: Sheet, path: Path, columns: Collection[str]) -> _Table:
    table = _Table(sheet, f"{path}, sheet {sheet.name!r}")
    width = 1 + max((column for _, column in sheet.cells), default=0)
    for (row, column), cell in sorted(sheet.cells.items()):
        text, caveat = show(cell.formula if cell.value is None else cell.value, cell.number_format)
        if text:
            table.lines.setdefault(row, [""] * width)[column] = text
        if caveat:
            table.caveats[row, column] = caveat
    last_row = max(table.lines, default=0)
    for (top, left), (bottom, right) in sheet.merges.items():
        if top not in table.lines or left >= width:
            continue
        rows, span = range(top, min(bottom, last_row) + 1), range(left, min(right + 1, width))
        for row, column in product(rows, span):
            if (row, column) != (top, left):
                table.lines.setdefault(row, [""] * width)[column] = table.lines[top][left]
                table.origins[row, column] = (top, left)
    _read_header(table, columns)
    return table


def _read_header(table: _Table, columns: Collection[str]) -> None:
    """Set the table's header, if it has one. A header of two rows is joined into one."""
    row = find_header([table.unmerged(row) for row in range(MAX_HEADER_LINES)], columns)
    if row is None:
        return
    header, below = table.unmerged(row), table.unmerged(row + 1)
    is_merged_down = any(
        table.origins.get((row + 1, column)) == (row, column) for column in table.own(row)
    )
    if is_merged_down or continues_header(header, below, columns):
        row += 1
    above = table.lines.get(row - 1, [""] * len(header))
    is_title = len(table.own(row - 1)) < 2 and len(set(above) - {""}) < 2
    lower = table.unmerged(row)
    table.header_row = row
    for column, name in enumerate(lower):
        if not name and not is_title:
            name = table.own(row - 1).get(column, "").strip()
        elif name and lower.count(name) > 1:
            name = f"{above[column]} {name}".strip()
        table.header.append(name)


def _tables_of_records(tables: list[_Table], columns: Collection[str]) -> list[_Table]:
    """Return the tables that hold records, without legends and summaries of the others."""

    def is_legend(table: _Table) -> bool:
        # A legend lists the columns of another sheet, one to a row.
        return bool(_NOTES_SHEET.fullmatch(field_name(table.sheet.name))) or any(
            count_names(cells[:100], other.names) > 1
            for cells in zip(*table.lines.values(), strict=True)
            for other in tables
            if other is not table
        )

    if not tables:
        return []
    main = max(tables, key=lambda table: (not is_legend(table), count_names(table.header, columns)))
    return [
        table
        for table in tables
        if table.names <= main.names
        or (
            not is_legend(table)
            and (
                len(table.names & main.names) > 1
                or count_names(table.header, columns) == count_names(main.header, columns)
            )
        )
    ]


def _record_rows(table: _Table, columns: Collection[str]) -> list[int]:
    """Return the rows that hold records, and name the others in a warning."""
    rows = [row for row in sorted(table.lines) if row > table.header_row and table.own(row)]
    named = {column for column, name in enumerate(table.header) if name}
    essential = {column for column in named if count_names([table.header[column]], columns)}

    def filled(row: int) -> set[int]:
        return {column for column in named if table.unmerged(row)[column]}

    def asks(row: int) -> bool:
        return any(_ASKS.search(table.lines[row][column]) for column in essential)

    def is_aside(row: int) -> bool:
        """Return whether a row is a heading, a total or a note, wherever it stands."""
        own = table.own(row)
        first = min(own)
        if not named & own.keys():
            return True
        if _SUMMARY_LABEL.fullmatch(own[first].strip()):
            return all(_FIGURE.fullmatch(own[column].strip()) for column in own.keys() - {first})
        if row == table.header_row + 1 and all(
            re.fullmatch(r"\([a-z ,/'-]{3,}\)", text) for text in own.values()
        ):
            return True
        spans = any(table.origins.get((row, column)) == (row, first) for column in named)
        return spans and len(filled(row)) == 1 and not asks(row)

    kept = [row for row in rows if not is_aside(row)]
    # The table proper ends at its first gap, and shows which columns a record always fills.
    body = list(takewhile(lambda row: row == kept[0] or row - 1 in table.lines, kept))
    usual = set.intersection(named, *map(filled, body[:-1][:100] or body))

    last_gap = max((row for row in kept if row - 1 not in table.lines), default=0)
    has_short_tail = sum(row >= last_gap for row in kept) <= _MAX_UNMARKED_NOTES

    def is_footer(row: int) -> bool:
        if asks(row):
            return False
        is_partial = not usual <= filled(row)
        if is_partial and _sums_rows_above(table, row):
            return True
        own = table.own(row)
        is_note = bool(_NOTE.match(own[min(own)].strip()))
        if row <= body[-1]:
            return is_note and is_partial
        if is_note:
            return is_partial or len(own) == 1
        # Many such rows are more likely to be questions that have no gold yet.
        return is_partial and len(essential & filled(row)) < 2 and has_short_tail

    while len(kept) > 1 and is_footer(kept[-1]):
        kept.pop()
    # A legend under the table runs from its title to the end of the sheet.
    for row in kept[len(body) :]:
        titles = [text.strip(": ").lower() for text in table.own(row).values()]
        is_title = len(titles) == 1 and _NOTES_SHEET.fullmatch(titles[0])
        if is_title and not any(asks(later) for later in kept if later > row):
            kept = kept[: kept.index(row)]
            break
    if left_out := set(rows) - set(kept):
        log.warning(
            "%s: left out as headings, totals or notes: %s.", table.where, _listed(table, left_out)
        )
    if hidden := table.sheet.hidden_rows.intersection(kept):
        log.warning(
            "%s: hidden rows are read too: %s. Delete any that should not count.",
            table.where,
            _listed(table, hidden),
        )
    return kept


def _sums_rows_above(table: _Table, row: int) -> bool:
    matches = (
        _AGGREGATE.search(table.sheet.cells[row, column].formula) for column in table.own(row)
    )
    return any(match and int(match[2]) <= row for match in matches)


def _listed(table: _Table, rows: Iterable[int]) -> str:
    ordered = sorted(rows)
    texts = [
        f"row {row + 1} ({next(iter(table.own(row).values()))[:40]!r})"
        for row in ordered[:_MAX_ROWS_NAMED]
    ]
    more = len(ordered) - len(texts)
    return ", ".join(texts) + (f" and {more:,} more" if more else "")


def _check_cells(table: _Table, rows: list[int]) -> None:
    """Refuse a formula with no result, and warn once for each kind of caveat in a column."""
    from openpyxl.utils import get_column_letter

    warned = set()
    for row, (column, name) in product(rows, enumerate(table.header)):
        if not name or not (cell := table.sheet.cells.get((row, column))):
            continue
        where = f"{table.where}, cell {get_column_letter(column + 1)}{row + 1}"
        if cell.value is None:
            raise InputError(
                f"{where}: the formula {cell.formula[:60]} has no stored value. Open the file in "
                "a spreadsheet program and save it, which stores the results."
            )
        if (caveat := table.caveats.get((row, column))) and (column, caveat) not in warned:
            warned.add((column, caveat))
            log.warning(
                "%s (%s) %s. The same goes for others like it in %r.",
                where,
                table.lines[row][column],
                caveat,
                name,
            )
