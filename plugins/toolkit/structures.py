"""Optional methods of a problem's `structure`, which save shifts and interventions parsing text.

A generator may give its structure any of these methods, and the built-in components then use them.
"""

from collections.abc import Sequence
from random import Random
from typing import Literal, Protocol, runtime_checkable

from reasonlab.core import Problem

__all__ = [
    "Amendable",
    "Choosable",
    "Distractible",
    "Embellishable",
    "Mistakable",
    "Omittable",
    "Paddable",
    "Recordable",
    "Renamable",
    "Renumberable",
    "Scratchpadded",
    "Shufflable",
    "Simulated",
    "Simulator",
    "Structure",
    "Symbolisable",
    "Tabulable",
    "Twistable",
]


class Structure(Protocol):
    def rewrite(self, problem: Problem) -> Problem:
        """Return the problem with this structure's text, gold answer and gold steps.

        It also sets the choices, the format and the structure's own factors. The factor "shortcut"
        lists the wrong answers that a shortcut would give. A stale one must be dropped.
        """


@runtime_checkable
class Renamable(Protocol):
    def renamed(self, rng: Random) -> Structure:
        """Return a copy with new names for its people and things. `rename` calls this."""


@runtime_checkable
class Distractible(Protocol):
    def distracted(self, rng: Random, count: int) -> Structure:
        """Return a copy with `count` more facts, all irrelevant. `distractor` calls this."""


@runtime_checkable
class Shufflable(Protocol):
    def shuffled(self, rng: Random) -> Structure:
        """Return a copy with its facts in another order. `shuffle` and `reorder` call this."""


@runtime_checkable
class Omittable(Protocol):
    def omitted(self, rng: Random) -> Structure:
        """Return a copy that lacks one fact which the answer needs.

        `omit` calls this, and replaces the gold answer.
        """


@runtime_checkable
class Embellishable(Protocol):
    def embellished(self, rng: Random) -> tuple[Structure, int]:
        """Return a copy with an irrelevant remark, and the number in that remark.

        The remark is about the problem's own people and things. `noop` calls this.
        """


@runtime_checkable
class Paddable(Protocol):
    def padded(self, rng: Random) -> Structure:
        """Return a copy with a remark like that of `embellished`, but with no lure.

        The remark has the same place and about the same length. `placebo` calls this.
        """


@runtime_checkable
class Amendable(Protocol):
    def amended(self, rng: Random) -> Structure | None:
        """Return a copy with a remark that changes the answer, or None. `relevant` calls this.

        The remark is placed as that of `embellished` is. The answer needs as many steps as before.
        """


@runtime_checkable
class Choosable(Protocol):
    def with_choices(self, rng: Random, count: int) -> Structure:
        """Return a copy with options, the gold in a random position. `choices` calls this."""


@runtime_checkable
class Symbolisable(Protocol):
    def symbolised(self, rng: Random) -> Structure:
        """Return a copy with unfamiliar symbols for its names. `symbols` calls this."""


@runtime_checkable
class Recordable(Protocol):
    def as_records(self, rng: Random, layout: Literal["table", "json"]) -> Structure:
        """Return a copy that gives its facts as a table or as JSON. `records` calls this."""


@runtime_checkable
class Twistable(Protocol):
    def twisted(self, rng: Random) -> Structure | None:
        """Return a well-known puzzle with one condition changed, or None. `twist` calls this."""


@runtime_checkable
class Renumberable(Protocol):
    def renumbered(self, rng: Random) -> Structure | None:
        """Return a copy with other numbers and another answer, or None. `numbers` calls this."""


@runtime_checkable
class Tabulable(Protocol):
    def tabled(self) -> Structure:
        """Return a copy that gives its facts as tables. `table` calls this."""


@runtime_checkable
class Mistakable(Protocol):
    def mistaken(self, rng: Random) -> tuple[Sequence[str], str]:
        """Return steps with one mistake, and the wrong answer they reach. `repair` calls this."""


@runtime_checkable
class Scratchpadded(Protocol):
    @property
    def scratchpad(self) -> str:
        """The template of a line that records one step. `scratchpad` puts it in the prompt."""


class Simulator(Protocol):
    @property
    def usage(self) -> str:
        """A description of the argument that `take` expects."""

    def take(self, named: str) -> str:
        """Take the named step, and return a description of the result."""


@runtime_checkable
class Simulated(Protocol):
    def simulator(self) -> Simulator:
        """Return a new simulator in the initial state. `tools` offers it to the model."""
