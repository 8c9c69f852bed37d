"""Arithmetic over a branching graph of quantities."""

from collections.abc import Iterator, Mapping, Sequence
from random import Random
from typing import Self

import attrs

from reasonlab.plugins.puzzles.families.arithmetic_wordings import RECORDS, WORDINGS
from reasonlab.plugins.puzzles.families.base import Family, Puzzle, Sentence, Step, Writer
from reasonlab.plugins.puzzles.families.vocabulary import FIRST_NAMES, SURNAMES, THINGS, draw_names

_MIN_AMOUNT, _MAX_AMOUNT = 6, 140
_MAX_PLAIN_AMOUNT = 60
_STEPS_PER_SPARE_FACT = 4
_PLAIN_KINDS = ("more", "more", "fewer", "fewer", "times")
_KINDS = (*_PLAIN_KINDS, "half", "half", "sum", "difference")
_SIGNS = {
    "more": "+",
    "sum": "+",
    "gain": "+",
    "fewer": "-",
    "difference": "-",
    "loss": "-",
    "times": "*",
    "half": "/",
}


def _apply(kind: str, amount: int, operand: int) -> int | None:
    """Return the result of a step, or None if it is not a whole number."""
    match _SIGNS[kind]:
        case "+":
            return amount + operand
        case "-":
            return amount - operand
        case "*":
            return amount * operand
    return None if amount % operand else amount // operand


def _operand(fact: Sentence, amounts: Mapping[str, int]) -> int:
    return amounts[fact.text("b")] if "b" in fact.slots else fact.number("n")


@attrs.frozen(kw_only=True)
class Quantities(Puzzle):
    """Each fact gives the amount of `who`, from the amount of `a` and that of `b` or a number `n`.

    `amounts` holds everybody's amount before the remark.
    """

    records = RECORDS
    amounts: Mapping[str, int]

    def _needed(self) -> list[int]:
        wanted, needed = {self.question.text("who")}, []
        for index in reversed(range(len(self.facts))):
            fact = self.facts[index]
            if fact.text("who") in wanted:
                needed.append(index)
                wanted.update(fact.text(slot) for slot in "ab" if slot in fact.slots)
        return needed[::-1]

    def _derivations(self) -> list[int]:
        return [index for index in self._needed() if self.facts[index].kind != "given"]

    def steps(self) -> list[Step]:
        facts = [self.facts[index] for index in self._derivations()]
        if self.remark and self.remark.kind in _SIGNS:
            facts.append(self.remark)
        steps = []
        for fact in facts:
            who = self._shown(fact.text("who"))
            amount, operand = self.amounts[fact.text("a")], _operand(fact, self.amounts)
            result = _apply(fact.kind, amount, operand)
            verb = "now has" if fact is self.remark else "has"
            calculation = f"{amount} {_SIGNS[fact.kind]} {operand} = {result}"
            steps.append(
                Step(who, str(result), f"{who} {verb} {calculation} {self.scene['things']}.")
            )
        return steps

    def _names(self) -> list[str]:
        return list(self.amounts)

    def _remark_number(self, rng: Random) -> int:
        """Return a number for a remark. The last step has another, or the two could be confused."""
        answer = self.amounts[self.question.text("who")]
        last = self.facts[self._needed()[-1]]
        taken = _operand(last, self.amounts)
        return rng.choice([n for n in range(2, min(answer - 1, 10)) if n != taken])

    def _lure(self, rng: Random) -> tuple[Sentence, int, Sequence[int]]:
        who, n = self.question.text("who"), self._remark_number(rng)
        answer = self.amounts[who]
        return self.writer.remark(rng, "lure", who=who, n=n), n, (answer - n, answer + n)

    def _amend(self, rng: Random) -> Self:
        who, n = self.question.text("who"), self._remark_number(rng)
        remark = self.writer.remark(rng, rng.choice(("loss", "gain")), who=who, a=who, n=n)
        facts, first = list(self.facts), self._derivations()[0]
        person = facts[first].text("who")
        facts[first] = self.writer.write(rng, "given", who=person, n=self.amounts[person])
        # What only the replaced step needed is left out, or it would be a second distraction.
        referred = {fact.text(slot) for fact in facts for slot in "ab" if slot in fact.slots}
        unused = {self.facts[first].slots.get(slot) for slot in "ab"} - referred
        order = [index for index in self.order if facts[index].text("who") not in unused]
        return attrs.evolve(self, facts=tuple(facts), order=order, remark=remark)

    def _answer_as_told(self, order: Sequence[int]) -> int | None:
        derivations = self._derivations()
        if not derivations or (self.remark and self.remark.kind in _SIGNS):
            return None
        amount, needed = self.amounts[self.facts[derivations[0]].text("a")], set(derivations)
        for fact in (self.facts[index] for index in order if index in needed):
            result = _apply(fact.kind, amount, _operand(fact, self.amounts))
            if result is None or result <= 0:
                return None
            amount = result
        return amount

    def _wrong_options(self, rng: Random, wanted: int) -> list[int]:
        # Each option is what the last step gives for a slightly wrong input, so that divisibility
        # does not give the answer away. The answer's rank by size is uniform.
        answer, last = self.answer, self.facts[self._needed()[-1]]
        stride = last.number("n") if last.kind == "times" else 1
        reach = max(wanted, 5)
        below = range(answer - stride, 0, -stride)[:reach]
        above = range(answer + stride, answer + stride * (reach + 1), stride)
        rank = min(rng.randint(0, wanted), len(below))
        return rng.sample(below, rank) + rng.sample(above, wanted - rank)


