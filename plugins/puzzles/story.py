"""Fresh word problems, whose premises stand alone and are each needed."""

from collections.abc import Iterator, Sequence
from itertools import count
from random import Random
from string import ascii_uppercase

import attrs

from reasonlab.core import Problem, Segment, Split, about, derive_rng, within
from reasonlab.plugins.toolkit.answers import ChoiceFormat, NumberFormat
from reasonlab.plugins.toolkit.names import HE, SHE

_NAMES = tuple(name for name in (*SHE, *HE) if name not in ("Max", "Mark", "Bill", "Penny"))
_THINGS = ("marbles", "stamps", "apples", "shells", "books", "stickers", "pencils", "buttons")
_REMARKS = (
    "{n} of {who}'s {things} are a bit smaller than the rest.",
    "{who} keeps {n} of the {things} in a drawer.",
    "{n} of {who}'s {things} were a birthday present.",
    "{who} has had {n} of the {things} since last year.",
)
_SENTENCES = {
    "+": "{who} has {n} more {things} than {other}.",
    "-": "{who} has {n} fewer {things} than {other}.",
    "*": "{who} has {n} times as many {things} as {other}.",
}
_MAX_AMOUNT = 150


@attrs.frozen
class Chain:
    """A story: person 0 has `start` things, and step i derives person i + 1's amount.

    `order` lists the premises in the order of the text: 0 is the start, and i + 1 is step i.
    `remark` is an irrelevant sentence, as (template, index of its person, number).
    """

    names: Sequence[str]
    things: str
    start: int
    steps: Sequence[tuple[str, int]]
    order: Sequence[int]
    options: Sequence[int] = ()
    remark: tuple[str, int, int] | None = None

    @property
    def amounts(self) -> list[int]:
        amounts = [self.start]
        for sign, n in self.steps:
            amounts.append(_apply(amounts[-1], sign, n))
        return amounts

    def rewrite(self, problem: Problem) -> Problem:
        names, things, amounts = self.names, self.things, self.amounts
        premises = [f"{names[0]} has {self.start} {things}."] + [
            _SENTENCES[sign].format(who=names[index + 1], n=n, things=things, other=names[index])
            for index, (sign, n) in enumerate(self.steps)
        ]
        sentences = [premises[index] for index in self.order]
        if self.remark:
            remark, who, n = self.remark
            sentences.append(remark.format(who=names[who], n=n, things=things))
        text = " ".join([*sentences, f"How many {things} does {names[-1]} have?"])
        steps = tuple(
            f"{names[index + 1]} has {amounts[index]} {sign} {n} = {amounts[index + 1]} {things}."
            for index, (sign, n) in enumerate(self.steps)
        )
        choices = dict(zip(ascii_uppercase, map(str, self.options), strict=False))
        listed = "\n".join(f"{label}. {option}" for label, option in choices.items())
        return attrs.evolve(
            problem,
            segments=(
                Segment("question", text, "\n"),
                *([Segment("choices", listed)] if listed else []),
            ),
            gold=ascii_uppercase[self.options.index(amounts[-1])] if choices else str(amounts[-1]),
            gold_steps=steps,
            choices=choices,
            structure=self,
        )

    def renamed(self, rng: Random) -> "Chain":
        others = [name for name in _NAMES if name not in self.names]
        return attrs.evolve(self, names=rng.sample(others, len(self.names)))

    def shuffled(self, rng: Random) -> "Chain":
        order = list(self.order)
        while len(order) > 1 and order == list(self.order):
            rng.shuffle(order)
        return attrs.evolve(self, order=order)

    def omitted(self, rng: Random) -> "Chain":
        dropped = rng.choice(self.order)
        return attrs.evolve(self, order=[index for index in self.order if index != dropped])

    def embellished(self, rng: Random) -> tuple["Chain", int]:
        amounts = self.amounts
        who = rng.randrange(len(amounts))
        taken = {*amounts, *(n for _, n in self.steps)}
        unused = [n for n in range(2, amounts[who]) if n not in taken] or [amounts[who] - 1]
        n = rng.choice(unused[:12])
        return attrs.evolve(self, remark=(rng.choice(_REMARKS), who, n)), n


def _apply(amount: int, sign: str, n: int) -> int:
    if sign == "*":
        return amount * n
    return amount + n if sign == "+" else amount - n


@attrs.frozen
class Story:
    """Word problems in which each person's amount follows from another's.

    The numbers stay small at any depth, so that depth adds steps and no other difficulty.
    """

    name = "story"

    depth: int = attrs.field(
        default=4, validator=within(1, 100), metadata=about("Steps to the answer.")
    )
    choices: int | None = attrs.field(
        default=None, validator=within(2, 10), metadata=about("Offer this many options.")
    )

    @property
    def provides(self) -> tuple[str, ...]:
        return ("question", "choices") if self.choices else ("question",)

    def easier(self) -> "Story | None":
        return attrs.evolve(self, depth=self.depth // 2) if self.depth > 1 else None

    def generate(self, seed: int, split: Split) -> Iterator[Problem]:
        stem = f"story-{self.depth}-{seed}"
        blank = Problem(
            id="",
            segments=(),
            format=ChoiceFormat() if self.choices else NumberFormat(),
            gold=None,
            factors={"depth": self.depth},
        )
        for number in count():
            chain = self._draw(derive_rng(self.name, stem, split, number))
            yield chain.rewrite(attrs.evolve(blank, id=f"{stem}-{number}"))

    def _draw(self, rng: Random) -> Chain:
        amount = start = rng.randint(8, 40)
        steps: list[tuple[str, int]] = []
        while len(steps) < self.depth:
            sign = rng.choice("++--*")
            n = rng.randint(2, 3) if sign == "*" else rng.randint(2, 19)
            if 8 <= (result := _apply(amount, sign, n)) <= _MAX_AMOUNT:
                steps.append((sign, n))
                amount = result
        options: list[int] = []
        if self.choices:
            # The gold is as likely to be the least or the greatest option as any other.
            low = max(1, amount - rng.randint(0, 20))
            near = [n for n in range(low, low + 21) if n != amount]
            options = rng.sample([amount, *rng.sample(near, self.choices - 1)], self.choices)
        names, things = rng.sample(_NAMES, self.depth + 1), rng.choice(_THINGS)
        return Chain(names, things, start, steps, range(self.depth + 1), options)
