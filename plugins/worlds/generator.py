"""Drawing worlds."""

from collections.abc import Iterator
from itertools import count
from typing import Literal

import attrs

from reasonlab.core import Problem, Split, Trace, Verdict, about, derive_rng, derive_seed, within
from reasonlab.plugins.worlds.checking import check_states
from reasonlab.plugins.worlds.world import FAMILIES, World


@attrs.frozen
class Worlds:
    """A state, rules and a query in English, with a simulator's gold steps.

    `state` swaps keys among boxes, `toolbox` asks which of several tools leads to a goal,
    `symbolic` chains definitions, and `horizon` walks a ring road whose last day depends on the
    first. `tool` passes a part along benches, which tests state tracking in other words. Every
    step matters, and no test world is ever drawn for training.
    """

    name = "world"
    provides = ("state", "rule", "question")

    family: Literal["state", "tool", "symbolic", "horizon", "toolbox"] = attrs.field(
        default="state", metadata=about("The failure to isolate.")
    )
    depth: int = attrs.field(
        default=3, validator=within(1, 100), metadata=about("Steps to the answer.")
    )
    width: int | None = attrs.field(
        default=None,
        validator=within(2, 8),
        metadata=about("Boxes (5 by default), tools (4), given symbols (3) or towns (5)."),
    )

    def generate(self, seed: int, split: Split) -> Iterator[Problem]:
        family = FAMILIES[self.family]
        stem = f"{self.family}-{self.depth}-{seed}"
        for number in count():
            rng = derive_rng(self.name, stem, split, number)
            # The order of a world's names decides its split.
            while True:
                names = rng.sample(family.pool, self.width or family.width)
                if derive_seed(*names) % 2 == (split == "test"):
                    break
            world = World(self.family, family.draw(rng, names, self.depth))
            yield Problem(id=f"{stem}-{number}", **world.posed())

    def easier(self) -> "Worlds | None":
        return attrs.evolve(self, depth=self.depth // 2) if self.depth > 1 else None

    def check_steps(self, trace: Trace) -> Verdict:
        return check_states(trace)
