"""Reading tables: CSV and its kin, and workbooks."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime, time
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from reasonlab.core import InputError
from reasonlab.plugins.toolkit.data.records import MAX_RECORD, Row, field_name

_DELIMITERS = ",;\t|"
_HEADER_LINES = 20


def _header_among(lines: Sequence[Sequence[Any]], columns: Collection[str]) -> int | None:
    """The first line that names the most of `columns`. A title may stand above it."""
    wanted = set(map(field_name, columns))
    counts = [len(wanted.intersection(map(field_name, cells))) for cells in lines]
    return counts.index(max(counts)) if any(counts) else None


def _no_header(path: Path, columns: Collection[str], start: str) -> InputError:
    return InputError(
        f"{path} is not JSON, and none of its first {_HEADER_LINES} lines is a header with a "
        f"column such as {', '.join(list(columns)[:3])}. It starts: {start[:100]!r}."
    )


def _records(lines: Iterable[tuple[str, Sequence[Any]]], delimiter: str = "") -> Iterator[Row]:
    """The rows under a header, from pairs of a place and its cells."""
    header: list[str] = []
    for where, values in lines:
        cells = [str(value).strip() for value in values]
        if not header:
            header, names = cells, [field_name(name) for name in cells if name]
            if twice := next((name for name in names if names.count(name) > 1), None):
                raise InputError(f"{where}: two columns are named {twice!r}. Rename one.")
        elif any(cells[len(header) :]):
            raise InputError(
                f"{where}: {len(values)} fields under a header of {len(names)}. Put quotes around "
                f"a value that holds {delimiter!r}."
            )
        elif any(cells) and cells != header:
            fields = {name: value for name, value in zip(header, values, strict=False) if name}
            yield Row(fields, where, semicolons=delimiter == ";")


def text_rows(lines: Iterator[str], path: Path, columns: Collection[str]) -> Iterator[Row]:
    head = list(islice(lines, _HEADER_LINES))
    skipped = _header_among([re.split(f'[{_DELIMITERS}"]', line) for line in head], columns)
    if skipped is None:
        if start := "".join(head).strip():
            raise _no_header(path, columns, start.partition("\n")[0])
        return
    several = any(mark in head[skipped] for mark in _DELIMITERS)
    # Spaces would be taken for the delimiter, and quotes tell it nothing in a header.
    marks = re.sub(r'"[^"]*"|[^,;\t|]+', "x", head[skipped])
    delimiter = csv.Sniffer().sniff(marks, _DELIMITERS).delimiter if several else ","
    csv.field_size_limit(MAX_RECORD)
    reader = csv.reader(
        chain(head[skipped:], lines), delimiter=delimiter, strict=True, skipinitialspace=True
    )
    line = skipped + 1

    def placed() -> Iterator[tuple[str, list[str]]]:
        nonlocal line
        for values in reader:
            yield f"{path}, line {line}", values
            line = skipped + reader.line_num + 1

    try:
        yield from _records(placed(), delimiter)
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: broken quoting ({error}). Close each quoted value, and double "
            "the quotes inside it."
        ) from error


def workbook_rows(raw: IO[bytes], path: Path, columns: Collection[str]) -> Iterator[Row]:
    """The rows of each sheet that has a header. If several have one, `sheet` tells them apart."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(raw)
        visible = [
            one.name for one in book.sheets_metadata if one.visible == SheetVisibleEnum.Visible
        ]
        sheets = {
            name: book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in visible
        }
    except CalamineError as error:
        raise InputError(
            f"{path} is not a readable workbook, nor a log of Inspect: {error}."
        ) from error
    headers = {
        name: _header_among(lines[:_HEADER_LINES], columns) for name, lines in sheets.items()
    }
    tables = {name: at for name, at in headers.items() if at is not None}
    if not tables:
        raise _no_header(
            path,
            columns,
            " ".join(str(cell) for lines in sheets.values() for line in lines[:1] for cell in line),
        )
    for name, at in tables.items():
        lines = enumerate(sheets[name][at:], at + 1)
        for row in _records(
            (f"{path}, sheet {name!r}, row {n}", list(map(_cell, cells))) for n, cells in lines
        ):
            yield Row({"sheet": name} | row.fields, row.where) if len(tables) > 1 else row


def _cell(value: Any) -> Any:
    """A cell as CSV would hold it, to the 15 digits that a spreadsheet shows."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.15g}"
    return (
        value.date().isoformat()
        if isinstance(value, datetime) and value.time() == time()
        else str(value)
    )
