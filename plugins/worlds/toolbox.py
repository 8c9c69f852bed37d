"""Tool selection: several tools fit the part as it is, and only one leads to the goal.

Each tool starts a route of the same length. A wrong route ends at another stage, or needs a supply
that the workshop lacks. Neither fault is visible in the first step, unless the depth is 1.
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
    answer_noun = "the tool"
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
        supplies, right_tool = rng.sample(_SUPPLIES, 4), rng.choice(names)
        tools: list[Fact] = []
        machines: list[Fact] = []
        for name in names:
            path = [start, *(stages.pop() for _ in range(depth - 1)), goal]
            needs = rng.choices(supplies[:2], k=depth)
            if name != right_tool and rng.random() < 0.5:
                path[-1] = stages.pop()
            elif name != right_tool:
                needs[rng.randrange(1 if depth > 1 else 0, depth)] = rng.choice(supplies[2:])
            first, *rest = zip(pairwise(path), needs, strict=True)
            tools.append(("tool", name, *first[0], first[1]))
            machines += [("machine", labels.pop(), *ends, need) for ends, need in rest]
        rng.shuffle(machines)
        return [("part", start), ("has", *supplies[:2]), *tools, *machines, ("ask", goal)]

    def distractors(self, index: Index, rng: Random, count: int) -> list[Fact]:
        """Return machines that lead to the goal from stages that cannot be reached."""
        taken = max(int(stage) for rule in _rules(index).values() for stage in rule[:2])
        return [
            ("machine", label, str(taken + offset), _only(index, "ask"), rng.choice(_SUPPLIES))
            for offset, label in enumerate(_labels(rng, count, list(index["machine"])), 1)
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
            if rules[route[-1]][1] == goal
            and all(rules[label][2] in _supplies_of(index) for label in route)
        )

    def apply(self, index: Index, state: State, label: str, slip: bool) -> str:
        before, after, need = _rules(index)[label]
        # Using a tool starts again with a fresh part, so that a model can try another route.
        if need not in _supplies_of(index) or (
            label not in index["tool"] and before != state["stage now"]
        ):
            raise KeyError(label)
        state["stage now"] = after
        if label in index["tool"]:
            state["first tool"] = label
        return _describe_step(index, label, after, need)

    def mistaken(self, index: Index, rng: Random) -> tuple[list[str], str]:
        """Return a wrong route, in which the one rule that excludes it is misread."""
        rules, supplies = _rules(index), _supplies_of(index)
        route = rng.choice([route for route in _routes(index) if route != self.plan(index)])
        ends = [*(rules[label][1] for label in route[:-1]), _only(index, "ask")]
        needs = [need if (need := rules[label][2]) in supplies else supplies[0] for label in route]
        return [
            _describe_step(index, *step) for step in zip(route, ends, needs, strict=True)
        ], route[0]

    def answer(self, index: Index, state: State) -> str:
        return state["first tool"]

    def fixed_state(self, index: Index, state: State) -> State:
        return state | {f"what {name} needs": rule[2] for name, rule in _rules(index).items()}

    def claims(self, index: Index, sentence: str) -> Iterator[Claim]:
        machines = rf"|machine {any_of(index['machine'])}" if index["machine"] else ""
        mentions = list(re.finditer(any_of(index["tool"]) + machines, sentence))
        if len(mentions) == 1:
            name, rest = mentions[0][mentions[0].lastindex or 0], sentence[mentions[0].end() :]
            if match := re.match(
                r" (?:takes|moves) (?:it|\w+ part) (?:from stage \d+ )?to stage (\d+)", rest
            ):
                yield mentions[0].start(), name, match[1]
            if match := re.search(rf"\b(?:needs|requires) {any_of(_SUPPLIES)}", rest):
                yield mentions[0].end(), f"what {name} needs", match[1]

    def scratchpad(self, index: Index) -> str:
        return "<tool or machine>: needs = <supply>, stage = <stage after it>"


def _rules(index: Index) -> dict[str, Fact]:
    return {**index["tool"], **index["machine"]}


def _only(index: Index, kind: str) -> str:
    return next(iter(index[kind]))


def _supplies_of(index: Index) -> tuple[str, ...]:
    return _only(index, "has"), *index["has"][_only(index, "has")]


def _routes(index: Index) -> Iterator[list[str]]:
    rules = _rules(index)
    following = {rule[0]: name for name, rule in index["machine"].items()}
    for tool in index["tool"]:
        route = [tool]
        while (stage := rules[route[-1]][1]) in following:
            route.append(following[stage])
        yield route


def _describe_step(index: Index, label: str, stage: str, need: str) -> str:
    name = f"The {label}" if label in index["tool"] else f"Machine {label}"
    return f"{name} takes the part to stage {stage}, and needs {need}."


def _labels(rng: Random, count: int, taken: Sequence[str]) -> list[str]:
    digits = range(1, 2 + (count + len(taken)) // 26)
    candidates = [f"{letter}{digit}" for digit in digits for letter in ascii_uppercase]
    return rng.sample([label for label in candidates if label not in taken], count)
