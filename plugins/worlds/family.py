"""What a family of worlds must say: how one is drawn, worded, simulated and talked about."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import product
from random import Random
from typing import ClassVar, Literal, NamedTuple

Fact = tuple[str, ...]
"""A kind, then its names. The first name is unique within the kind."""

Index = Mapping[str, Mapping[str, Fact]]
"""The rest of each fact, by its kind and first name. A fact's place in the text is lost here."""

State = dict[str, str]
Claim = tuple[int, str, str]
"""Where in a sentence it is made, of what, and the value that it gives."""

BEING = (
    r"(?:(?:now|then|still|initially|currently|finally|will|also|originally) )*"
    r"(?:is|was|be|becomes|became|remains|equals|=|:|->|→)"
    r"(?: (?:now|then|still|initially|currently|left|equal to))*"
)


class Form(NamedTuple):
    """A kind of fact as a sentence, and as a row under `headers` if it fits a table."""

    role: Literal["state", "rule", "question"]
    sentence: str
    headers: tuple[str, ...] = ()


def labels(letters: str, count: int) -> Sequence[str]:
    """At least `count` short names: single letters if there are enough, else pairs."""
    return letters if count <= len(letters) else _pairs(letters)


@lru_cache
def _pairs(letters: str) -> list[str]:
    return ["".join(pair) for pair in product(letters, repeat=2)]


def walk(rng: Random, size: int, depth: int) -> list[int]:
    """Places from 0 to `size`, each other than the last. Where it can, it ends anywhere alike."""
    places = [rng.randrange(size)]
    for _ in range(depth):
        places.append((places[-1] + rng.randrange(1, size)) % size)
    if depth > 1 and size > 2:
        places[-1] = rng.randrange(size)
        while places[-2] in (places[-1], places[-3]):
            places[-2] = rng.randrange(size)
    return places


def any_of(names: Sequence[str] | Mapping[str, object]) -> str:
    """A pattern that captures one of these names, in a sentence in lower case."""
    return rf"\b({'|'.join(re.escape(name.lower()) for name in names)})\b"


class Family:
    """Every step matters. In a chain, each is one-to-one on states and moves the value that is
    asked for, so leaving one out changes the answer."""

    pool: ClassVar[Sequence[str]]
    """Familiar names, of which a world draws `width`."""
    width: ClassVar[int]
    forms: ClassVar[Mapping[str, Form]]
    wanted: ClassVar[str]
    """What an answer is, in words."""
    unit: ClassVar[str] = ""
    """The word before a step's label, as in "day 3". Without one, no state ever changes."""
    step_name: ClassVar[str] = ""
    """What a step's label names, if there is no `unit`."""

    def draw(self, rng: Random, names: Sequence[str], depth: int) -> list[Fact]:
        """A world whose text shows `names` in their order."""
        raise NotImplementedError

    def distractors(self, index: Index, rng: Random, count: int) -> list[Fact]:
        raise NotImplementedError

    def names(self, index: Index) -> list[str]:
        """The names that could be anything else."""
        raise NotImplementedError

    def answers(self, index: Index) -> tuple[str, ...]:
        raise NotImplementedError

    def start(self, index: Index) -> State:
        raise NotImplementedError

    def plan(self, index: Index) -> list[str]:
        """The label of each step that happens, in order."""
        raise NotImplementedError

    def apply(self, index: Index, state: State, label: str, slip: bool) -> str:
        """Take a step, and say what it did. With `slip`, it wrongly changes nothing.

        Raises `KeyError` for a step that does not exist or cannot be taken yet.
        """
        raise NotImplementedError

    def answer(self, index: Index, state: State) -> str:
        raise NotImplementedError

    def solve(self, index: Index, slip: int | None = None) -> tuple[list[str], str]:
        """The steps and the answer. With `slip`, that step wrongly changes nothing."""
        state, plan = self.start(index), self.plan(index)
        steps = [self.apply(index, state, label, at == slip) for at, label in enumerate(plan)]
        return steps, self.answer(index, state)

    def mistaken(self, index: Index, rng: Random) -> tuple[list[str], str]:
        """Steps with one slip in them, carried through to a wrong answer."""
        return self.solve(index, rng.randrange(len(self.plan(index))))

    def fixed_state(self, index: Index, state: State) -> State:
        """Without a `unit`: all that a model may rightly claim, given the last state."""
        raise NotImplementedError

    def claims(self, index: Index, sentence: str) -> Iterator[Claim]:
        """What a sentence in lower case says of the state, with names in lower case."""
        raise NotImplementedError

    def scratchpad(self, index: Index) -> str:
        """The form of a line that records one step."""
        raise NotImplementedError

    def cells(self, fact: Fact) -> Sequence[str]:
        """What fills a fact's sentence or row."""
        return fact[1:]
