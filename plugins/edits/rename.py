"""New names for the same people."""

import re
from collections.abc import Callable
from random import Random

import attrs

from reasonlab.core import Problem
from reasonlab.plugins.toolkit.names import HE, SHE
from reasonlab.plugins.toolkit.structures import (
    Renamable,
)

_CAPITALISED = re.compile(r"\b[A-Z][a-z]+\b")
_POOLS = dict.fromkeys(SHE, SHE) | dict.fromkeys(HE, HE)
_ABOUT_SPELLING = re.compile(
    r"\b(?:letters? (?:in|of|long)|spell|alphabet|initial\b|vowel|syllable|names?\b.*\bletters)",
    re.IGNORECASE,
)
# An unlisted name shows itself by what a person does, and by the pronoun that follows.
_ACTING = re.compile(
    r"\b([A-Z][a-z]{2,})(?='s |’s | (?:had|bought|went|got|can|will|and|[a-z]+(?:s|ed))\b)"
)
_PRONOUN = re.compile(r"\b(?:(she|her)|he|his|him)\b", re.IGNORECASE)
_NOT_NAMES = frozenset(
    "the then after when while they she there this that what who which how each one "
    "today yesterday tomorrow everyone someone here mom dad mother father grandma "
    "grandpa let monday tuesday wednesday thursday friday saturday sunday january "
    "february march april may june july august september october november december".split()
)


@attrs.frozen
class Rename:
    """Give the people or things of a problem new names, in its gold too.

    A real question is skipped, and counted, if it names nobody, if it is about spelling, or if
    the name may be a real person's whose facts the question does not show.
    """

    name = "rename"
    axis = "surface"
    changes_gold = True
    needs = ("question",)

    def apply(self, problem: Problem, rng: Random) -> Problem | None:
        if isinstance(problem.structure, Renamable):
            return problem.structure.renamed(rng).rewrite(problem)
        shown = any(segment.role == "context" for segment in problem.segments)
        if _ABOUT_SPELLING.search(problem.question) or (problem.passages and not shown):
            return None
        asked = " ".join(segment.text for segment in problem.segments if segment.role != "context")
        everything = " ".join(
            [problem.question, *problem.gold_steps, *(p.text for p in problem.passages)]
        )
        taken, new = set(_CAPITALISED.findall(everything)), {}
        for name, pool in _people(asked, shown).items():
            if free := [other for other in pool if other not in taken]:
                new[name] = rng.choice(free)
                taken.add(new[name])
        return (
            reworded(problem, lambda text: _CAPITALISED.sub(lambda w: new.get(w[0], w[0]), text))
            if new
            else None
        )


def _people(text: str, self_contained: bool) -> dict[str, tuple[str, ...]]:
    people = {word: _POOLS[word] for word in _CAPITALISED.findall(text) if word in _POOLS}
    for actor in _ACTING.finditer(text) if re.search(r"\d", text) else ():
        name, pronoun = actor[1], _PRONOUN.search(text, actor.end())
        common = name.lower() in _NOT_NAMES or re.search(
            rf"\b{name.lower().removesuffix('s')}|\b(?i:in|the|at|on|of|a) {name}", text
        )
        # Any word has a capital at the start of a sentence.
        if not common and (
            (pronoun and actor.start() == 0) or re.search(rf"[a-z,] {name}\b", text)
        ):
            people.setdefault(name, SHE if pronoun and pronoun[1] else HE)
    # "Isaac Newton" and "St. Louis" are names that knowledge hangs on.
    return {
        name: pool
        for name, pool in people.items()
        if self_contained
        or not re.search(
            rf"\b{name} [A-Z][a-z]|\b(?:St\.?|San|Saint|Lake|Mount|King|Queen|Fort) {name}\b", text
        )
    }


def reworded(problem: Problem, change: Callable[[str], str]) -> Problem:
    return attrs.evolve(
        problem,
        segments=tuple(attrs.evolve(one, text=change(one.text)) for one in problem.segments),
        gold=problem.gold if problem.gold is None or problem.choices else change(problem.gold),
        gold_steps=tuple(map(change, problem.gold_steps)),
        choices={label: change(text) for label, text in problem.choices.items()},
        passages=tuple(attrs.evolve(one, text=change(one.text)) for one in problem.passages),
    )
