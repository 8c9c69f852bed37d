"""Reading tables: finding the header, and reading delimited text such as CSV."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

from reasonlab.core import InputError
from reasonlab.plugins.toolkit.data.records import MAX_RECORD_LENGTH, Row, field_name

_DELIMITERS = ",;\t|"
MAX_HEADER_LINES = 20


def count_names(cells: Iterable[str], columns: Collection[str]) -> int:
    """Return how many of `columns` the cells name."""
    return len(set(map(field_name, columns)).intersection(map(field_name, cells)))


def continues_header(upper: Sequence[str], lower: Sequence[str], columns: Collection[str]) -> bool:
    """Return whether `lower` names the columns, and `upper` only groups them."""
    names = [cell for cell in lower if cell.strip()]
    if not all(re.fullmatch(r"[^\W\d][\w ()/#-]{0,30}", name.strip()) for name in names):
        return False
    count = count_names(names, columns)
    is_wider = any(
        name.strip() and not group.strip()
        for group, name in zip_longest(upper, lower, fillvalue="")
    )
    return count > 0 and (is_wider or count >= max(2, count_names(upper, columns)))


def find_header(lines: Sequence[Sequence[str]], columns: Collection[str]) -> int | None:
    """Return the index of the first line that names the most of `columns`, if any does."""
    counts = [count_names(cells, columns) for cells in lines]
    return counts.index(max(counts)) if any(counts) else None


def no_header_error(path: Path, columns: Collection[str], start: str) -> InputError:
    return InputError(
        f"{path} is not JSON, and none of its first {MAX_HEADER_LINES} lines is a header with a "
        f"column such as {', '.join(list(columns)[:3])}. It starts: {start[:100]!r}."
    )


def records(lines: Iterable[tuple[str, Sequence[Any]]], delimiter: str = "") -> Iterator[Row]:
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
    head = list(islice(lines, MAX_HEADER_LINES))
    cells = [re.split(f"[{_DELIMITERS}]", line.replace('"', "")) for line in head]
    skipped = find_header(cells, columns)
    if skipped is None:
        if start := "".join(head).strip():
            raise no_header_error(path, columns, start.partition("\n")[0])
        return
    if skipped + 1 < len(head) and continues_header(cells[skipped], cells[skipped + 1], columns):
        skipped += 1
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
        yield from records(located_rows(), delimiter)
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: broken quoting ({error}). Close each quoted value, and double "
            "the quotes inside it."
        ) from error
