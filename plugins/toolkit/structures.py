"""What a problem's `structure` may offer, so that shifts and interventions need not parse text.

A generator gives its structure any of these methods, and the built-in components then use them.
"""

from collections.abc import Sequence
from random import Random
from typing import Protocol, runtime_checkable

from reasonlab.core import Problem

__all__ = [
    "Distractible",
    "Embellishable",
    "Mistakable",
    "Omittable",
    "Renamable",
    "Renumberable",
    "Scratchpadded",
    "Shufflable",
    "Simulated",
    "Simulator",
    "Structure",
    "Tabulable",
]


class Structure(Protocol):
    def rewrite(self, problem: Problem) -> Problem:
        """The problem with this structure's text, gold and steps."""


@runtime_checkable
class Renamable(Protocol):
    def renamed(self, rng: Random) -> Structure:
        """With new names for its people and things. `rename` calls it."""


@runtime_checkable
class Distractible(Protocol):
    def distracted(self, rng: Random, count: int) -> Structure:
        """With `count` more facts that do not bear on the answer. `distractor` calls it."""


@runtime_checkable
class Shufflable(Protocol):
    def shuffled(self, rng: Random) -> Structure:
        """With its facts in another order. `shuffle` and `reorder` call it."""


@runtime_checkable
class Omittable(Protocol):
    def omitted(self, rng: Random) -> Structure:
        """Without one fact that the answer needs. `omit` calls it, and replaces the gold."""


@runtime_checkable
class Embellishable(Protocol):
    def embellished(self, rng: Random) -> tuple[Structure, int]:
        """With a remark on its own people and things that changes nothing, and the number in that
        remark. `noop` calls it."""


@runtime_checkable
class Renumberable(Protocol):
    def renumbered(self, rng: Random) -> Structure | None:
        """With other numbers and another answer, if there are any. `numbers` calls it."""


@runtime_checkable
class Tabulable(Protocol):
    def tabled(self) -> Structure:
        """With its facts as tables. `table` calls it."""


@runtime_checkable
class Mistakable(Protocol):
    def mistaken(self, rng: Random) -> tuple[Sequence[str], str]:
        """Steps with one slip, and the wrong answer that they reach. `repair` calls it."""


@runtime_checkable
class Scratchpadded(Protocol):
    @property
    def scratchpad(self) -> str:
        """The form of a line that records one step. `scratchpad` asks for it."""


class Simulator(Protocol):
    @property
    def usage(self) -> str:
        """What a call's argument is, in words."""

    def take(self, named: str) -> str:
        """Take the named step, and say what came of it."""


@runtime_checkable
class Simulated(Protocol):
    def simulator(self) -> Simulator:
        """A fresh simulator at the starting state. `tools` offers it to the model."""
