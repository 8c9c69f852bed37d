"""Reading a spec from a recipe, a file or a mapping, and checking its tables."""

import json
import os
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from reasonlab.core.api.errors import InputError, suggest
from reasonlab.core.store.directory import FORMAT, SPEC_FILE
from reasonlab.registry.discovery import RECIPE, Registry

SpecSource = str | os.PathLike[str] | Mapping[str, Any]
_MAX_NESTING = 50


def read_spec(source: SpecSource, registry: Registry) -> tuple[Mapping[str, Any], Path]:
    """Return a spec and the base folder for its relative paths."""
    if isinstance(source, Mapping):
        spec, base = source, Path.cwd()
    else:
        text = os.fspath(source)
        path = Path(text).expanduser()
        recipes = {entry.name for entry in registry.entries(RECIPE)}
        if text in recipes or not (path.suffix or len(path.parts) > 1 or path.exists()):
            spec, base = read_spec_file(registry.find(RECIPE, text).value), Path.cwd()
        else:
            path = path / SPEC_FILE if path.is_dir() else path
            spec, base = read_spec_file(path), path.absolute().parent
    if isinstance(spec.get("format"), str | Mapping):
        # A numeric `format` is a stored spec's file version. Any other is an answer format.
        spec = {"answer_format" if key == "format" else key: value for key, value in spec.items()}
    version = spec.get("format", FORMAT)
    if not isinstance(version, int) or version > FORMAT:
        raise InputError(
            f"The spec is in format {version!r}, and this release reads up to format {FORMAT}. "
            "Upgrade reasonlab to run it."
        )
    return spec, base


def read_spec_file(path: Path) -> Mapping[str, Any]:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(
            f"Cannot read the spec {path}: {error.strerror}. Give a TOML or JSON file, or a name "
            "from `reasonlab recipes`."
        ) from error
    is_json = path.suffix.lower() == ".json"
    try:
        text = data.decode(json.detect_encoding(data))
        spec = json.loads(text) if is_json else tomllib.loads(text)
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid {'JSON' if is_json else 'TOML'}: {error}."
        ) from error
    if _is_too_deep(spec):
        raise InputError(f"{path} nests its tables and lists more than {_MAX_NESTING} deep.")
    return checked_table(spec, str(path))


def _is_too_deep(value: Any, level: int = 0) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    parts = value if isinstance(value, list) else ()
    return level > _MAX_NESTING or any(_is_too_deep(part, level + 1) for part in parts)


def checked_table(value: Any, what: str, keys: Collection[str] | None = None) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise InputError(f"Expected a table of settings for {what}, but got {value!r:.60}.")
    for key in value:
        if keys is not None and key not in keys:
            raise InputError(f"Unknown key {key!r} in {what}. {suggest(str(key), keys)}")
    return value


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | range) else [value]


def whole_number(value: Any, what: str, low: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or value < low:
        raise InputError(f"{what} must be a whole number of at least {low}, but is {value!r}.")
    return value


def take_label(table: Any) -> tuple[Any, str | None]:
    """Return a table without its `label`, and that label."""
    if not isinstance(table, Mapping) or "label" not in table:
        return table, None
    if not isinstance(table["label"], str):
        raise InputError(f"A label must be text, but one is {table['label']!r}.")
    return {key: value for key, value in table.items() if key != "label"}, table["label"]
