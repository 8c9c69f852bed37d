"""Building components from shorthand or tables, including sweeps and nested components."""

import builtins
from collections.abc import Mapping
from functools import partial
from inspect import get_annotations, getmodule
from itertools import product
from pathlib import Path
from types import SimpleNamespace
from typing import Any, get_type_hints

import attrs

from reasonlab.core.api.errors import InputError, suggest
from reasonlab.core.api.options import is_component, main_option, option_fields, walk
from reasonlab.core.api.options import shorthand as label_of
from reasonlab.registry import shorthand
from reasonlab.registry.discovery import Entry, Registry
from reasonlab.registry.requirements import check_requirements
from reasonlab.registry.values import Raw, convert, is_sequence

_FUNCTION_BACKEND = "function"


def option_types(cls: type) -> dict[str, Any]:
    """Return each option's type. An option without an annotation has the type of its default."""
    types = {}
    for field in option_fields(cls):
        owner = next((base for base in cls.__mro__ if field.name in get_annotations(base)), cls)
        # One field at a time: the class's other annotations may name lazily imported types.
        holder = SimpleNamespace(__annotations__={"type": field.type or type(field.default)})
        try:
            types[field.name] = get_type_hints(holder, vars(getmodule(owner) or builtins))["type"]
        except NameError as error:
            raise InputError(
                f"Cannot read the type of {cls.__module__}.{cls.__name__}.{field.name}: {error}. "
                "Its package must import it at run time."
            ) from error
    return types


def _function_name(function: Any) -> str:
    while isinstance(function, partial):
        function = function.func
    return str(getattr(function, "__name__", type(function).__name__)).strip("<>")


