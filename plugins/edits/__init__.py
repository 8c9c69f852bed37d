"""Shifts that edit a problem's text, on any generator."""

from reasonlab.core import Shift, hookimpl
from reasonlab.plugins.edits.distractor import Distractor
from reasonlab.plugins.edits.noise import Noise
from reasonlab.plugins.edits.numbers import Numbers
from reasonlab.plugins.edits.rename import Rename


@hookimpl
def reasonlab_shifts() -> list[type[Shift]]:
    return [Noise, Rename, Distractor, Numbers]
