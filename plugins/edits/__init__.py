"""Shifts that edit a problem's text, on any generator."""

from reasonlab.core import Shift, hookimpl
from reasonlab.plugins.edits.noise import Noise


@hookimpl
def reasonlab_shifts() -> list[type[Shift]]:
    return [Noise]