@attrs.define
class _Graph:
    """The facts and amounts of a problem while it is drawn."""

    rng: Random
    writer: Writer
    names: Iterator[str]
    facts: list[Sentence] = attrs.field(factory=list)
    amounts: dict[str, int] = attrs.field(factory=dict)

    def add(self, kind: str, amount: int, **slots: str | int) -> str:
        who = next(self.names)
        self.amounts[who] = amount
        self.facts.append(self.writer.write(self.rng, kind, who=who, **slots))
        return who

    def derive(self, source: str, kinds: Sequence[str], earlier: Sequence[str] = ()) -> str:
        """Add a person whose amount follows from that of `source`.

        An `earlier` amount is only ever added. The answer therefore grows with every amount on
        the way to it, and no step cancels out.
        """
        rng = self.rng
        limit = _MAX_PLAIN_AMOUNT if self.writer.plain else _MAX_AMOUNT
        while True:
            kind = rng.choice(kinds)
            other = rng.choice(earlier) if kind == "sum" and earlier else None
            if other:
                operand = self.amounts[other]
            elif kind in ("times", "half"):
                operand = 2 if kind == "half" else rng.randint(2, 4)
            else:
                operand = rng.randint(2, 9 if self.writer.plain else 19)
            amount = _apply(kind, self.amounts[source], operand)
            if amount is not None and _MIN_AMOUNT <= amount <= limit:
                break
        if kind in ("sum", "difference"):
            return self.add(
                kind, amount, a=source, b=other or self.add("given", operand, n=operand)
            )
        return self.add(kind, amount, a=source, n=operand)


@attrs.frozen
class Arithmetic(Family):
    """Word problems in which each person's amount follows from one or two earlier amounts.

    The numbers stay small at any depth, and from depth 4 some premises are not needed.
    """

    name = "arithmetic"
    wordings = WORDINGS

    def _draw(self, rng: Random, writer: Writer) -> Quantities:
        spare = rng.sample(range(self.depth), self.depth // _STEPS_PER_SPARE_FACT)
        names = draw_names(rng, 1 + 2 * self.depth + len(spare), FIRST_NAMES, SURNAMES)
        graph = _Graph(rng, writer, iter(names))
        start = rng.randint(_MIN_AMOUNT, 20 if writer.plain else 40)
        path = [graph.add("given", start, n=start)]
        kinds, branches = _PLAIN_KINDS if writer.plain else _KINDS, set(spare)
        for step in range(self.depth):
            path.append(graph.derive(path[-1], kinds, earlier=path[-5:-1]))
            if step in branches:
                graph.derive(rng.choice(path[-4:-1]), _PLAIN_KINDS)
        return Quantities(
            writer=writer,
            scene={"things": rng.choice(THINGS)},
            facts=tuple(graph.facts),
            question=writer.write(rng, "question", who=path[-1]),
            amounts=graph.amounts,
        )
