"""DataAlchemy (arXiv:2508.01191): its task, its shifts and its theory."""

from reasonlab.core import Atoms, Generator, Shift, Transformation, hookimpl
from reasonlab.plugins.alchemy.generator import Alchemy
from reasonlab.plugins.alchemy.shifts import Depth, ElementShift, Length, Task
from reasonlab.plugins.alchemy.symbols import Cycle, Digits, Letters, Reverse, Rot


@hookimpl
def reasonlab_atoms() -> list[type[Atoms]]:
    return [Letters, Digits]


@hookimpl
def reasonlab_transformations() -> list[type[Transformation]]:
    return [Rot, Cycle, Reverse]


@hookimpl
def reasonlab_generators() -> list[type[Generator]]:
    return [Alchemy]


@hookimpl
def reasonlab_shifts() -> list[type[Shift]]:
    return [Task, ElementShift, Length, Depth]
