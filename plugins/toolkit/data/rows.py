"""Reading records from JSON, a table, a workbook, Parquet or an Inspect .eval log.

No record is dropped silently: whatever cannot be read is an error that names the line. A
workbook's totals, notes and legends are left out with a warning.
"""

import gzip
import io
import json
import re
import sys
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from reasonlab.core import InputError
from reasonlab.plugins.toolkit.data.chats.messages import is_message
from reasonlab.plugins.toolkit.data.records import (
    JSON_STRING,
    MAX_RECORD_LENGTH,
    Row,
    field_name,
    parse_json,
)
from reasonlab.plugins.toolkit.data.tables import text_rows
from reasonlab.plugins.toolkit.data.texts import decode
from reasonlab.plugins.toolkit.data.workbooks import workbook_rows

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    # Inspect compresses its logs with Zstandard, which zipfile reads from Python 3.14.
    from backports.zstd import ZstdError, zipfile

MAX_DOCUMENT_LENGTH = 2**30
"""The maximum number of characters in a file that is one JSON value, and so must be read whole."""

_RECORD_LIST_KEYS = ("data", "samples", "rows", "records", "items", "examples", "traces", "results")
_RECORD_KEYS = ("question", "problem", "prompt", "messages")
_BAD_BYTE = re.compile("[\udc80-\udcff]")


def read_rows(path: Path, columns: Collection[str]) -> Iterator[Row]:
    """Yield a file's records. `columns` are the names by which a table's header is found."""
    empty = True
    with _opened(path) as raw:
        binary = {
            b"PAR1": _parquet_rows,
            b"PK\x03\x04": _archive_rows,
            b"\xd0\xcf\x11\xe0": workbook_rows,
        }
        read = binary.get(raw.read(4), _text_file_rows)
        raw.seek(0)
        for row in read(raw, path, columns):
            empty = False
            yield row
    if empty:
        raise InputError(f"{path} holds no records.")


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with path.open("rb") as file:
            zipped = file.read(2) == b"\x1f\x8b"
            file.seek(0)
            yield gzip.GzipFile(fileobj=file) if zipped else file
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        reason = error.strerror if isinstance(error, OSError) and error.strerror else error
        raise InputError(f"Cannot read {path}: {reason}. Check the path and the file.") from error


def _parquet_rows(raw: IO[bytes], path: Path, _: Collection[str]) -> Iterator[Row]:
    import pyarrow.parquet

    try:
        batches = pyarrow.parquet.ParquetFile(raw).iter_batches(1024)
        records = chain.from_iterable(batch.to_pylist() for batch in batches)
        for number, fields in enumerate(records, 1):
            yield Row(fields, f"{path}, row {number}")
    except pyarrow.ArrowException as error:
        raise InputError(f"{path} is not a readable Parquet file: {error}") from error


def _archive_rows(raw: IO[bytes], path: Path, columns: Collection[str]) -> Iterator[Row]:
    """Yield the samples of an Inspect .eval log or the rows of a workbook. Both are ZIP files."""
    try:
        archive = zipfile.ZipFile(raw)
    except zipfile.BadZipFile as error:
        raise InputError(f"{path} is a damaged ZIP archive: {error}.") from error
    # A retried sample is written again under the same name. Keep the last copy.
    members = {
        member.filename: member
        for member in archive.infolist()
        if re.fullmatch(r"samples/.*json", member.filename)
    }
    if not members:
        raw.seek(0)
        yield from workbook_rows(raw, path, columns)
    for name in sorted(
        members, key=lambda text: re.sub(r"\d+", lambda digits: digits[0].zfill(12), text)
    ):
        where = path / name
        if members[name].file_size > MAX_RECORD_LENGTH:
            raise InputError(
                f"{where} is larger than the limit of {MAX_RECORD_LENGTH:,} characters."
            )
        yield _row(parse_json(_unzip(archive, members[name]).decode(), where, 1), str(where))


