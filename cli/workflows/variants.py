"""Finding the axis of each sort of variant that a generator's file brings."""

from collections.abc import Iterable
from typing import Any, Protocol, runtime_checkable

import attrs

from reasonlab.core.api.bases import BaseShift, adapt
from reasonlab.core.api.errors import InputError
from reasonlab.core.store.results import ShiftTraits
from reasonlab.plugins.toolkit.probe import PROBE_AXES
from reasonlab.registry.discovery import Registry


@runtime_checkable
class Varied(Protocol):
    """A generator among whose problems some are variants of others."""

    def variant_shifts(self) -> dict[str, str | None]:
        """Return the name of each sort of variant, with its axis if the rows state one."""


def variant_shifts(generators: Iterable[Any], registry: Registry) -> dict[str, dict[str, Any]]:
    """Return the traits of each sort of variant. An installed shift of that name lends its own."""
    stated = {
        name: axis
        for generator in generators
        if isinstance(generator, Varied)
        for name, axis in generator.variant_shifts().items()
    }
    installed = {entry.name: entry.value for entry in registry.entries("shift")} if stated else {}
    traits = {}
    for name, axis in stated.items():
        declared = adapt(installed.get(name), BaseShift)
        if not isinstance(axis := axis or declared.axis, str):
            raise InputError(
                f"The variants with the shift {name!r} have no `axis`, and no installed shift "
                f"gives them one. Add that column, with one of {', '.join(PROBE_AXES)}, or a name "
                "of your own."
            )
        shift = ShiftTraits(
            axis,
            declared.keeps_answerable is not False,
            placebo=declared.placebo is True,
            symmetric=declared.symmetric is True,
        )
        traits[name] = attrs.asdict(shift)
    return traits
