"""Shifts in the layout of a world. For `rename` and `distractor`, see the `edits` plugin."""

from random import Random

import attrs

from reasonlab.core import Problem
from reasonlab.plugins.toolkit.structures import Shufflable, Tabulable


@attrs.frozen
class Shuffle:
    """List a world's state and rules in another order. The order of events does not change."""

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
