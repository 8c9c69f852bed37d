"""Telling the user what a run will reach before it does, and what a stored run needs."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from reasonlab.core.api.access import accesses, described
from reasonlab.core.api.bases import Access
from reasonlab.core.api.errors import InputError
from reasonlab.registry.building import Builder
from reasonlab.registry.discovery import Registry
from reasonlab.registry.specs import as_list, take_label

log = logging.getLogger("reasonlab")

Confirm = Callable[[Sequence[Access]], None]
"""Is given the risky accesses that a spec file asks for, and raises to refuse them."""

_KINDS = {"model": "backend", "answer_format": "format"}


def announce(components: Any) -> list[Access]:
    """Say what these components will reach. Nothing has been checked or called yet."""
    found = accesses(components)
    for line in described(found):
        log.info("%s", line)
    return found


def typed_accesses(flags: Mapping[str, Any], registry: Registry) -> list[Access]:
    """Those of the components that the user named, which need no asking."""
    builder, here, built = Builder(registry), Path.cwd(), []
    for key, given in flags.items():
        for item in as_list(given) if given and key not in ("n", "seed") else ():
            item = take_label(item)[0]
            built.append(
                builder.build_stacks(item, here)
                if key == "shift"
                else builder.build(_KINDS.get(key, key), item, here)
            )
    return accesses(built)


@contextmanager
def naming_plugins(spec: Mapping[str, Any], registry: Registry) -> Iterator[None]:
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
            f"which is never loaded unasked. If you have it and trust it, add {flags}."
        ) from error
