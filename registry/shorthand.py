"""The grammar of `name:main-option,key=value`. It knows no component, and converts nothing."""

import re
from collections.abc import Callable

from reasonlab.core.api.errors import InputError

MAIN = ""
MAX_DEPTH = 20
_KEY = re.compile(r"\s*([A-Za-z_][\w-]*)\s*=")
_CLOSERS = {"[": "]", "{": "}"}


def _split(text: str, is_break: Callable[[int], bool]) -> list[str]:
    """Split where `is_break` says, outside brackets and quotes."""
    parts: list[str] = []
    closers: list[str] = []
    start, quote, previous, escaped = 0, "", ",", False
    for index, char in enumerate(text):
        if quote:
            if char == quote and not escaped:
                quote = ""
            # Only JSON has escapes: elsewhere a backslash belongs to a Windows path.
            escaped = char == "\\" and not escaped and "}" in closers
        elif char in "\"'" and previous in ":=,[{":
            # A quote opens only where a value starts, so an apostrophe in a path is plain text.
            quote = char
        elif char in _CLOSERS:
            closers.append(_CLOSERS[char])
            if len(closers) > MAX_DEPTH:
                raise InputError(f"Brackets are nested more than {MAX_DEPTH} deep.")
        elif char in "]}":
            if not closers or closers.pop() != char:
                raise InputError(f"Unmatched {char!r} in {redact(text)!r}. Quote that value.")
        elif not closers and is_break(index):
            parts.append(text[start:index])
            start = index + 1
        if not char.isspace():
            previous = char
    if quote or closers:
        raise InputError(f"A closing {quote or closers[-1]} is missing in {redact(text)!r}.")
    return [*parts, text[start:]]


def _split_commas(text: str) -> list[str]:
    return [part.strip() for part in _split(text, lambda index: text[index] == ",")]


def split_stack(text: str) -> list[str]:
    """Split `a+b` into its shifts. A `+` before a non-letter, as in 1e+3, is part of a value."""
    return _split(text, lambda index: text[index] == "+" and text[index + 1 : index + 2].isalpha())


def parse(text: str) -> tuple[str, dict[str, list[str]]]:
    """Return the name and each key's raw values. Values without a key are under `MAIN`."""
    name, _, rest = text.partition(":")
    if not re.fullmatch(r"[^\s,=]+", name.strip()):
        raise InputError(
            f"Cannot read {redact(text)!r}. Write name, name:value or name:key=value,key=value."
        )
    values: dict[str, list[str]] = {}
    for part in filter(None, _split_commas(rest)):
        if match := _KEY.match(part):
            key = match[1].replace("-", "_")
            values.setdefault(key, []).append(part[match.end() :].strip())
        elif values.keys() - {MAIN}:
            raise InputError(
                f"In {name.strip()!r}, a value without a key follows key=value. To sweep, repeat "
                "the key (p=0.1,p=0.2). Put a list in brackets, and quote a value with a comma."
            )
        else:
            values.setdefault(MAIN, []).append(part)
    return name.strip(), values


def unquote(value: str) -> str:
    quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "\"'"
    return value[1:-1] if quoted else value


def unbracket(value: str) -> str:
    return value[1:-1].strip() if value.startswith("[") and value.endswith("]") else value


def split_list(value: str) -> list[str]:
    """Split `[a,b]` or `a` into items. A key=value stays with the component before it."""
    if not value.startswith("["):
        return [value]
    items: list[str] = []
    for part in filter(None, _split_commas(unbracket(value))):
        if items and ":" in items[-1] and _KEY.match(part):
            items[-1] += f",{part}"
        else:
            items.append(part)
    return items


def redact(text: str) -> str:
    """Mask any key, token or password in `text`, so that an error message can quote it."""
    text = re.sub(r"(?i)((?:key|token|secret|password)\s*=\s*)[^,\]]+", r"\1***", text)
    return re.sub(r"//[^/@\s]+@", "//***@", text)
