"""Tool selection: several tools fit the part as it is, and only one leads to the goal.

Each starts a route of the same length. The wrong routes end elsewhere, or need a supply that the
workshop lacks, and neither shows in the first tool unless it is the only one.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from random import Random
from string import ascii_uppercase
from typing import ClassVar

from reasonlab.plugins.worlds.family import Claim, Fact, Family, Form, Index, State, any_of

_SUPPLIES = ("air", "gas", "oil", "water")
_COLUMNS = ("From stage", "To stage", "Needs")


class Toolbox(Family):
    pool = tuple("brush cloth hammer file clamp drill saw torch wrench chisel sponge press".split())
    width = 4
    wanted = "the tool"
    step_name = "tool or machine"
    forms: ClassVar = {
        "part": Form("state", "The part is at stage {}.", ("Stage of the part",)),
        "has": Form("state", "The workshop has {} and {}, and no other supply."),
        "tool": Form(
            "rule",
            "The {} takes a part from stage {} to stage {}, and needs {}.",
            ("Tool", *_COLUMNS),
        ),
        "machine": Form(
            "rule",
            "Machine {} takes a part from stage {} to stage {}, and needs {}.",
            ("Machine", *_COLUMNS),
        ),
        "ask": Form("question", "The part must reach stage {}. Which tool must be used first?"),
    }

    def draw(self, rng: Random, names: Sequence[str], depth: int) -> list[Fact]:
        count = len(names) * depth
        start, goal, *stages = map(str, rng.sample(range(10, 100 + 2 * count), count + 2))
        labels = _labels(rng, count, ())
        supplies, right = rng.sample(_SUPPLIES, 4), rng.choice(names)
        tools: list[Fact] = []
        machines: list[Fact] = []
        for name in names:
            path = [start, *(stages.pop() for _ in range(depth - 1)), goal]
            needs = rng.choices(supplies[:2], k=depth)
            if name != right and rng.random() < 0.5:
                path[-1] = stages.pop()
            elif name != right:
                needs[rng.randrange(depth > 1, depth)] = rng.choice(supplies[2:])
            first, *rest = zip(pairwise(path), needs, strict=True)
            tools.append(("tool", name, *first[0], first[1]))
            machines += [("machine", labels.pop(), *ends, need) for ends, need in rest]
        rng.shuffle(machines)
        return [("part", start), ("has", *supplies[:2]), *tools, *machines, ("ask", goal)]

    def distractors(self, index: Index, rng: Random, count: int) -> list[Fact]:
        """Machines that lead to the goal, from stages that nothing reaches."""
        taken = max(int(stage) for rule in _rules(index).values() for stage in rule[:2])
        return [
            ("machine", label, str(taken + at), _only(index, "ask"), rng.choice(_SUPPLIES))
            for at, label in enumerate(_labels(rng, count, list(index["machine"])), 1)
        ]

    def names(self, index: Index) -> list[str]:
        return list(index["tool"])

    def answers(self, index: Index) -> tuple[str, ...]:
        return tuple(index["tool"])

    def start(self, index: Index) -> State:
        # Where each tool leads never changes. It is here so that claims about it can be checked.
        leads = {name: rule[1] for name, rule in _rules(index).items()}
        return leads | {"stage now": _only(index, "part"), "first tool": ""}

    def plan(self, index: Index) -> list[str]:
        rules, goal = _rules(index), _only(index, "ask")
        return next(
            route
            for route in _routes(index)
            if rules[route[-1]][1] == goal and all(rules[one][2] in _has(index) for one in route)
        )

    def apply(self, index: Index, state: State, label: str, slip: bool) -> str:
        before, after, need = _rules(index)[label]
        # A first tool starts on a fresh part, so that a simulator can try another route.
        if need not in _has(index) or (label not in index["tool"] and before != state["stage now"]):
            raise KeyError(label)
        state["stage now"] = after
        if label in index["tool"]:
            state["first tool"] = label
        return _said(index, label, after, need)

    def mistaken(self, index: Index, rng: Random) -> tuple[list[str], str]:
        """A wrong route, with the one rule misread that rules it out."""
        rules, has = _rules(index), _has(index)
        route = rng.choice([one for one in _routes(index) if one != self.plan(index)])
        ends = [*(rules[one][1] for one in route[:-1]), _only(index, "ask")]
        needs = [need if (need := rules[one][2]) in has else has[0] for one in route]
        return [_said(index, *step) for step in zip(route, ends, needs, strict=True)], route[0]

    def answer(self, index: Index, state: State) -> str:
        return state["first tool"]

    def fixed_state(self, index: Index, state: State) -> State:
        return state | {f"what {name} needs": rule[2] for name, rule in _rules(index).items()}

    def claims(self, index: Index, sentence: str) -> Iterator[Claim]:
        machines = rf"|machine {any_of(index['machine'])}" if index["machine"] else ""
        named = list(re.finditer(any_of(index["tool"]) + machines, sentence))
        if len(named) == 1:
            name, rest = named[0][named[0].lastindex or 0], sentence[named[0].end() :]
            if said := re.match(
                r" (?:takes|moves) (?:it|\w+ part) (?:from stage \d+ )?to stage (\d+)", rest
            ):
                yield named[0].start(), name, said[1]
            if said := re.search(rf"\b(?:needs|requires) {any_of(_SUPPLIES)}", rest):
                yield named[0].end(), f"what {name} needs", said[1]

    def scratchpad(self, index: Index) -> str:
        return "<tool or machine>: needs = <supply>, stage = <stage after it>"


def _rules(index: Index) -> dict[str, Fact]:
    return {**index["tool"], **index["machine"]}


def _only(index: Index, kind: str) -> str:
    return next(iter(index[kind]))


def _has(index: Index) -> tuple[str, ...]:
    return _only(index, "has"), *index["has"][_only(index, "has")]


def _routes(index: Index) -> Iterator[list[str]]:
    rules = _rules(index)
    following = {rule[0]: name for name, rule in index["machine"].items()}
    for tool in index["tool"]:
        route = [tool]
        while (stage := rules[route[-1]][1]) in following:
            route.append(following[stage])
        yield route


def _said(index: Index, label: str, stage: str, need: str) -> str:
    name = f"The {label}" if label in index["tool"] else f"Machine {label}"
    return f"{name} takes the part to stage {stage}, and needs {need}."


def _labels(rng: Random, count: int, taken: Sequence[str]) -> list[str]:
    digits = range(1, 2 + (count + len(taken)) // 26)
    every = [f"{letter}{digit}" for digit in digits for letter in ascii_uppercase]
    return rng.sample([label for label in every if label not in taken], count)
