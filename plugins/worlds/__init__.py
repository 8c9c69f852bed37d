"""Small worlds described in English, each with a simulator that knows every intermediate state."""

from reasonlab.core import Analysis, Generator, Shift, hookimpl
from reasonlab.plugins.worlds.diagnosis import Diagnosis
from reasonlab.plugins.worlds.generator import Worlds
from reasonlab.plugins.worlds.metrics import WorldMetrics
from reasonlab.plugins.worlds.shifts import Shuffle, Tabulate


@hookimpl
def reasonlab_generators() -> list[type[Generator]]:
    return [Worlds]


@hookimpl
def reasonlab_shifts() -> list[type[Shift]]:
    return [Shuffle, Tabulate]


@hookimpl
def reasonlab_analyses() -> list[type[Analysis]]:
    return [WorldMetrics, Diagnosis]
