"""Reading tables: delimited text such as CSV, and workbooks."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime, time
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from reasonlab.core import InputError
from reasonlab.plugins.toolkit.data.records import MAX_RECORD_LENGTH, Row, field_name

_DELIMITERS = ",;\t|"
_MAX_HEADER_LINES = 20


def _find_header(lines: Sequence[Sequence[Any]], columns: Collection[str]) -> int | None:
    """Return the index of the first line that names the most of `columns`, if any does."""
    wanted = set(map(field_name, columns))
    counts = [len(wanted.intersection(map(field_name, cells))) for cells in lines]
    return counts.index(max(counts)) if any(counts) else None


def _no_header_error(path: Path, columns: Collection[str], start: str) -> InputError:
    return InputError(
        f"{path} is not JSON, and none of its first {_MAX_HEADER_LINES} lines is a header with a "
        f"column such as {', '.join(list(columns)[:3])}. It starts: {start[:100]!r}."
    )


def _records(lines: Iterable[tuple[str, Sequence[Any]]], delimiter: str = "") -> Iterator[Row]:
    """Yield the rows under a header, given a (location, cells) pair for each line."""
    header: list[str] = []
    for where, values in lines:
        cells = [str(value).strip() for value in values]
        if not header:
            header, names = cells, [field_name(name) for name in cells if name]
            if duplicate := next((name for name in names if names.count(name) > 1), None):
                raise InputError(f"{where}: two columns are named {duplicate!r}. Rename one.")
        elif any(cells[len(header) :]):
            raise InputError(
                f"{where}: {len(values)} fields under a header of {len(names)}. Put quotes around "
                f"a value that holds {delimiter!r}."
            )
        elif any(cells) and cells != header:
            fields = {name: value for name, value in zip(header, values, strict=False) if name}
            yield Row(fields, where, semicolons=delimiter == ";")


def text_rows(lines: Iterator[str], path: Path, columns: Collection[str]) -> Iterator[Row]:
    head = list(islice(lines, _MAX_HEADER_LINES))
    skipped = _find_header([re.split(f'[{_DELIMITERS}"]', line) for line in head], columns)
    if skipped is None:
        if start := "".join(head).strip():
            raise _no_header_error(path, columns, start.partition("\n")[0])
        return
    has_delimiter = any(mark in head[skipped] for mark in _DELIMITERS)
    # Mask the column names, or the sniffer may take a space or a quoted comma for the delimiter.
    masked_header = re.sub(r'"[^"]*"|[^,;\t|]+', "x", head[skipped])
    delimiter = csv.Sniffer().sniff(masked_header, _DELIMITERS).delimiter if has_delimiter else ","
    csv.field_size_limit(MAX_RECORD_LENGTH)
    reader = csv.reader(
        chain(head[skipped:], lines), delimiter=delimiter, strict=True, skipinitialspace=True
    )
    line = skipped + 1

    def located_rows() -> Iterator[tuple[str, list[str]]]:
        nonlocal line
        for values in reader:
            yield f"{path}, line {line}", values
            line = skipped + reader.line_num + 1

    try:
        yield from _records(located_rows(), delimiter)
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: broken quoting ({error}). Close each quoted value, and double "
            "the quotes inside it."
        ) from error


def workbook_rows(raw: IO[bytes], path: Path, columns: Collection[str]) -> Iterator[Row]:
    """Yield the rows of each sheet that has a header. With several sheets, add a `sheet` field."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(raw)
        visible = [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible
        ]
        sheets = {
            name: book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in visible
        }
    except CalamineError as error:
        raise InputError(
            f"{path} is not a readable workbook, nor a log of Inspect: {error}."
        ) from error
    headers = {
        name: _find_header(lines[:_MAX_HEADER_LINES], columns) for name, lines in sheets.items()
    }
    tables = {
        name: header_index for name, header_index in headers.items() if header_index is not None
    }
    if not tables:
        raise _no_header_error(
            path,
            columns,
            " ".join(str(cell) for lines in sheets.values() for line in lines[:1] for cell in line),
        )
    for name, header_index in tables.items():
        lines = enumerate(sheets[name][header_index:], header_index + 1)
        for row in _records(
            (f"{path}, sheet {name!r}, row {number}", list(map(_cell, cells)))
            for number, cells in lines
        ):
            yield Row({"sheet": name} | row.fields, row.where) if len(tables) > 1 else row


def _cell(value: Any) -> Any:
    """Return a cell as CSV would hold it, to the 15 digits that a spreadsheet shows."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return str(value)