def _unzip(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    try:
        return archive.read(member)
    except (zipfile.BadZipFile, ZstdError, NotImplementedError) as error:
        raise OSError(f"{member.filename} is damaged ({error})") from error


def _text_file_rows(raw: IO[bytes], path: Path, columns: Collection[str]) -> Iterator[Row]:
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    start = raw.read(256)
    raw.seek(0)
    opens_json = re.match(rb"[\xef\xbb\xbf\xff\xfe\0\s]*[{\[]", start)
    if suffixes & {".json", ".jsonl", ".ndjson"} or (
        opens_json and not suffixes & {".csv", ".tsv"}
    ):
        return _json_rows(_lines(raw, json.detect_encoding(start), path), path)
    _, encoding = decode(raw.read())
    raw.seek(0)
    return text_rows(_lines(raw, encoding, path), path, columns)


def _lines(raw: IO[bytes], encoding: str, path: Path) -> Iterator[str]:
    """Yield lines, split only at CR or LF. `str.splitlines` would also split at U+2028."""
    text, number = io.TextIOWrapper(raw, encoding, "surrogateescape"), 0
    while line := text.readline(MAX_RECORD_LENGTH + 1):
        number += 1
        if len(line) > MAX_RECORD_LENGTH:
            raise InputError(
                f"{path}, line {number}: longer than the limit of {MAX_RECORD_LENGTH:,} "
                "characters. Save the file as JSON Lines, one record a line."
            )
        if not line.isascii() and _BAD_BYTE.search(line):
            raise InputError(f"{path}, line {number}: not UTF-8 text. Save the file as UTF-8.")
        # Concatenated files can have a byte-order mark at the start of any line.
        yield line.removeprefix("\ufeff")


def _json_rows(lines: Iterator[str], path: Path) -> Iterator[Row]:
    numbered = enumerate(lines, 1)
    non_blank = ((number, line) for number, line in numbered if line.strip("\x1a \t\r\n"))
    number, line = next(non_blank, (0, ""))
    if not line:
        return
    without_strings = JSON_STRING.sub("", line)
    unclosed = without_strings.count("{") + without_strings.count("[") > without_strings.count(
        "}"
    ) + without_strings.count("]")
    following = [] if unclosed and line.strip() in ("[", "{") else list(islice(non_blank, 1))
    if not following or (unclosed and not (line.lstrip()[0] == following[0][1][0] == "{")):
        gap = "\n" * (following[0][0] - number - 1) if following else ""
        rest = chain((text for _, text in following), (text for _, text in numbered))
        yield from _document_rows(
            parse_json(_join_document(chain([line, gap], rest), path), path, number), path, number
        )
        return
    for line_number, text in chain([(number, line)], following, non_blank):
        yield _row(parse_json(text, path, line_number), f"{path}, line {line_number}")


def _join_document(lines: Iterable[str], path: Path) -> str:
    text = io.StringIO()
    for line in lines:
        text.write(line)
        if text.tell() > MAX_DOCUMENT_LENGTH:
            raise InputError(
                f"{path} is one JSON value of more than {MAX_DOCUMENT_LENGTH:,} characters. "
                "Save it as JSON Lines, one record a line."
            )
    return text.getvalue()


def _document_rows(value: Any, path: Path, line: int) -> Iterator[Row]:
    """Yield the records in one JSON value: a list, an object that wraps a list, or one record."""
    if isinstance(value, dict):
        lists = [
            member
            for key, member in value.items()
            if field_name(key) in _RECORD_LIST_KEYS and isinstance(member, list)
        ]
        # One record can have `samples` of its own.
        is_record = any(field_name(key) in _RECORD_KEYS for key in value)
        if is_record or len(lists) != 1 or not all(isinstance(record, dict) for record in lists[0]):
            yield Row(value, f"{path}, line {line}")
            return
        value = lists[0]
    for number, record in enumerate(value if isinstance(value, list) else [value], 1):
        yield _row(record, f"{path}, record {number}")


def _row(value: Any, where: str) -> Row:
    if isinstance(value, list) and is_message(value[0] if value else None):
        return Row({"messages": value}, where)
    if not isinstance(value, dict):
        raise InputError(f"{where}: expected a JSON object, but found {json.dumps(value):.40}.")
    return Row(value, where)
