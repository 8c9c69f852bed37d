"""Yes-or-no questions of four hidden types."""

from collections.abc import Callable, Iterator
from itertools import count, pairwise
from random import Random
from typing import Literal

import attrs

from reasonlab.core import Problem, Segment, Split, about, derive_rng, derive_seed
from reasonlab.plugins.toolkit.answers import WordFormat

Type = Literal["simple", "negation", "compositional", "transitive"]

_THINGS = {
    True: "sparrow horse salmon beetle rabbit lizard whale goat spider frog tiger crow".split(),
    False: "spoon brick ladder kettle pebble wagon candle hammer pillow bottle violin coin".split(),
}
_LOOKS = "small large old young grey brown spotted heavy distant familiar ordinary rare".split()
_PLACES = "garden barn picture story museum valley market harbour".split()
_NAMES = "Ada Ben Cleo Dev Eli Fay Gus Hana Ivo Jun Kai Lia".split()
_ORDERS = (("is taller than", "is shorter than"), ("is older than", "is younger than"), (">", "<"))
# Every type uses every frame, so the frame does not reveal the type.
_FRAMES = (
    "Is it true that {}?",
    "Can we say that {}?",
    "True or false: {}.",
    "Does it hold that {}?",
)
_FORMAT = WordFormat(("yes", "no"), "yes or no")

_Question = tuple[str, str, list[str]]
"""Premises, a statement, and the steps that decide it."""


def _fact(rng: Random, animal: bool) -> tuple[str, str]:
    thing = rng.choice(_THINGS[animal])
    subject = f"the {rng.choice(_LOOKS)} {thing} in the {rng.choice(_PLACES)}"
    return subject, f"A {thing} is {'' if animal else 'not '}an animal."


def _simple(rng: Random, truth: bool) -> _Question:
    subject, step = _fact(rng, truth)
    return "", f"{subject} is an animal", [step]


def _negation(rng: Random, truth: bool) -> _Question:
    subject, step = _fact(rng, not truth)
    return "", f"{subject} is {rng.choice(('not', 'not', 'in no way'))} an animal", [step]


def _compositional(rng: Random, truth: bool) -> _Question:
    word = rng.choice(("and", "or"))
    cases = [(a, b) for a in (True, False) for b in (True, False)]
    matching = [case for case in cases if (all if word == "and" else any)(case) == truth]
    (left, first), (right, second) = (_fact(rng, animal) for animal in rng.choice(matching))
    return "", f"{left} is an animal {word} {right} is an animal", [first, second]


def _transitive(rng: Random, truth: bool) -> _Question:
    names, (more, less) = rng.sample(_NAMES, rng.choice((3, 4))), rng.choice(_ORDERS)

    def comparison(a: str, b: str) -> str:
        return f"{a} {more} {b}" if rng.random() < 0.5 else f"{b} {less} {a}"

    links = [f"{comparison(a, b)}. " for a, b in pairwise(names)]
    first, last = names[0], names[-1]
    steps = [f"{first} {more} {name}." for name in names[1:]]
    return (
        "".join(rng.sample(links, len(links))),
        comparison(first, last) if truth else comparison(last, first),
        steps,
    )


_TYPES: dict[str, Callable[[Random, bool], _Question]] = {
    "simple": _simple,
    "negation": _negation,
    "compositional": _compositional,
    "transitive": _transitive,
}


@attrs.frozen
class Binary:
    """Yes-or-no questions: simple facts, negations, compositions and transitive comparisons.

    The type is a hidden factor, `reasoning_type`. Answers are balanced within each type, and no
    test question is ever drawn for training.
    """

    name = "binary"
    provides = ("question",)
    default_model = "bow"

    types: tuple[Type, ...] = attrs.field(
        default=("simple", "simple", "negation", "compositional", "transitive"),
        validator=attrs.validators.min_len(1),
        metadata=about("The types to draw. One that is listed twice is twice as common."),
    )

    def generate(self, seed: int, split: Split) -> Iterator[Problem]:
        for number in count():
            rng = derive_rng(seed, self.name, split, number)
            kind, truth = rng.choice(self.types), rng.random() < 0.5
            while True:
                premises, statement, steps = _TYPES[kind](rng, truth)
                if derive_seed(premises, statement) % 2 == (split == "test"):
                    break
            yield Problem(
                id=f"binary-{seed}-{number}",
                segments=(Segment("question", premises + rng.choice(_FRAMES).format(statement)),),
                format=_FORMAT,
                gold="yes" if truth else "no",
                gold_steps=tuple(steps),
                factors={"reasoning_type": kind},
            )
