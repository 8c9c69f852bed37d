"""State tracking: keys lie in boxes, and the notes in a chain of drawers say which to swap."""

import re
from collections.abc import Iterator, Sequence
from random import Random
from string import ascii_uppercase
from typing import ClassVar

from reasonlab.plugins.worlds.family import (
    Claim,
    Fact,
    Family,
    Form,
    Index,
    State,
    any_of,
    labels,
    random_walk,
)

_NOTE_HEADERS = ("If this drawer is opened", "Swap the contents of", "Then open drawer")
_HOLDING = (
    r"(?: (?:now|then|still|initially|currently|finally|will|also|originally))*"
    r" ?(?:contain(?:s|ed)?|ha(?:s|ve|d)|holds?|held|gets?|ends up with|is|=|:|->|→|\()"
    r" ?(?:now )?(?:an? |the )?"
)
_INSIDE = r" key(?: is| was| will be| ends up| goes| moves)?(?: now| still)? (?:in|into|to) box "


class Boxes(Family):
    pool = tuple("red blue green yellow black white purple pink brown grey gold silver".split())
    # With 5 boxes and two swaps per note, reading a few steps does not reveal which key to follow.
    width = 5
    answer_noun = "the key"
    unit = "Drawer"
    forms: ClassVar = {
        "holds": Form("state", "Box {} contains a {} key.", ("Box", "Key inside")),
        "locked": Form("state", "Drawer {} is locked."),
        "opens": Form("rule", "A {} key opens Drawer {}.", ("Key", "Opens drawer")),
        "note": Form(
            "rule",
            'If Drawer {} is opened, a note inside says: "Swap the contents of {}. '
            'Then open Drawer {}."',
            _NOTE_HEADERS,
        ),
        "last": Form(
            "rule",
            'If Drawer {} is opened, a note inside says: "Swap the contents of {}."',
            _NOTE_HEADERS,
        ),
        "ask": Form(
            "question",
            "The keys in the boxes are used, and each note that is found is obeyed once. "
            "Which key is in Box {} at the end?",
        ),
    }

    def draw(self, rng: Random, names: Sequence[str], depth: int) -> list[Fact]:
        boxes = list(ascii_uppercase[: len(names)])
        drawers = rng.sample(labels(ascii_uppercase[len(names) :], depth), depth)
        facts: list[Fact] = [("holds", *pair) for pair in zip(boxes, names, strict=True)]
        facts += [("locked", drawers[0]), ("opens", rng.choice(names), drawers[0])]
        path = [boxes[place] for place in random_walk(rng, len(boxes), depth)]
        for step, drawer in enumerate(drawers):
            swapped = _swaps(rng, boxes, path[step : step + 2])
            next_drawer = drawers[step + 1 : step + 2]
            facts.append(("note" if next_drawer else "last", drawer, *swapped, *next_drawer))
        return [*facts, ("ask", path[-1])]

    def distractors(self, index: Index, rng: Random, count: int) -> list[Fact]:
        """Return notes in drawers that are never opened. Some of them point to opened drawers."""
        opened, boxes = self.plan(index), list(index["holds"])
        taken = {*boxes, *index["note"], *index["last"]}
        candidates = labels(ascii_uppercase, len(taken) + count)
        free = [label for label in candidates if label not in taken]
        absent = [key for key in self.pool if key not in (*self.answers(index), *index["opens"])]
        facts: list[Fact] = []
        for drawer in rng.sample(free, count):
            next_drawer = [rng.choice(opened)] if rng.random() < 0.5 else []
            if absent and not facts:
                facts.append(("opens", rng.choice(absent), drawer))
            swapped = _swaps(rng, boxes, rng.sample(boxes, 2))
            facts.append(("note" if next_drawer else "last", drawer, *swapped, *next_drawer))
        return facts

    def names(self, index: Index) -> list[str]:
        keys = dict.fromkeys([*self.answers(index), *index["opens"]])
        return [*index["holds"], *index["note"], *index["last"], *keys]

    def answers(self, index: Index) -> tuple[str, ...]:
        return tuple(key for (key,) in index["holds"].values())

    def start(self, index: Index) -> State:
        return {box: key for box, (key,) in index["holds"].items()}

    def plan(self, index: Index) -> list[str]:
        keys = self.answers(index)
        drawers = [drawer for key, (drawer,) in index["opens"].items() if key in keys]
        while note := index["note"].get(drawers[-1]):
            drawers.append(note[-1])
        return drawers

    def apply(self, index: Index, state: State, label: str, slip: bool) -> str:
        boxes = index["last"].get(label) or index["note"][label][:-1]
        if not slip:
            for a, b in zip(boxes[::2], boxes[1::2], strict=True):
                state[a], state[b] = state[b], state[a]
        contents = ", ".join([f"Box {box} has the {state[box]} key" for box in boxes])
        return f"After Drawer {label}, {contents}."

    def answer(self, index: Index, state: State) -> str:
        return state[next(iter(index["ask"]))]

    def claims(self, index: Index, sentence: str) -> Iterator[Claim]:
        box, key = any_of(index["holds"]), any_of([*self.answers(index), *self.pool])
        for match in re.finditer(rf"\bbox {box}{_HOLDING}{key}|{box} ?[=:] ?{key}", sentence):
            yield match.start(), match[1] or match[3], match[2] or match[4]
        for match in re.finditer(key + _INSIDE + box, sentence):
            yield match.start(), match[2], match[1]

    def scratchpad(self, index: Index) -> str:
        return "After Drawer <name>: " + ", ".join(f"Box {box} = <key>" for box in index["holds"])

    def cells(self, fact: Fact) -> Sequence[str]:
        if fact[0] not in ("note", "last"):
            return fact[1:]
        boxes, next_drawer = (fact[2:-1], fact[-1]) if fact[0] == "note" else (fact[2:], "none")
        pairs = zip(boxes[::2], boxes[1::2], strict=True)
        return fact[1], ", and of ".join([f"Box {a} and Box {b}" for a, b in pairs]), next_drawer


def _swaps(rng: Random, boxes: list[str], pair: list[str]) -> list[str]:
    """Return `pair` and a second pair of boxes to swap, in random order.

    With four boxes, two swaps would always move every box, so four or fewer get no second pair.
    """
    pair = pair[:: rng.choice((1, -1))]
    other = rng.sample([box for box in boxes if box not in pair], 2) if len(boxes) > 4 else []
    return pair + other if rng.random() < 0.5 else other + pair
