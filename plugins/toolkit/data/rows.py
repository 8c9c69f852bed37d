"""Reading records from a file as people save it: JSON Lines, JSON, CSV, TSV, Parquet or .eval.

Text may be gzipped, and in UTF-8 or, with a byte-order mark, UTF-16. No record is dropped
silently: whatever cannot be read is an error that names the line.
"""

import ast
import codecs
import csv
import gzip
import io
import json
import re
import sys
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import attrs

from reasonlab.core import InputError

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    # Inspect compresses its logs with Zstandard, which zipfile reads from Python 3.14.
    from backports.zstd import ZstdError, zipfile

MAX_RECORD = 64 * 2**20
"""Characters in one line or field."""
MAX_DOCUMENT = 2**30
"""Characters in a file that is one JSON value, and so must be read whole."""
MAX_NESTING = 100

_DELIMITERS = ",;\t|"
_HEADER_LINES = 20
_LISTS = ("data", "samples", "rows", "records", "items", "examples", "traces", "results")
_STRING = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?')
_BAD_BYTE = re.compile("[\udc80-\udcff]")


@lru_cache(maxsize=1024)
def field_name(name: object) -> str:
    """A column's name without regard to case, spaces, hyphens or underscores."""
    return re.sub(r"[\s_\-\ufeff]+", "", str(name)).lower()


@attrs.frozen
class Row:
    """A record, and where it stands, such as "test.jsonl, line 3"."""

    fields: dict[str, Any]
    where: str

    def get(self, *names: str) -> Any:
        """The value of the first of these fields that is present and not blank."""
        for name in names:
            keys = [name] if name in self.fields else self._alike(name)
            for value in map(self.fields.get, keys):
                if value is not None and not (isinstance(value, str) and not value.strip()):
                    return value
        return None

    def text(self, *names: str) -> str:
        value = self.get(*names)
        if value is None:
            found = ", ".join(map(str, self.fields))[:200]
            raise self.error(f"{names[0]!r} is missing or empty. The fields are: {found}")
        if isinstance(value, bool) or not isinstance(value, str | int | float):
            raise self.error(f"{names[0]!r} should be text, but is a {type(value).__name__}")
        return str(value).replace("\r\n", "\n").strip()

    def nested(self, *names: str) -> Any:
        """Like `get`, but a list or an object that a table's cell holds as JSON is unpacked."""
        value = self.get(*names)
        if isinstance(value, str) and value.strip()[:1] + value.strip()[-1:] in ("[]", "{}"):
            with suppress(InputError):
                return parse_json(value, Path(), 1)
            # pandas writes a list as Python does. `literal_eval` parses, and runs nothing.
            if len(value) < 100_000 and value.count("[") + value.count("{") < MAX_NESTING:
                with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
                    return ast.literal_eval(value.strip())
        return value

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.where}: {problem}.")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Put this row's place before the message of an `InputError`."""
        try:
            yield
        except InputError as error:
            raise self.error(str(error).rstrip(".")) from None

    def _alike(self, name: str) -> list[str]:
        wanted = field_name(name)
        return [key for key in self.fields if field_name(key) == wanted]


def read_rows(path: Path, columns: Collection[str]) -> Iterator[Row]:
    """A file's records. A table's header is the first line that names one of `columns`."""
    empty = True
    with _opened(path) as raw:
        binary = {b"PAR1": _parquet, b"PK\x03\x04": _inspect_samples}.get(raw.read(4))
        raw.seek(0)
        for row in binary(raw, path) if binary else _text_rows(raw, path, columns):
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
        reason = (isinstance(error, OSError) and error.strerror) or error
        raise InputError(f"Cannot read {path}: {reason}. Check the path and the file.") from error


def _parquet(raw: IO[bytes], path: Path) -> Iterator[Row]:
    import pyarrow.parquet

    try:
        batches = pyarrow.parquet.ParquetFile(raw).iter_batches(1024)
        for number, fields in enumerate((one for b in batches for one in b.to_pylist()), 1):
            yield Row(fields, f"{path}, row {number}")
    except pyarrow.ArrowException as error:
        raise InputError(f"{path} is not a readable Parquet file: {error}") from error


