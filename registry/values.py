"""Converting an option's value, from shorthand or from a spec, by the type of its field."""

import json
import math
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from reasonlab.core.api.errors import InputError, suggest
from reasonlab.core.hookspecs import KINDS
from reasonlab.registry.shorthand import split_list, unbracket, unquote

_KIND_OF = {kind.protocol: kind.name for kind in KINDS.values()}
_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True}
_BOOLEANS |= {"false": False, "no": False, "off": False, "0": False}


class Raw(str):
    """A value as the shorthand wrote it, with its quotes and brackets still on."""


def alternatives(hint: Any) -> tuple[Any, ...]:
    return get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)


def is_sequence(hint: Any) -> bool:
    return any((get_origin(option) or option) in (tuple, list) for option in alternatives(hint))


def type_name(hint: Any) -> str:
    """Return a type's name as the plugin reference shows it."""
    if len(options := alternatives(hint)) > 1:
        return " or ".join(type_name(option) for option in options if option is not NoneType)
    if get_origin(hint) is Literal:
        return ", ".join(map(str, get_args(hint)))
    if is_sequence(hint):
        return f"list of {type_name(next(iter(get_args(hint)), str))}"
    names = {int: "integer", float: "number", str: "text", bool: "true or false", Path: "path"}
    names |= {dict: "JSON object", Mapping: "JSON object", **_KIND_OF}
    return names.get(get_origin(hint) or hint, "value")


def convert(value: Any, hint: Any, base: Path, build: Callable[[str, Any], list[Any]]) -> list[Any]:
    """Convert `value` to the type `hint`. Only a component with a sweep gives several results.

    `build` builds nested components by kind, and relative paths start from `base`.
    """
    options = alternatives(hint)
    if len(options) > 1:
        return _convert_union(value, options, base, build)
    if hint in _KIND_OF:
        return build(_KIND_OF[hint], unquote(unbracket(value)) if isinstance(value, Raw) else value)
    if is_sequence(hint):
        if isinstance(value, Raw):
            value = [Raw(item) for item in split_list(value)]
        items = value if isinstance(value, list | tuple) else [value]
        inner = next(iter(get_args(hint)), str)
        converted = [result for item in items for result in convert(item, inner, base, build)]
        return [(get_origin(hint) or hint)(converted)]
    return [_convert_plain(unquote(value) if isinstance(value, Raw) else value, hint, base)]


def _convert_union(
    value: Any, options: tuple[Any, ...], base: Path, build: Callable[[str, Any], list[Any]]
) -> list[Any]:
    # Where "none" is itself a choice, it does not mean that the option is unset.
    unset = (
        isinstance(value, Raw)
        and value == "none"
        and all("none" not in get_args(option) for option in options)
    )
    if NoneType in options and (value is None or unset):
        return [None]
    *others, last = (option for option in options if option is not NoneType)
    for hint in others:
        try:
            return convert(value, hint, base, build)
        except InputError:
            continue
    return convert(value, last, base, build)


def _convert_plain(value: Any, hint: Any, base: Path) -> Any:
    origin = get_origin(hint) or hint
    if origin is Literal:
        choices = {str(choice).lower(): choice for choice in get_args(hint)}
        if str(value).lower() not in choices:
            raise InputError(f"{value!r} is not allowed. {suggest(str(value), choices)}")
        return choices[str(value).lower()]
    readers: dict[Any, Callable[[Any], Any]] = {
        bool: lambda raw: _BOOLEANS[str(raw).lower()],
        int: _integer,
        float: _number,
        str: _text,
        Path: lambda raw: _path(raw, base),
        dict: _object,
        Mapping: _object,
    }
    try:
        return readers[origin](value) if origin in readers else value
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        raise InputError(f"expected {type_name(hint)}, but got {value!r}.") from None


def _number(value: Any) -> float:
    if isinstance(value, bool) or not math.isfinite(number := float(value)):
        raise ValueError
    return number


def _integer(value: Any) -> int:
    if not _number(value).is_integer():
        raise ValueError
    try:
        return int(value)
    except ValueError:
        return int(float(value))


def _text(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float | os.PathLike):
        raise TypeError
    text = str(value)
    return os.path.expanduser(text) if text.startswith("~/") else text


def _path(value: Any, base: Path) -> Path:
    if not value or "\0" in str(value):
        raise ValueError
    return Path(os.path.abspath(base / os.path.expanduser(value)))


def _object(value: Any) -> dict[str, Any]:
    # The round trip refuses what spec.json could not hold, such as a TOML date.
    parsed = json.loads(value if isinstance(value, str) else json.dumps(value))
    if not isinstance(parsed, dict):
        raise TypeError
    json.dumps(parsed, allow_nan=False)
    return parsed
