"""The interface of a family of worlds: how to sample, describe, simulate and check them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import product
from random import Random
from typing import ClassVar, Literal, NamedTuple

Fact = tuple[str, ...]
"""A kind of fact followed by its arguments. The first argument is unique within the kind."""

Index = Mapping[str, Mapping[str, Fact]]
"""Each fact's remaining arguments, by its kind and first argument."""

State = dict[str, str]
Claim = tuple[int, str, str]
"""A claim's offset in its sentence, its subject, and the value that it gives the subject."""

# Matches "is", "is now", "will be", "=" and other ways to link a subject to its value.
COPULA = (
    r"(?:(?:now|then|still|initially|currently|finally|will|also|originally) )*"
    r"(?:is|was|be|becomes|became|remains|equals|=|:|->|→)"
    r"(?: (?:now|then|still|initially|currently|left|equal to))*"
)


class Form(NamedTuple):
    """How to write a kind of fact: as a sentence, or as a table row if it has `headers`."""

    role: Literal["state", "rule", "question"]
    sentence: str
    headers: tuple[str, ...] = ()


def labels(letters: str, count: int) -> Sequence[str]:
    """Return at least `count` short names: single letters if there are enough, else pairs."""
    return letters if count <= len(letters) else _pairs(letters)


@lru_cache
def _pairs(letters: str) -> list[str]:
    return ["".join(pair) for pair in product(letters, repeat=2)]


def random_walk(rng: Random, size: int, depth: int) -> list[int]:
    """Return `depth + 1` positions in range(size), each different from the one before it.

    Where possible, the last position is uniform and independent of the first.
    """
    positions = [rng.randrange(size)]
    for _ in range(depth):
        positions.append((positions[-1] + rng.randrange(1, size)) % size)
    if depth > 1 and size > 2:
        positions[-1] = rng.randrange(size)
        while positions[-2] in (positions[-1], positions[-3]):
            positions[-2] = rng.randrange(size)
    return positions


def any_of(names: Sequence[str] | Mapping[str, object]) -> str:
    """Return a regular expression that captures any of these names in lower-case text."""
    return rf"\b({'|'.join(re.escape(name.lower()) for name in names)})\b"


class Family:
    """A kind of world in which every step affects the answer.

    In a chain of steps, each is a one-to-one map on states that changes the value asked for, so
    skipping any step changes the answer.
    """

    pool: ClassVar[Sequence[str]]
    """Familiar names, of which each world samples `width`."""
    width: ClassVar[int]
    forms: ClassVar[Mapping[str, Form]]
    answer_noun: ClassVar[str]
    """What the answer names, such as "the key"."""
    unit: ClassVar[str] = ""
    """The word before a step's label, as in "day 3". It is empty if values never change."""
    step_name: ClassVar[str] = ""
    """What a step's label names, if there is no `unit`."""

    def draw(self, rng: Random, names: Sequence[str], depth: int) -> list[Fact]:
        """Sample the facts of a world whose text mentions `names` in the given order."""
        raise NotImplementedError

    def distractors(self, index: Index, rng: Random, count: int) -> list[Fact]:
        raise NotImplementedError

    def names(self, index: Index) -> list[str]:
        """Return the names that can be replaced without changing the logic."""
        raise NotImplementedError

    def answers(self, index: Index) -> tuple[str, ...]:
        raise NotImplementedError

    def start(self, index: Index) -> State:
        raise NotImplementedError

    def plan(self, index: Index) -> list[str]:
        """Return the label of each step that happens, in order."""
        raise NotImplementedError

    def apply(self, index: Index, state: State, label: str, slip: bool) -> str:
        """Apply a step to `state` and describe it. With `slip`, the step wrongly has no effect.

        Raises `KeyError` for a step that does not exist or cannot be taken yet.
        """
        raise NotImplementedError

    def answer(self, index: Index, state: State) -> str:
        raise NotImplementedError

    def solve(self, index: Index, slip: int | None = None) -> tuple[list[str], str]:
        """Return the steps and the answer. The step at index `slip` wrongly has no effect."""
        state, plan = self.start(index), self.plan(index)
        steps = [self.apply(index, state, label, step == slip) for step, label in enumerate(plan)]
        return steps, self.answer(index, state)

    def mistaken(self, index: Index, rng: Random) -> tuple[list[str], str]:
        """Return steps that contain one mistake, and the wrong answer that they lead to."""
        return self.solve(index, rng.randrange(len(self.plan(index))))

    def fixed_state(self, index: Index, state: State) -> State:
        """Extend the last state with all that a model may rightly claim, if there is no `unit`."""
        raise NotImplementedError

    def claims(self, index: Index, sentence: str) -> Iterator[Claim]:
        """Yield the claims that a lower-case sentence makes about the state, in lower case."""
        raise NotImplementedError

    def scratchpad(self, index: Index) -> str:
        """Return the template of a line that records one step."""
        raise NotImplementedError

    def cells(self, fact: Fact) -> Sequence[str]:
        """Return the values that fill a fact's sentence or table row."""
        return fact[1:]