def _inspect_samples(raw: IO[bytes], path: Path) -> Iterator[Row]:
    """The samples of an Inspect .eval log, which is a ZIP of JSON files."""
    try:
        archive = zipfile.ZipFile(raw)
    except zipfile.BadZipFile as error:
        raise InputError(f"{path} is a damaged ZIP archive: {error}.") from error
    # A sample that was tried again is written again under its name, and the last one stands.
    members = {
        m.filename: m for m in archive.infolist() if re.fullmatch(r"samples/.*json", m.filename)
    }
    if not members:
        raise InputError(
            f"{path} is a workbook or an archive with no Inspect samples. Save it as CSV or JSON "
            "Lines."
        )
    for name in sorted(members, key=lambda text: re.sub(r"\d+", lambda n: n[0].zfill(12), text)):
        where = path / name
        if members[name].file_size > MAX_RECORD:
            raise InputError(f"{where} is larger than the limit of {MAX_RECORD:,} characters.")
        yield _row(parse_json(_unzip(archive, members[name]).decode(), where, 1), str(where))


def _unzip(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    try:
        return archive.read(member)
    except (zipfile.BadZipFile, ZstdError, NotImplementedError) as error:
        raise OSError(f"{member.filename} is damaged ({error})") from error


def _text_rows(raw: IO[bytes], path: Path, columns: Collection[str]) -> Iterator[Row]:
    start = raw.read(4)
    raw.seek(0)
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = io.TextIOWrapper(raw, "utf-16")
    else:
        text = io.TextIOWrapper(raw, "utf-8-sig", "surrogateescape")
    lines = _lines(text, path)
    head = list(islice(lines, _HEADER_LINES))
    first = next((line.strip() for line in head if line.strip()), "")
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    if not first:
        head += lines
        first = next((line.strip() for line in head if line.strip()), "")
    if suffixes & {".json", ".jsonl", ".ndjson"} or (
        first[:1] in "{[" and not suffixes & {".csv", ".tsv"}
    ):
        return _json_rows(chain(head, lines), path)
    return _table_rows(head, lines, path, columns)


def _lines(text: IO[str], path: Path) -> Iterator[str]:
    """Lines that end only at CR or LF: `str.splitlines` would also break at U+2028."""
    number = 0
    while line := text.readline(MAX_RECORD + 1):
        number += 1
        if len(line) > MAX_RECORD:
            raise InputError(
                f"{path}, line {number}: longer than the limit of {MAX_RECORD:,} characters. "
                "Save the file as JSON Lines, one record a line."
            )
        if not line.isascii() and _BAD_BYTE.search(line):
            raise InputError(f"{path}, line {number}: not UTF-8 text. Save the file as UTF-8.")
        # Files that were joined end to end can have a byte-order mark at each seam.
        yield line.removeprefix("\ufeff")


def parse_json(text: str, path: Path, line: int) -> Any:
    """The JSON value in `text`, which starts at `line` of the file."""
    if text.count("[") + text.count("{") > MAX_NESTING:
        depth = 0
        for bracket in re.finditer(r"[\[\]{}]", _STRING.sub("", text)):
            depth += 1 if bracket[0] in "[{" else -1
            if depth > MAX_NESTING:
                raise InputError(f"{path}, line {line}: nested beyond the limit of {MAX_NESTING}.")
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        at = line + min(error.lineno - 1, text.rstrip().count("\n"))
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        raise InputError(
            f"{path}, line {at}: not valid JSON ({cause}, column {error.colno})."
        ) from error
    except ValueError as error:
        raise InputError(f"{path}, line {line}: a number is too long to read.") from error


def _json_rows(lines: Iterator[str], path: Path) -> Iterator[Row]:
    numbered = enumerate(lines, 1)
    filled = ((number, line) for number, line in numbered if line.strip("\x1a \t\r\n"))
    number, line = next(filled, (0, ""))
    if not line:
        return
    bare = _STRING.sub("", line)
    unclosed = bare.count("{") + bare.count("[") > bare.count("}") + bare.count("]")
    following = [] if unclosed and line.strip() in ("[", "{") else list(islice(filled, 1))
    if not following or (unclosed and not (line.lstrip()[0] == following[0][1][0] == "{")):
        gap = "\n" * (following[0][0] - number - 1) if following else ""
        rest = chain((text for _, text in following), (text for _, text in numbered))
        yield from _document(
            parse_json(_whole(chain([line, gap], rest), path), path, number), path, number
        )
        return
    for at, text in chain([(number, line)], following, filled):
        yield _row(parse_json(text, path, at), f"{path}, line {at}")


def _whole(lines: Iterable[str], path: Path) -> str:
    text = io.StringIO()
    for line in lines:
        text.write(line)
        if text.tell() > MAX_DOCUMENT:
            raise InputError(
                f"{path} is one JSON value of more than {MAX_DOCUMENT:,} characters. "
                "Save it as JSON Lines, one record a line."
            )
    return text.getvalue()


def _document(value: Any, path: Path, line: int) -> Iterator[Row]:
    """The records of a file that is one JSON value: a list, an object around one, or one record."""
    if isinstance(value, dict):
        lists = [v for key, v in value.items() if field_name(key) in _LISTS and isinstance(v, list)]
        # One record can have `samples` of its own.
        is_record = any(field_name(key) in ("question", "problem", "prompt") for key in value)
        if is_record or len(lists) != 1 or not all(isinstance(item, dict) for item in lists[0]):
            yield Row(value, f"{path}, line {line}")
            return
        value = lists[0]
    for number, item in enumerate(value if isinstance(value, list) else [value], 1):
        yield _row(item, f"{path}, record {number}")


def _row(value: Any, where: str) -> Row:
    if not isinstance(value, dict):
        raise InputError(f"{where}: expected a JSON object, but found {json.dumps(value):.40}.")
    return Row(value, where)


def _table_rows(
    head: list[str], rest: Iterator[str], path: Path, columns: Collection[str]
) -> Iterator[Row]:
    csv.field_size_limit(MAX_RECORD)
    skipped, delimiter = _find_header(head, path, {field_name(column) for column in columns})
    reader = csv.reader(
        chain(head[skipped:], rest), delimiter=delimiter, strict=True, skipinitialspace=True
    )
    line = skipped + 1
    try:
        header = [name.strip() for name in next(reader)]
        names = [field_name(name) for name in header if name]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise InputError(f"{path}, line {line}: two columns are named {twice!r}. Rename one.")
        named = max(place for place, name in enumerate(header) if name) + 1
        line = skipped + reader.line_num + 1
        for values in reader:
            where, line = f"{path}, line {line}", skipped + reader.line_num + 1
            cells = [value.strip() for value in values]
            if not any(cells) or cells == header:
                continue
            if any(cells[len(header) :]):
                raise InputError(
                    f"{where}: {len(values)} fields under a header of {named}. Put quotes around "
                    f"a value that holds {delimiter!r}."
                )
            yield Row(
                {name: value for name, value in zip(header, values, strict=False) if name}, where
            )
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: broken quoting ({error}). Close each quoted value, and double "
            "the quotes inside it."
        ) from error


def _find_header(head: list[str], path: Path, wanted: set[str]) -> tuple[int, str]:
    """How many lines stand above the header, and its delimiter."""
    scored = []
    for place, line in enumerate(head):
        for delimiter in _DELIMITERS:
            names = {field_name(name.strip(' "\n')) for name in line.split(delimiter)}
            scored.append((len(names & wanted), -place, delimiter))
    best = max(scored, key=lambda entry: entry[:2], default=(0, 0, ""))
    if not best[0]:
        first = next((line.strip() for line in head if line.strip()), "")
        raise InputError(
            f"{path} is not JSON, and none of its first {_HEADER_LINES} lines is a header with a "
            f"column such as {', '.join(sorted(wanted)[:6])}. It starts: {first[:100]!r}."
        )
    return -best[1], best[2]
