"""A component's options are its attrs fields. This module declares them and reads them back."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache
from inspect import getattr_static
from pathlib import Path
from typing import Any, Literal, Protocol, runtime_checkable

import attrs

from reasonlab.core.api.bases import BaseScorer, adapt

Affects = Literal["everything", "decoding", "nothing"]
Validator = Callable[[Any, "attrs.Attribute[Any]", Any], None]


def about(
    help: str,
    *,
    main: bool = False,
    affects: Affects = "everything",
    secret: bool = False,
    added: bool = False,
) -> dict[str, Any]:
    """Return an option's metadata: `attrs.field(default=1, metadata=about("What it does."))`.

    `main` marks the option that `name:value` sets, which is otherwise the first option. `affects`
    keeps an option out of checkpoint keys ("decoding") or out of every key ("nothing"). A `secret`
    is never stored or shown. Mark a new option of a released component as `added`: at its default
    value it stays out of every key, so earlier runs still resume and checkpoints are reused.
    """
    return {"help": help, "main": main, "affects": affects, "secret": secret, "added": added}


def within(low: float, high: float | None = None, *, open_low: bool = False) -> Validator:
    """Return a validator that checks a number's range and allows None."""
    lower_bound = f"above {low:g}" if open_low else f"at least {low:g}"
    rule = lower_bound if high is None else f"{lower_bound} and at most {high:g}"

    def validate(_: Any, field: "attrs.Attribute[Any]", value: Any) -> None:
        if value is None:
            return
        above_low = value > low if open_low else value >= low
        if not above_low or (high is not None and value > high):
            raise ValueError(f"{field.name} must be {rule}, but is {value}")

    return validate


def option_fields(cls: type) -> list["attrs.Attribute[Any]"]:
    return [field for field in attrs.fields(cls) if field.init]


def main_option(cls: type) -> "attrs.Attribute[Any] | None":
    """Return the option that `name:value` sets, or None if the class has no options."""
    fields = option_fields(cls)
    for field in fields:
        if field.metadata.get("main"):
            return field
    return fields[0] if fields else None


def default_of(field: "attrs.Attribute[Any]") -> Any:
    """Return the field's default, or `attrs.NOTHING` if it has none or it needs the instance."""
    default: Any = field.default
    if isinstance(default, attrs.Factory):  # type: ignore[arg-type]
        return attrs.NOTHING if default.takes_self else default.factory()
    return default


def is_component(value: object) -> bool:
    return _is_component_class(type(value))  # type: ignore[arg-type]


@cache
def _is_component_class(cls: type) -> bool:
    return attrs.has(cls) and isinstance(getattr_static(cls, "name", None), str)


def _stored_options(component: Any, without: Collection[str]) -> Iterator[tuple[Any, Any]]:
    """Yield each (field, value) that belongs in a key. `without` lists `affects` to omit."""
    for field in option_fields(type(component)):
        if not field.metadata.get("secret") and field.metadata.get("affects") not in without:
            value = getattr(component, field.name)
            if not (field.metadata.get("added") and value == default_of(field)):
                yield field, value


def describe(component: Any, without: Collection[str] = ()) -> dict[str, Any]:
    """Return a component as `{"name", "options"}`, from which the registry can rebuild it."""
    options = {
        field.name: _to_json(value, without) for field, value in _stored_options(component, without)
    }
    return {"name": component.name, "options": options}


def _to_json(value: Any, without: Collection[str]) -> Any:
    if is_component(value):
        return describe(value, without)
    if isinstance(value, tuple | list):
        return [_to_json(item, without) for item in value]
    if isinstance(value, Mapping):
        return {key: _to_json(item, without) for key, item in value.items()}
    return str(value) if isinstance(value, Path) else value


def walk(value: Any) -> Iterator[Any]:
    """Yield `value` and everything inside it: nested components, paths and plain values."""
    yield value
    if attrs.has(type(value)):
        for field in option_fields(type(value)):
            yield from walk(getattr(value, field.name))
    elif isinstance(value, tuple | list):
        for item in value:
            yield from walk(item)


@runtime_checkable
class _HasComplete(Protocol):
    def complete(self, requests: Any) -> Any: ...


def models_in(value: Any) -> list[Any]:
    """Return the backends nested anywhere in `value`, and those that its scorers create."""
    parts = [part for part in walk(value) if is_component(part)]
    scorer_models = [model for part in parts for model in adapt(part, BaseScorer).own_models()]
    return [part for part in parts if isinstance(part, _HasComplete)] + scorer_models


def shorthand(component: Any, always: Collection[str] = ()) -> str:
    """Return a short label: the name, and the non-default options that affect results."""
    main = main_option(type(component))
    parts = [
        ("" if field is main else f"{field.name}=") + show_value(value)
        for field, value in _stored_options(component, ("nothing",))
        if field.name in always or value != default_of(field)
    ]
    return f"{component.name}:{','.join(parts)}" if parts else str(component.name)


def show_value(value: Any) -> str:
    """Return an option's value in shorthand. A path shows only its last part."""
    if is_component(value):
        text = shorthand(value)
        return f"[{text}]" if ":" in text else text
    if isinstance(value, tuple):
        items = ",".join(map(show_value, value))
        return items if len(value) == 1 and not items.startswith("[") else f"[{items}]"
    if isinstance(value, Path):
        return value.name
    if isinstance(value, str):
        return value if re.fullmatch(r"""[^,\[\]{}"'=]+""", value) else json.dumps(value)
    if isinstance(value, float):
        return f"{value:g}"
    return "none" if value is None else json.dumps(_to_json(value, ()))
