"""DataAlchemy (arXiv:2508.01191): its task, its shifts and its theory."""

from reasonlab.core import Analysis, Atoms, Generator, Shift, Transformation, hookimpl
from reasonlab.plugins.alchemy.generator import Alchemy
from reasonlab.plugins.alchemy.laws import Laws
from reasonlab.plugins.alchemy.shifts import Depth, ElementShift, Length, Task
from reasonlab.plugins.alchemy.symbols import Cycle, Digits, Letters, Reverse, Rot
from reasonlab.plugins.alchemy.theory import Theory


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


@hookimpl
def reasonlab_analyses() -> list[type[Analysis]]:
    return [Theory, Laws]
