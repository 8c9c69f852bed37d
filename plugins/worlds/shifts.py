"""Shifts in how a world is laid out. `rename` and `distractor` also work on real questions."""

from random import Random

import attrs

from reasonlab.core import Problem
from reasonlab.plugins.toolkit.structures import (
    Shufflable,
    Tabulable,
)


@attrs.frozen
class Shuffle:
    """Tell a world's state, and its rules, in another order. Its rules still say what comes
    when."""

    name = "shuffle"
    axis = "order"
    needs = ("state", "rule")

    def apply(self, problem: Problem, rng: Random) -> Problem | None:
        world = problem.structure
        return world.shuffled(rng).rewrite(problem) if isinstance(world, Shufflable) else None


@attrs.frozen
class Tabulate:
    """Give a world's state and rules as tables instead of sentences."""

    name = "table"
    axis = "surface"
    needs = ("state", "rule")

    def apply(self, problem: Problem, rng: Random) -> Problem | None:
        world = problem.structure
        return world.tabled().rewrite(problem) if isinstance(world, Tabulable) else None
