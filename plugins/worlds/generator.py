"""The generator `world`."""

from collections.abc import Iterator
from itertools import count
from typing import Literal

import attrs

from reasonlab.core import Problem, Split, Trace, Verdict, about, derive_rng, derive_seed, within
from reasonlab.plugins.worlds.checking import check_states
from reasonlab.plugins.worlds.world import FAMILIES, World


@attrs.frozen
class Worlds:
    """A state, rules and a question in English, with gold steps from a simulator.

    `state` swaps keys among boxes, `toolbox` asks which of several tools leads to a goal,
    `symbolic` chains definitions, and `horizon` follows a walk on a ring road whose last day
    depends on the first. `tool` passes a part along benches, which is another test of state
    tracking. Every step affects the answer, and no test world appears in the training split.
    """

    name = "world"
    provides = ("state", "rule", "question")

    family: Literal["state", "tool", "symbolic", "horizon", "toolbox"] = attrs.field(
        default="state", metadata=about("The kind of world. Each tests a different skill.")
    )
    depth: int = attrs.field(
        default=3, validator=within(1, 100), metadata=about("The number of steps to the answer.")
    )
    width: int | None = attrs.field(
        default=None,
        validator=within(2, 8),
        metadata=about("Boxes (5 by default), tools (4), given symbols (3) or towns (5)."),
    )

    def generate(self, seed: int, split: Split) -> Iterator[Problem]:
        family = FAMILIES[self.family]
        prefix = f"{self.family}-{self.depth}-{seed}"
        for number in count():
            rng = derive_rng(self.name, prefix, split, number)
            # A hash of the world's names, in order, decides which split it belongs to.
            while True:
                names = rng.sample(family.pool, self.width or family.width)
                if derive_seed(*names) % 2 == (split == "test"):
                    break
            world = World(self.family, family.draw(rng, names, self.depth))
            yield Problem(id=f"{prefix}-{number}", **world.problem_fields())

    def easier(self) -> "Worlds | None":
        return attrs.evolve(self, depth=self.depth // 2) if self.depth > 1 else None

    def check_steps(self, trace: Trace) -> Verdict:
        return check_states(trace)