class Builder:
    """Builds the components of one experiment. Equal components come out as the same object.

    A component that lacks a library it `requires` is refused, unless `check_libraries` is False.
    """

    def __init__(self, registry: Registry, check_libraries: bool = True) -> None:
        self.registry = registry
        self._check_libraries = check_libraries
        self._built: dict[type, list[Any]] = {}
        self._explicit_options: dict[int, tuple[str, ...]] = {}
        self._functions: dict[str, list[Any]] = {}

    def label(self, component: Any) -> str:
        """Return a component's shorthand, including every option that the user set."""
        return label_of(component, self._explicit_options.get(id(component), ()))

    def build(self, kind: str, spec: Any, base: Path) -> list[Any]:
        """Return the components that `spec` describes: several if it contains a sweep."""
        if kind == "backend":
            spec = self._with_function_table(spec)
        components = [spec] if is_component(spec) else self._build_sweep(kind, spec, base)
        if self._check_libraries:
            for component in components:
                check_requirements(kind, component)
        return components

    def _with_function_table(self, spec: Any) -> Any:
        """Return a Python function as a backend's table, and any other spec unchanged.

        A function is not stored, so only its title keeps its cells apart from another's.
        """
        is_backend = is_component(spec) and (hasattr(spec, "complete") or not callable(spec))
        if callable(spec) and not (is_backend or isinstance(spec, type)):
            spec = {"name": _FUNCTION_BACKEND, "call": spec}
        if not isinstance(spec, Mapping):
            return spec
        name, shorthand_title = str(spec.get("name")).partition(":")[::2]
        nested = spec.get("options")
        table = {**spec, **nested, "options": {}} if isinstance(nested, Mapping) else dict(spec)
        if name != _FUNCTION_BACKEND or (function := table.get("call")) is None:
            return spec
        if shorthand_title or not callable(function):
            raise InputError(
                'Give a function as {"name": "function", "call": my_function}, with any options '
                "as further keys. For several functions, give a list of such tables."
            )
        title = str(table.get("title") or _function_name(function))
        namesakes = self._functions.setdefault(title, [])
        if function not in namesakes:
            namesakes.append(function)
        number = namesakes.index(function) + 1
        return {**table, "title": title if number == 1 else f"{title} #{number}"}

    def _build_sweep(self, kind: str, spec: Any, base: Path) -> list[Any]:
        name, values = self._parse(kind, spec)
        entry = self.registry.find(kind, name)
        types = option_types(entry.value)
        choices: dict[str, list[Any]] = {}
        for key, sweep in self._option_sweeps(entry, values, types).items():
            try:
                choices[key] = [
                    converted
                    for value in sweep
                    for converted in convert(
                        value,
                        types[key],
                        base,
                        lambda inner_kind, item: self.build(inner_kind, item, base),
                    )
                ]
            except InputError as error:
                raise InputError(f"Option {key!r} of {kind} {name!r}: {error}") from None
        return [
            self._instantiate(entry, dict(zip(choices, chosen, strict=True)))
            for chosen in product(*choices.values())
        ]

    def build_one(self, kind: str, spec: Any, base: Path | None = None) -> Any:
        """Return the single component that `spec` describes. A sweep is an error."""
        first, *others = self.build(kind, spec, base or Path.cwd())
        if others:
            raise InputError(f"Give one {kind} here: its options cannot be swept.")
        return first

    def build_stacks(self, spec: Any, base: Path) -> list[tuple[Any, ...]]:
        """Return the stacks of shifts that `spec` describes. "none" is the empty stack."""
        if spec is None or spec == "none":
            parts = []
        elif isinstance(spec, Mapping) and "stack" in spec:
            parts = spec["stack"]
            if spec.keys() != {"stack"} or not isinstance(parts, list):
                raise InputError("A stack of shifts is written { stack = [...], label = ... }.")
        elif isinstance(spec, Mapping) and spec.keys() == {"name"}:
            return self.build_stacks(spec["name"], base)
        else:
            parts = shorthand.split_stack(spec) if isinstance(spec, str) else [spec]
        return list(product(*(self.build("shift", part, base) for part in parts)))

    def packages(self, value: Any) -> dict[type, tuple[str, str]]:
        """Return the package name and version of each component class inside `value`."""
        classes = dict.fromkeys(type(part) for part in walk(value) if is_component(part))
        entries = filter(None, map(self.registry.entry_of, classes))
        return {entry.value: (entry.package, entry.version) for entry in entries}

    def _parse(self, kind: str, spec: Any) -> tuple[str, list[tuple[str, Any]]]:
        table = {"name": spec} if isinstance(spec, str) else spec
        if not isinstance(table, Mapping) or not isinstance(table.get("name"), str):
            actual = "a table without a name" if isinstance(table, Mapping) else repr(spec)
            raise InputError(
                f'Each {kind} is written "name:key=value" or {{ name = "...", key = value }}, '
                f"but one is {actual}."
            )
        nested = table.get("options", {})
        if not isinstance(nested, Mapping):
            raise InputError(f"The options of {kind} {table['name']!r} must be a table.")
        name, raw = shorthand.parse(table["name"])
        values: list[tuple[str, Any]] = [
            (key, Raw(value)) for key, sweep in raw.items() for value in sweep
        ]
        values += [item for item in table.items() if item[0] not in ("name", "options")]
        return name, [*values, *nested.items()]

    def _option_sweeps(
        self, entry: Entry, values: list[tuple[str, Any]], types: Mapping[str, Any]
    ) -> dict[str, list[Any]]:
        subject = f"{entry.kind.capitalize()} {entry.name!r}"
        help_line = f"Run `reasonlab plugins {entry.kind} {entry.name}` for its options."
        main = main_option(entry.value)
        sweeps: dict[str, list[Any]] = {}
        for key, value in values:
            if main is None:
                raise InputError(f"{subject} takes no options.")
            name = main.name if key == shorthand.MAIN else key
            if name not in types:
                raise InputError(f"{subject} has no option {key!r}. {suggest(key, types)}")
            # In a table, a list is a sweep, unless the option itself holds a list.
            swept = isinstance(value, list) and (
                not is_sequence(types[name]) or (value and isinstance(value[0], list))
            )
            if swept and not value:
                raise InputError(f"{subject} has an empty sweep of {name!r}. Give it a value.")
            sweeps.setdefault(name, []).extend(value if swept else [value])
        for field in option_fields(entry.value):
            if field.default is attrs.NOTHING and field.name not in sweeps:
                raise InputError(
                    f"{subject} needs the option {field.name!r}, as in "
                    f"{entry.name}:{field.name}=... {help_line}"
                )
        return sweeps

    def _instantiate(self, entry: Entry, options: Mapping[str, Any]) -> Any:
        aliases = {field.name: field.alias or field.name for field in option_fields(entry.value)}
        try:
            component = entry.value(**{aliases[key]: value for key, value in options.items()})
        except (ValueError, TypeError) as error:
            # attrs' own validators put the field and the value after the message.
            reason = str(error.args[0] if error.args else error).rstrip(".")
            raise InputError(f"{entry.kind.capitalize()} {entry.name!r}: {reason}.") from None
        built = self._built.setdefault(entry.value, [])
        if component not in built:
            built.append(component)
        component = built[built.index(component)]
        self._explicit_options[id(component)] = tuple(options)
        return component
