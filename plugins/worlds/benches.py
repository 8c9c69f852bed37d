"""State tracking: a part's condition decides the tool, and the tool decides the next condition."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from random import Random
from typing import ClassVar

from reasonlab.plugins.worlds.family import (
    COPULA,
    Claim,
    Fact,
    Family,
    Form,
    Index,
    State,
    any_of,
    random_walk,
)

_CONDITIONS = "rusty wet bent dusty greasy rough cracked sticky dull loose scratched dented".split()


class Benches(Family):
    pool = tuple("brush cloth hammer file clamp drill saw torch wrench chisel sponge press".split())
    width = 4
    answer_noun = "the tool"
    unit = "bench"
    forms: ClassVar = {
        "part": Form("state", "The part is {}.", ("Condition of the part",)),
        "fits": Form("rule", "A {} part needs the {}.", ("Condition", "Tool needed")),
        "bench": Form("rule", "At bench {}, {}.", ("Bench", "What each tool does")),
        "ask": Form(
            "question",
            "The part goes through {}, and at each only the tool that it needs is used. "
            "Which tool does it need at the end?",
        ),
    }

    def draw(self, rng: Random, names: Sequence[str], depth: int) -> list[Fact]:
        conditions = rng.sample(_CONDITIONS, len(names))
        path = random_walk(rng, len(names), depth)
        facts: list[Fact] = [("part", conditions[path[0]])]
        facts += [("fits", *pair) for pair in zip(conditions, names, strict=True)]
        for bench, (current, following) in enumerate(pairwise(path), 1):
            results = conditions[:following] + conditions[following + 1 :]
            rng.shuffle(results)
            results.insert(current, conditions[following])
            facts.append(_bench(bench, names, results))
        return [*facts, ("ask", str(depth))]

    def distractors(self, index: Index, rng: Random, count: int) -> list[Fact]:
        """Return tools for conditions that never arise, and benches that the part never reaches."""
        tools, conditions = self.answers(index), list(index["fits"])
        first_bench = next(iter(index["bench"].values()))
        reachable = [condition for condition in conditions if condition in first_bench]
        unused = [condition for condition in _CONDITIONS if condition not in conditions]
        facts: list[Fact] = [
            ("fits", condition, rng.choice(tools))
            for condition in rng.sample(unused, min(count // 2, len(unused)))
        ]
        first_number = len(index["bench"]) + 1
        for number in range(first_number, first_number + count - len(facts)):
            facts.append(_bench(number, tools, rng.sample(reachable, len(reachable))))
        return facts

    def names(self, index: Index) -> list[str]:
        return [*index["fits"], *self.answers(index)]

    def answers(self, index: Index) -> tuple[str, ...]:
        return index["bench"]["1"][::2]

    def start(self, index: Index) -> State:
        return _state(index, next(iter(index["part"])))

    def plan(self, index: Index) -> list[str]:
        return [str(bench + 1) for bench in range(int(next(iter(index["ask"]))))]

    def apply(self, index: Index, state: State, label: str, slip: bool) -> str:
        effects, tool = index["bench"][label], state["tool"]
        if not slip:
            state |= _state(index, effects[effects.index(tool) + 1])
        return f"At bench {label}, the {tool} is used, which leaves the part {state['part']}."

    def answer(self, index: Index, state: State) -> str:
        return state["tool"]

    def claims(self, index: Index, sentence: str) -> Iterator[Claim]:
        condition, tool = any_of(index["fits"]), any_of(self.answers(index))
        effects = list(
            re.finditer(rf"(?:leav|mak)(?:es?|ing) (?:it|the part) {condition}", sentence)
        )
        uses = [
            *re.finditer(rf"\b(?:us(?:es?|ed|ing)|tool {COPULA}) (?:the |an? )?{tool}", sentence),
            *re.finditer(rf"{tool} (?:is|was) used", sentence),
        ]
        # Unless the sentence says that a tool is used, "the saw leaves it wet" only repeats a rule.
        if len(effects) == 1 and uses:
            yield effects[0].start(), "part", effects[0][1]
        for match in uses:
            yield match.start(), "used", match[1]
        for match in re.finditer(rf"\b(?:part|it|condition) ?{COPULA} {condition}", sentence):
            yield match.start(), "part", match[1]

    def scratchpad(self, index: Index) -> str:
        return "After bench <number>: tool = <tool used>, part = <condition>"

    def cells(self, fact: Fact) -> Sequence[str]:
        if fact[0] == "ask":
            return ["bench 1" if fact[1] == "1" else f"benches 1 to {fact[1]} in order"]
        if fact[0] != "bench":
            return fact[1:]
        effects = zip(fact[2::2], fact[3::2], strict=True)
        return fact[1], ", ".join([f"the {tool} leaves it {result}" for tool, result in effects])


def _bench(number: int, tools: Sequence[str], results: Sequence[str]) -> Fact:
    return (
        "bench",
        str(number),
        *[name for pair in zip(tools, results, strict=True) for name in pair],
    )


def _state(index: Index, condition: str) -> State:
    return {"part": condition, "tool": index["fits"][condition][0]}
