"""Fresh word problems, whose premises stand alone and are each needed."""

import json
from collections.abc import Iterator, Sequence
from itertools import count, permutations
from random import Random
from string import ascii_uppercase
from typing import Literal

import attrs

from reasonlab.core import Problem, Segment, Split, Trace, Verdict, about, derive_rng, within
from reasonlab.plugins.puzzles.families.steps import check_values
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
_PLACEBOS = (
    "{who}'s {things} are all a bit smaller than the usual kind.",
    "{who} likes to keep the {things} in a drawer.",
    "{who}'s {things} were all a birthday present.",
    "{who} has been fond of {things} since last year.",
)
_CORRECTIONS = (
    "A recount shows that {fact}, not {old}.",
    "In fact, {fact}, not {old}.",
    "It turns out that {fact}, not {old}.",
)
# For each operation: the words for its number, and the word before the other person.
_COMPARISONS = {"+": ("more", "than"), "-": ("fewer", "than"), "*": ("times as many", "as")}
_CONSONANTS = "BCDFGHJKLMNPQRSTVWXZ"
_MAX_AMOUNT = 150


@attrs.frozen
class Chain:
    """A story: person 0 has `start` things, and step i derives person i + 1's amount.

    `order` lists the premises in the order of the text: 0 is the start, and i + 1 is step i.
    `remark` is an irrelevant sentence, as (template, index of its person, number). A placebo's
    number is 0. `correction` is a remark that replaces one step's number, as (template, index of
    the step, the number that its premise states). `steps` holds the corrected number.
    """

    names: Sequence[str]
    things: str
    start: int
    steps: Sequence[tuple[str, int]]
    order: Sequence[int]
    options: Sequence[int] = ()
    remark: tuple[str, int, int] | None = None
    correction: tuple[str, int, int] | None = None
    layout: Literal["prose", "table", "json"] = "prose"

    @property
    def amounts(self) -> list[int]:
        amounts = [self.start]
        for sign, n in self.steps:
            amounts.append(_apply(amounts[-1], sign, n))
        return amounts

    def rewrite(self, problem: Problem) -> Problem:
        names, things, amounts = self.names, self.things, self.amounts
        ending = " ".join([*self._remarks(), f"How many {things} does {names[-1]} have?"])
        steps = tuple(
            f"{names[index + 1]} has {amounts[index]} {sign} {n} = {amounts[index + 1]} {things}."
            for index, (sign, n) in enumerate(self.steps)
        )
        choices = dict(zip(ascii_uppercase, map(str, self.options), strict=False))
        listed = "\n".join(f"{label}. {option}" for label, option in choices.items())
        factors = {name: value for name, value in problem.factors.items() if name != "shortcut"}
        if shortcut := self._as_answers(self._shortcut_amounts()):
            factors["shortcut"] = shortcut
        return attrs.evolve(
            problem,
            segments=(
                Segment("question", self._premises() + ending, "\n"),
                *([Segment("choices", listed)] if listed else []),
            ),
            format=ChoiceFormat() if choices and not problem.choices else problem.format,
            gold=self._as_answers(amounts[-1:])[0],
            gold_steps=steps,
            choices=choices,
            factors=factors,
            structure=self,
        )

    @property
    def _stated_steps(self) -> list[tuple[str, int]]:
        """The steps as the premises state them, before any correction."""
        steps = list(self.steps)
        if self.correction:
            _, index, stated = self.correction
            steps[index] = (steps[index][0], stated)
        return steps

    def _comparison(self, index: int, sign: str, n: int) -> str:
        words, link = _COMPARISONS[sign]
        return f"{self.names[index + 1]} has {n} {words} {self.things} {link} {self.names[index]}"

    def _premises(self) -> str:
        """Return the premises in this layout, with the space that follows them."""
        names, things, steps = self.names, self.things, self._stated_steps
        if self.layout == "prose":
            facts = [f"{names[0]} has {self.start} {things}"]
            facts += [self._comparison(index, *step) for index, step in enumerate(steps)]
            return "".join(f"{facts[index]}. " for index in self.order)
        records = [{"person": names[0], "has": f"{self.start} {things}"}] + [
            {"person": who, "has": f"{n} {_COMPARISONS[sign][0]} {things}", "compared with": other}
            for who, other, (sign, n) in zip(names[1:], names, steps, strict=False)
        ]
        records = [records[index] for index in self.order]
        if self.layout == "json":
            return "[\n" + ",\n".join(f"  {json.dumps(record)}" for record in records) + "\n]\n\n"
        columns = ("person", "has", "compared with")
        rows = [columns, ("---",) * len(columns)]
        lines = [*rows, *([record.get(name, "") for name in columns] for record in records)]
        return "".join(f"| {' | '.join(cells)} |\n" for cells in lines) + "\n"

    def _remarks(self) -> Iterator[str]:
        if self.correction:
            template, index, stated = self.correction
            sign, n = self.steps[index]
            old = f"{stated} {_COMPARISONS[sign][0]}"
            yield template.format(fact=self._comparison(index, sign, n), old=old)
        if self.remark:
            template, who, n = self.remark
            yield template.format(who=self.names[who], n=n, things=self.things)

    def _shortcut_amounts(self) -> list[int]:
        """Return the wrong amounts that come of misusing a remark, or of the premises' order."""
        if len(self.order) <= len(self.steps):
            return []  # A premise is missing, so every amount is wrong.
        amounts = self.amounts
        results = [
            _follow(self.start, self._stated_steps),
            _follow(self.start, [self.steps[index - 1] for index in self.order if index]),
        ]
        if self.remark:
            _, who, n = self.remark
            for change in (-n, n):
                results += [_follow(amounts[who] + change, self.steps[who:]), amounts[-1] + change]
        return [result for result in dict.fromkeys(results) if result != amounts[-1]]

    def _as_answers(self, amounts: Sequence[int]) -> list[str]:
        """Return amounts as a reply would give them: with options, the labels of those offered."""
        if not self.options:
            return [str(amount) for amount in amounts]
        labels = dict(zip(self.options, ascii_uppercase, strict=False))
        return [labels[amount] for amount in amounts if amount in labels]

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
        order = [index for index in self.order if index != dropped]
        # A correction would restate the premise that it corrects.
        restates = self.correction is not None and self.correction[1] + 1 == dropped
        return attrs.evolve(self, order=order, correction=None if restates else self.correction)

    def embellished(self, rng: Random) -> tuple["Chain", int]:
        amounts = self.amounts
        who = rng.randrange(len(amounts))
        taken = {*amounts, *(n for _, n in self.steps)}
        unused = [n for n in range(2, amounts[who]) if n not in taken] or [amounts[who] - 1]
        n = rng.choice(unused[:12])
        return attrs.evolve(self, remark=(rng.choice(_REMARKS), who, n)), n

    def padded(self, rng: Random) -> "Chain":
        return attrs.evolve(self, remark=(rng.choice(_PLACEBOS), rng.randrange(len(self.names)), 0))

    def amended(self, rng: Random) -> "Chain | None":
        # Correcting a number changes the answer without adding a step.
        if self.correction:
            return None
        for index in rng.sample(range(len(self.steps)), len(self.steps)):
            sign, stated = self.steps[index]
            numbers = [n for n in range(2, 4 if sign == "*" else 20) if n != stated]
            for n in rng.sample(numbers, len(numbers)):
                steps = [*self.steps[:index], (sign, n), *self.steps[index + 1 :]]
                chain = attrs.evolve(self, steps=steps)
                if self._is_plausible_correction(chain.amounts):
                    old, new = self.amounts[-1], chain.amounts[-1]
                    options = (
                        _draw_options(rng, new, len(self.options), old) if self.options else ()
                    )
                    correction = (rng.choice(_CORRECTIONS), index, stated)
                    return attrs.evolve(chain, options=options, correction=correction)
        return None

    def _is_plausible_correction(self, amounts: Sequence[int]) -> bool:
        """Return whether the amounts stay small, and a remark still counts only part of one."""
        fits_remark = self.remark is None or self.remark[2] < amounts[self.remark[1]]
        return fits_remark and all(2 <= amount <= _MAX_AMOUNT for amount in amounts)

    def with_choices(self, rng: Random, count: int) -> "Chain":
        return attrs.evolve(self, options=_draw_options(rng, self.amounts[-1], count))

    def symbolised(self, rng: Random) -> "Chain":
        # Symbols have no digits, which could be mistaken for amounts.
        symbols = ["".join(letters) for letters in permutations(_CONSONANTS, 3)]
        return attrs.evolve(self, names=rng.sample(symbols, len(self.names)))

    def as_records(self, rng: Random, layout: Literal["table", "json"]) -> "Chain":
        return attrs.evolve(self, layout=layout)


def _draw_options(rng: Random, gold: int, count: int, lure: int | None = None) -> list[int]:
    """Return the gold, the lure if there is one, and amounts near the gold, in a random order."""
    # The gold is as likely to be the least or the greatest option as any other.
    low = max(1, gold - rng.randint(0, 20))
    required = [gold] if lure is None else [gold, lure]
    near = [n for n in range(low, low + 21) if n not in required]
    return rng.sample([*required, *rng.sample(near, count - len(required))], count)


def _follow(amount: int, steps: Sequence[tuple[str, int]]) -> int:
    for sign, n in steps:
        amount = _apply(amount, sign, n)
    return amount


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
    # Its names are already random, so other random names change nothing on average.
    redundant_shifts = ("rename",)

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

    def check_steps(self, trace: Trace) -> Verdict:
        return check_values(trace)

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
        options = _draw_options(rng, amount, self.choices) if self.choices else []
        names, things = rng.sample(_NAMES, self.depth + 1), rng.choice(_THINGS)
        return Chain(names, things, start, steps, range(self.depth + 1), options)
