"""Reference information, read from the components' own classes."""

import inspect
import logging
import re
from typing import Any

import attrs

from reasonlab.core.api.bases import BaseShift, adapt
from reasonlab.core.api.errors import InputError
from reasonlab.core.api.options import default_of, main_option, option_fields, show_value
from reasonlab.registry.building import option_types
from reasonlab.registry.discovery import ALL_KINDS, RECIPE, Entry, Registry
from reasonlab.registry.requirements import install_command, missing_requirements
from reasonlab.registry.specs import read_spec_file
from reasonlab.registry.values import type_name

log = logging.getLogger("reasonlab")

# The flag that picks a backend is --model.
_SYNONYMS = {"model": "backend"}


def components(registry: Registry, kind: str | None, name: str | None) -> list[dict[str, Any]]:
    """Describe every component, those of one kind, or a single one with its options."""
    kind = _SYNONYMS.get(kind or "", kind)
    if kind is not None and name is not None:
        return [details(registry.find(kind, name))]
    entries = registry.components() if kind is None else registry.entries(kind)
    for entry in entries:
        try:
            registry.find(entry.kind, entry.name)
        except InputError as clash:
            log.warning("%s", clash)
    return [_overview(entry) for entry in entries]


def _overview(entry: Entry) -> dict[str, Any]:
    overview: dict[str, Any] = {
        key: getattr(entry, key) for key in ("kind", "name", "package", "summary")
    }
    needs = adapt(entry.value, BaseShift).needs
    if needs and isinstance(needs, tuple | list):
        overview["needs"] = list(needs)
    if missing := missing_requirements(entry.value):
        overview["install"] = install_command(missing)
    return overview


def details(entry: Entry) -> dict[str, Any]:
    types, main = option_types(entry.value), main_option(entry.value)
    options = [
        {
            "name": field.name,
            "type": type_name(types[field.name]),
            "default": _default(field),
            "main": field is main,
            "help": field.metadata.get("help", ""),
        }
        for field in option_fields(entry.value)
    ]
    text = inspect.cleandoc(entry.value.__doc__ or "")
    return _overview(entry) | {"help": text, "options": options}


def _default(field: "attrs.Attribute[Any]") -> str:
    if field.default is attrs.NOTHING:
        return "required"
    default = default_of(field)
    return "derived" if default is attrs.NOTHING else show_value(default)


def markdown(registry: Registry) -> str:
    """Return a Markdown page that lists every component with its options."""

    def escape(text: str) -> str:
        return text.replace("|", "\\|").replace("\n", " ")

    lines = [
        "# Components",
        "",
        "`reasonlab plugins --markdown` writes this page from the classes. A bold option is the "
        "one that `name:value` sets. Each is shown with its default, if it has one.",
    ]
    for kind in ALL_KINDS:
        lines += ["", f"## {kind}"]
        for component in map(details, registry.entries(kind)):
            needs = f" Needs: {', '.join(component['needs'])}." if "needs" in component else ""
            lines += ["", f"### `{component['name']}`", "", component["help"] + needs]
            if component["options"]:
                lines += ["", *map(_option_line, component["options"])]
    lines += ["", "## recipe", "", "| Recipe | What it runs |", "|---|---|"]
    return "\n".join(
        [*lines, *(f"| `{name}` | {escape(text)} |" for name, _, text in recipes(registry))]
    )


def _option_line(option: dict[str, Any]) -> str:
    written = option["name"]
    if option["default"] not in ("required", "derived", "none", "") and len(option["default"]) < 60:
        written += f"={option['default']}"
    name = f"**`{written}`**" if option["main"] else f"`{written}`"
    is_plain = re.fullmatch(r"(?:integer|number|text|true or false)(?: or none)?", option["type"])
    kind = "" if is_plain else f" ({option['type']})"
    return f"- {name}{kind}: {option['help']}".replace("\n", " ")


def recipes(registry: Registry) -> list[tuple[str, str, str]]:
    """Return each recipe's name, package and description."""
    listed = []
    for entry in registry.entries(RECIPE):
        try:
            description = str(read_spec_file(entry.value).get("description", ""))
        except InputError as error:
            log.warning("Recipe %r of package %s is broken: %s", entry.name, entry.package, error)
        else:
            listed.append((entry.name, entry.package, description))
    return listed
