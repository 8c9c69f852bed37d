"""Telling the user which libraries are missing, with the command that installs them."""

import re
from importlib import metadata
from typing import Any

from reasonlab.core.api.bases import BaseComponent, adapt
from reasonlab.core.api.errors import InputError
from reasonlab.core.api.options import is_component, option_fields, walk

# Other modules have the name of their distribution, apart from "_" for "-".
_DISTRIBUTION_OF_MODULE = {"sklearn": "scikit-learn"}


def missing_requirements(component: Any) -> list[str]:
    """Return the distributions that a component, or its class, `requires` but cannot find."""
    cls = component if isinstance(component, type) else type(component)
    requires = adapt(component, BaseComponent).requires
    # An option may have this name too, and a property has no value on the class.
    is_option = any(field.name == "requires" for field in option_fields(cls))
    if is_option or not isinstance(requires, str | tuple | list):
        return []
    names = [requires] if isinstance(requires, str) else requires
    return [name for name in names if not _is_installed(name)]


def check_requirements(kind: str, component: Any) -> None:
    """Raise `InputError` if this component, or one nested in it, lacks a library."""
    parts = filter(is_component, walk(component))
    if missing := [name for part in parts for name in missing_requirements(part)]:
        raise InputError(_message(f"{kind.capitalize()} {component.name!r}", missing))


def explain_missing_dependency(error: BaseException) -> str | None:
    """Return a message if `error` was caused by importing a missing dependency of reasonlab.

    This covers libraries that only some inputs or commands need, such as pyarrow for Parquet.
    """
    cause = error if isinstance(error, ModuleNotFoundError) else error.__cause__
    if not isinstance(cause, ModuleNotFoundError) or not cause.name:
        return None
    name = _DISTRIBUTION_OF_MODULE.get(cause.name, cause.name.replace("_", "-"))
    dependencies = {re.split(r"[^\w.-]", line)[0] for line in metadata.requires("reasonlab") or ()}
    return _message("This command", [name]) if name in dependencies else None


def install_command(names: list[str]) -> str:
    return f"pip install {' '.join(names)}"


def _message(subject: str, missing: list[str]) -> str:
    names = list(dict.fromkeys(missing))
    verb, pronoun = ("is", "it") if len(names) == 1 else ("are", "them")
    return (
        f"{subject} needs {', '.join(names)}, which {verb} not installed. "
        f"To install {pronoun}: {install_command(names)}"
    )


def _is_installed(name: str) -> bool:
    try:
        metadata.distribution(name)
    except metadata.PackageNotFoundError:
        return False
    return True
