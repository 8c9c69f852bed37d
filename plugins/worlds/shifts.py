"""Shifts in how a world is laid out. `rename` and `distractor` also work on real questions."""

from random import Random

import attrs

from reasonlab.core import Problem


@attrs.frozen
class Shuffle:
    """Tell a world's state, and its rules, in another order. Its rules still say what comes
    when."""

    name = "shuffle"
    needs = ("state", "rule")

    def apply(self, problem: Problem, rng: Random) -> Problem | None:
        world = problem.structure
        return world.shuffled(rng).rewrite(problem) if hasattr(world, "shuffled") else None


@attrs.frozen
class Tabulate:
    """Give a world's state and rules as tables instead of sentences."""

    name = "table"
    needs = ("state", "rule")

    def apply(self, problem: Problem, rng: Random) -> Problem | None:
        world = problem.structure
        return world.tabled().rewrite(problem) if hasattr(world, "tabled") else None
