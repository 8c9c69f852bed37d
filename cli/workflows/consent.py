"""Telling the user which hosts, files and plugins a run will use, before it uses them."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from reasonlab.core.api.access import accesses, describe_accesses
from reasonlab.core.api.bases import Access
from reasonlab.core.api.errors import InputError
from reasonlab.registry.building import Builder
from reasonlab.registry.discovery import Registry
from reasonlab.registry.specs import as_list, take_label

log = logging.getLogger("reasonlab")

Confirm = Callable[[Sequence[Access]], None]
"""A callback that receives a spec file's risky accesses, and raises to refuse them."""

_KINDS = {"model": "backend", "answer_format": "format"}


def announce(components: Any) -> list[Access]:
    """Log and return the hosts, files and remote code that these components will access."""
    planned = accesses(components)
    for line in describe_accesses(planned):
        log.info("%s", line)
    return planned


def flag_accesses(flags: Mapping[str, Any], registry: Registry) -> list[Access]:
    """Return the accesses of the components named by flags, which need no confirmation."""
    builder, cwd, built = Builder(registry), Path.cwd(), []
    for key, value in flags.items():
        if not value or key in ("n", "seed"):
            continue
        for item in as_list(value):
            item = take_label(item)[0]
            built.append(
                builder.build_stacks(item, cwd)
                if key == "shift"
                else builder.build(_KINDS.get(key, key), item, cwd)
            )
    return accesses(built)


@contextmanager
def explain_missing_plugins(spec: Mapping[str, Any], registry: Registry) -> Iterator[None]:
    """If a stored spec has an unknown component, name the plugin files that its run loaded."""
    try:
        yield
    except InputError as error:
        versions = spec.get("versions")
        files = (
            [name for name in versions if name.endswith(".py")]
            if isinstance(versions, dict)
            else []
        )
        absent = [name for name in files if name not in registry.packages]
        if "Unknown " not in str(error) or not absent:
            raise
        flags = " ".join(f"--plugin {name}" for name in absent)
        raise InputError(
            f"{str(error).partition('. ')[0]}. This run was made with {' and '.join(absent)}, "
            f"which is not loaded by default. If you have it and trust it, add {flags}."
        ) from error
