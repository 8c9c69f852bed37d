import re
from random import Random

import attrs
from reasonlab.core import Problem, about, hookimpl, within


@attrs.frozen
class OldshiftShift:
    """Say some words of the prompt twice."""

    name = "oldshift"

    # Any numeric option can be swept, and then gets curves and a collapse point.
    p: float = attrs.field(default=0.3, validator=within(0, 1), metadata=about("Share of words."))

    def apply(self, problem: Problem, rng: Random) -> Problem:
        def edit(word: re.Match[str]) -> str:
            return f"{word[0]} {word[0]}" if rng.random() < self.p else word[0]

        # The text no longer matches the generator's structure, so that is dropped.
        segments = (attrs.evolve(s, text=re.sub(r"\S+", edit, s.text)) for s in problem.segments)
        return attrs.evolve(problem, segments=tuple(segments), structure=None)


REASONLAB_API = 1


@hookimpl
def reasonlab_shifts() -> list[type]:
    return [OldshiftShift]
