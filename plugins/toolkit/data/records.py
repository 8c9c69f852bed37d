"""A record of a user's file, and the JSON that it may hold."""

import ast
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import attrs

from reasonlab.core import InputError

MAX_RECORD_LENGTH = 64 * 2**20
"""The maximum number of characters in one line or field."""
MAX_NESTING = 100
JSON_STRING = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?')


@lru_cache(maxsize=1024)
def field_name(name: object) -> str:
    """Return a column's name in lower case, without spaces, hyphens or underscores."""
    return re.sub(r"[\s_\-\ufeff]+", "", str(name)).lower()


@attrs.frozen
class Row:
    """A record and its location, such as "test.jsonl, line 3"."""

    fields: dict[str, Any]
    where: str
    semicolons: bool = False
    """Whether its table is delimited by semicolons, which suggests decimal commas."""

    def get(self, *names: str) -> Any:
        """Return the value of the first of these fields that is present and not blank."""
        for name in names:
            keys = [name] if name in self.fields else self._matching_keys(name)
            for value in map(self.fields.get, keys):
                if value is not None and not (isinstance(value, str) and not value.strip()):
                    return value
        return None

    def text(self, *names: str) -> str:
        value = self.get(*names)
        if value is None:
            present = ", ".join(map(str, self.fields))[:200]
            raise self.error(f"{names[0]!r} is missing or empty. The fields are: {present}")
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
        """Prefix this row's location to any `InputError` raised in the block."""
        try:
            yield
        except InputError as error:
            raise self.error(str(error).rstrip(".")) from None

    def _matching_keys(self, name: str) -> list[str]:
        wanted = field_name(name)
        return [key for key in self.fields if field_name(key) == wanted]


def parse_json(text: str, path: Path, line: int) -> Any:
    """Return the JSON value in `text`, which starts at `line` of the file."""
    if text.count("[") + text.count("{") > MAX_NESTING:
        depth = 0
        for bracket in re.finditer(r"[\[\]{}]", JSON_STRING.sub("", text)):
            depth += 1 if bracket[0] in "[{" else -1
            if depth > MAX_NESTING:
                raise InputError(f"{path}, line {line}: nested beyond the limit of {MAX_NESTING}.")
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        error_line = line + min(error.lineno - 1, text.rstrip().count("\n"))
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        raise InputError(
            f"{path}, line {error_line}: not valid JSON ({cause}, column {error.colno})."
        ) from error
    except ValueError as error:
        raise InputError(f"{path}, line {line}: a number is too long to read.") from error
