"""State tracking: an item moves as the contents of numbered containers are swapped."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import permutations
from random import Random
from typing import Self

import attrs

from reasonlab.plugins.puzzles.families.base import Family, Puzzle, Sentence, Step, Writer
from reasonlab.plugins.puzzles.families.tracking_wordings import RECORDS, WORDINGS
from reasonlab.plugins.puzzles.families.vocabulary import ITEMS, SETTINGS

_CONTAINERS = 6
_MIN_MENTIONED = 4
_MAX_IDLE_SWAPS = 3
# A tight cap on the swaps after the last move would show which swap that move was.
_MAX_FINAL_SWAPS = 9


def _moves(place: int, facts: Iterable[Sentence]) -> Iterator[tuple[Sentence, int, int]]:
    """Yield each swap that moves the item from `place` on, with its origin and destination."""
    for fact in facts:
        if fact.kind == "swap":
            a, b = fact.number("a"), fact.number("b")
            if place in (a, b):
                origin, place = place, b if place == a else a
                yield fact, origin, place


def _mentioned(facts: Iterable[Sentence]) -> list[int]:
    return sorted({fact.number(slot) for fact in facts for slot in "ab" if slot in fact.slots})


@attrs.frozen(kw_only=True)
class Swaps(Puzzle):
    """The first fact puts the item in container `a`, and each later one swaps `a` and `b`.

    `unstated` is a swap and the slot of it that the text leaves vague.
    """

    records = RECORDS
    unstated: tuple[Sentence, str] | None = None

    def _moves(self) -> list[tuple[Sentence, int, int]]:
        return list(_moves(self.facts[0].number("a"), self.facts))

    def steps(self) -> list[Step]:
        item, box = self._shown(self.scene["item"]), self._shown(self.scene["box"])
        moves = [(f"day {swap.text('day')}", a, b) for swap, a, b in self._moves()]
        if self.remark and self.remark.kind == "relevant":
            moves.append(("afterwards", self.remark.number("a"), self.remark.number("b")))
        steps = []
        for when, origin, place in moves:
            opening = "Afterwards" if when == "afterwards" else f"On {when}"
            line = f"{opening}, the {item} moves from {box} {origin} to {box} {place}."
            steps.append(Step(when, str(place), line))
        return steps

    def _slots(self, sentence: Sentence) -> dict[str, str]:
        slots = Puzzle._slots(self, sentence)
        for slot in "ab":
            if slot in slots:
                slots[slot] = f"{slots['box']} {slots[slot]}"
        if self.unstated and self.unstated[0] is sentence:
            slots[self.unstated[1]] = f"another {slots['box']}"
        return slots

    def _names(self) -> list[str]:
        return [self.scene["item"], self.scene["box"]]

    def _needed(self) -> list[int]:
        # Without one of the swaps, the story would still be complete.
        return [0]

    def _candidates(self) -> list[int]:
        return _mentioned([*self.facts, self.remark] if self.remark else self.facts)

    def _lure(self, rng: Random) -> tuple[Sentence, int, Sequence[int]]:
        other = rng.choice(self._wrong_candidates())
        return self.writer.remark(rng, "lure", a=self.answer, b=other), other, (other,)

    def _amend(self, rng: Random) -> Self:
        other = rng.choice(self._wrong_candidates())
        remark = self.writer.remark(rng, "relevant", a=self.answer, b=other)
        # The item starts where its first move would have left it, and the swaps until then pass it
        # by. None is dropped, since a gap in the days would look like a missing premise.
        first, _, place = self._moves()[0]
        facts, containers = list(self.facts), self._candidates()
        facts[0] = facts[0]._replace(slots={"a": place})
        for index in range(1, facts.index(first) + 1):
            swap = facts[index]
            pair = (swap.number("a"), swap.number("b"))
            if place in pair:
                substitute = rng.choice([number for number in containers if number not in pair])
                slot = "ab"[pair.index(place)]
                facts[index] = swap._replace(slots={**swap.slots, slot: substitute})
        return attrs.evolve(self, facts=tuple(facts), remark=remark)

    def _answer_as_told(self, order: Sequence[int]) -> int | None:
        if self.remark and self.remark.kind == "relevant":
            return None
        start = self.facts[0].number("a")
        moves = list(_moves(start, (self.facts[index] for index in order)))
        return moves[-1][2] if moves else start

    def omitted(self, rng: Random) -> Self:
        """Drop the starting place, or leave unstated where one swap takes the item."""
        moves = self._moves()
        if not moves or rng.random() < 0.5:
            return Puzzle.omitted(self, rng)
        swap, _, place = rng.choice(moves)
        slot = "a" if swap.number("a") == place else "b"
        return attrs.evolve(self, unstated=(swap, slot), shortcut=())


@attrs.frozen
class Tracking(Family):
    """Problems that ask where an item is, after the contents of six containers are swapped.

    The depth counts only the swaps that move the item.
    """

    name = "tracking"
    wordings = WORDINGS

    def _draw(self, rng: Random, writer: Writer) -> Swaps:
        numbers = rng.sample(range(10, 100), _CONTAINERS)
        final = self._count_final_swaps(rng, writer.plain)
        pairs: list[tuple[int, int]] = []
        while len({number for pair in pairs for number in pair}) < _MIN_MENTIONED:
            pairs = self._draw_swaps(rng, numbers, 1 if writer.plain else _MAX_IDLE_SWAPS, final)
        swaps = (
            writer.write(rng, "swap", day=day, a=a, b=b) for day, (a, b) in enumerate(pairs, 1)
        )
        box, site = rng.choice(SETTINGS)
        return Swaps(
            writer=writer,
            scene={"item": rng.choice(ITEMS), "box": box, "site": site},
            facts=(writer.write(rng, "start", a=numbers[0]), *swaps),
            question=writer.write(rng, "question"),
        )

    def _count_final_swaps(self, rng: Random, plain: bool) -> int:
        """Return how many swaps follow the last move, so that no position favors the answer."""
        if plain:
            return rng.randint(0, self.depth)
        # As many as uniform swaps would take to move the item again.
        count = 0
        while count < _MAX_FINAL_SWAPS and rng.random() >= 2 / _CONTAINERS:
            count += 1
        return count

    def _draw_swaps(
        self, rng: Random, numbers: list[int], max_idle: int, final: int
    ) -> list[tuple[int, int]]:
        """Draw swaps uniformly until the item has moved enough, then `final` that pass it by."""
        every_pair = list(permutations(numbers, 2))
        place, moves, idle = numbers[0], 0, 0
        pairs: list[tuple[int, int]] = []
        while moves < self.depth:
            a, b = pair = rng.choice(every_pair)
            if place in pair:
                place, moves, idle = b if place == a else a, moves + 1, 0
            elif idle == max_idle:
                continue
            else:
                idle += 1
            pairs.append(pair)
        return pairs + rng.choices([pair for pair in every_pair if place not in pair], k=final)
