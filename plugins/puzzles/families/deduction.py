"""Deduction along one of four parallel chains of universal rules."""

from collections.abc import Sequence
from itertools import pairwise
from random import Random
from typing import Self

import attrs

from reasonlab.plugins.puzzles.families.base import Family, Puzzle, Sentence, Step, Writer
from reasonlab.plugins.puzzles.families.deduction_wordings import RECORDS, WORDINGS
from reasonlab.plugins.puzzles.families.vocabulary import (
    FIRST_NAMES,
    GROUPS,
    PASTIMES,
    PLACES,
    TOWNS,
    draw_names,
)

_CHAINS = 4


@attrs.frozen
class Chain:
    """A person, the groups that the rules lead through, and the number at their end."""

    person: str
    groups: Sequence[str]
    number: int


@attrs.frozen(kw_only=True)
class Rules(Puzzle):
    """Parallel chains of rules. The question is about the person of the first chain."""

    records = RECORDS
    chains: Sequence[Chain]

    def _followed(self) -> Chain:
        """Return the chain that leads to the answer."""
        if self.remark and self.remark.kind == "relevant":
            return next(chain for chain in self.chains if chain.groups[0] == self.remark.text("b"))
        return self.chains[0]

    def _shown(self, name: str) -> str:
        # A group keeps its last word, so that a symbol still reads as a group.
        symbol = self.symbols.get(name)
        if symbol and name.endswith(f" {self.scene['group']}"):
            return f"{symbol} {self.scene['group']}"
        return symbol or name

    def steps(self) -> list[Step]:
        chain, who = self._followed(), self._shown(self.chains[0].person)
        groups = [self._shown(group) for group in chain.groups]
        steps = [
            Step(who, reached, f"{who} is in the {group}, so {who} is in the {reached}.")
            for group, reached in pairwise(groups)
        ]
        ending = f"so {who} is assigned to {self.scene['place']} {chain.number}"
        return [*steps, Step(who, str(chain.number), f"{who} is in the {groups[-1]}, {ending}.")]

    def _names(self) -> list[str]:
        return [name for chain in self.chains for name in (chain.person, *chain.groups)]

    def _needed(self) -> list[int]:
        groups = set(self._followed().groups)
        moved = self._followed() is not self.chains[0]
        return [
            index
            for index, fact in enumerate(self.facts)
            if fact.text("a") in groups and not (moved and fact.kind == "member")
        ]

    def _candidates(self) -> list[int]:
        return sorted(chain.number for chain in self.chains)

    def _remark_about(self, rng: Random, kind: str, other: Chain) -> Sentence:
        own = self.chains[0]
        return self.writer.remark(rng, kind, who=own.person, a=own.groups[0], b=other.groups[0])

    def _lure(self, rng: Random) -> tuple[Sentence, int, Sequence[int]]:
        other = rng.choice(self.chains[1:])
        return self._remark_about(rng, "lure", other), other.number, (other.number,)

    def _amend(self, rng: Random) -> Self:
        other = rng.choice(self.chains[1:])
        return attrs.evolve(self, remark=self._remark_about(rng, "relevant", other))


@attrs.frozen
class Deduction(Family):
    """Problems in which a chain of rules leads from a person's group to a number.

    Three other chains of the same length are told alongside it.
    """

    name = "deduction"
    wordings = WORDINGS

    def _draw(self, rng: Random, writer: Writer) -> Rules:
        depth, group = self.depth, rng.choice(GROUPS)
        # A long name is drawn as "chess Ashford", and reads as "Ashford chess club".
        names = draw_names(rng, _CHAINS * depth, PASTIMES, TOWNS)
        groups = [" ".join([*reversed(name.split()), group]) for name in names]
        people, numbers = rng.sample(FIRST_NAMES, _CHAINS), rng.sample(range(10, 100), _CHAINS)
        chains = [Chain(people[n], groups[n::_CHAINS], numbers[n]) for n in range(_CHAINS)]
        facts = [
            writer.write(rng, "member", who=chain.person, a=chain.groups[0])
            for chain in rng.sample(chains, _CHAINS)
        ]
        for layer in range(depth - 1):
            facts += [
                writer.write(rng, "rule", a=chain.groups[layer], b=chain.groups[layer + 1])
                for chain in rng.sample(chains, _CHAINS)
            ]
        facts += [
            writer.write(rng, "number", a=chain.groups[-1], n=chain.number)
            for chain in rng.sample(chains, _CHAINS)
        ]
        return Rules(
            writer=writer,
            scene={"group": group, "place": rng.choice(PLACES)},
            facts=tuple(facts),
            question=writer.write(rng, "question", who=people[0]),
            chains=chains,
        )
