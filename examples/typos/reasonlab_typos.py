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
        def slip(match: re.Match[str]) -> str:
            # Both draws are always made, so a word that is hit at one p is hit at every higher p.
            word, luck, at = match[0], rng.random(), rng.randrange(1, len(match[0]) - 2)
            return word[:at] + word[at + 1] + word[at] + word[at + 2 :] if luck < self.p else word

        segments = (
            attrs.evolve(s, text=re.sub(r"\b[a-z]{4,}\b", slip, s.text)) for s in problem.segments
        )
        return attrs.evolve(problem, segments=tuple(segments), structure=None)


@hookimpl
def reasonlab_shifts() -> list[type]:
    return [Typos]
