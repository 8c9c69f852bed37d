"""DataAlchemy (arXiv:2508.01191): its task, its shifts and its theory."""

from reasonlab.core import Analysis, Atoms, Generator, Shift, Transformation, hookimpl
from reasonlab.plugins.alchemy.generator import Alchemy
from reasonlab.plugins.alchemy.laws import Laws
from reasonlab.plugins.alchemy.shifts import Depth, ElementShift, Length, Task, Unseen
from reasonlab.plugins.alchemy.symbols import (
    Atbash,
    Cycle,
    Deal,
    Digits,
    Letters,
    Reverse,
    Rot,
    Swap,
)
from reasonlab.plugins.alchemy.theory import Theory
from reasonlab.plugins.alchemy.transition import Transition


@hookimpl
def reasonlab_atoms() -> list[type[Atoms]]:
    return [Letters, Digits]


@hookimpl
def reasonlab_transformations() -> list[type[Transformation]]:
    return [Rot, Cycle, Reverse, Swap, Deal, Atbash]


@hookimpl
def reasonlab_generators() -> list[type[Generator]]:
    return [Alchemy]


@hookimpl
def reasonlab_shifts() -> list[type[Shift]]:
    return [Task, ElementShift, Length, Depth, Unseen]


@hookimpl
def reasonlab_analyses() -> list[type[Analysis]]:
    return [Theory, Laws, Transition]
