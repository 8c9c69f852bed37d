"""A shift axis. Its numeric option gets sweeps, intervals, charts and a collapse point."""

import re
from random import Random

import attrs

from reasonlab.core import Problem, about, hookimpl, within

REASONLAB_API = 1


@attrs.frozen
class Typos:
    """Swap two inner letters of some long words. A person still reads them with ease."""

    name = "typos"
    needs = ("question",)

    p: float = attrs.field(default=0.3, validator=within(0, 1), metadata=about("Share of words."))

    def apply(self, problem: Problem, rng: Random) -> Problem:
        def swap_letters(match: re.Match[str]) -> str:
            # Both draws are always made, so a word that is hit at one p is hit at every higher p.
            word = match[0]
            draw, index = rng.random(), rng.randrange(1, len(word) - 2)
            if draw >= self.p:
                return word
            return word[:index] + word[index + 1] + word[index] + word[index + 2 :]

        segments = (
            attrs.evolve(segment, text=re.sub(r"\b[a-z]{4,}\b", swap_letters, segment.text))
            for segment in problem.segments
        )
        return attrs.evolve(problem, segments=tuple(segments), structure=None)


@hookimpl
def reasonlab_shifts() -> list[type]:
    return [Typos]
