"""Symbolic consistency: symbols stand for digits, and each is defined by the one before it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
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
    labels,
)

_LETTERS = "bcdfghjknpqrstvwz"
_HEADERS = ("Symbol", "Is the last digit of")
_WORKING = r"[\w ()+*×%=-]"


class Symbols(Family):
    pool = tuple(_LETTERS)
    width = 3
    answer_noun = "the digit"
    step_name = "symbol"
    forms: ClassVar = {
        "given": Form("state", "{} stands for {}.", ("Symbol", "Stands for")),
        "define": Form("rule", "{} stands for the last digit of {}.", _HEADERS),
        "ask": Form("question", "Which digit does {} stand for?"),
    }

    def draw(self, rng: Random, names: Sequence[str], depth: int) -> list[Fact]:
        free = [label for label in labels(_LETTERS, depth + len(names)) if label not in names]
        digits = dict(zip(names, rng.sample(range(10), len(names)), strict=True))
        facts: list[Fact] = [("given", name, str(digit)) for name, digit in digits.items()]
        last = rng.choice(names)
        value, addends = digits[last], [name for name in names if digits[name]]
        for name in rng.sample(free, depth):
            # Multiplying by 3, 7 or 9 permutes the last digits, but leaves 0 and 5 unchanged.
            if value % 5 and rng.random() < 0.3:
                factor = rng.choice("379")
                facts.append(("define", name, last, "*", factor))
                value = value * int(factor) % 10
            else:
                other = rng.choice(addends)
                facts.append(("define", name, last, "+", other))
                value = (value + digits[other]) % 10
            last = name
        return [*facts, ("ask", last)]

    def distractors(self, index: Index, rng: Random, count: int) -> list[Fact]:
        """Return definitions that branch off the chain, which the answer does not need."""
        taken = self.names(index)
        free = [label for label in labels(_LETTERS, len(taken) + count) if label not in taken]
        return [
            ("define", name, rng.choice(taken), "+", rng.choice(list(index["given"])))
            for name in rng.sample(free, count)
        ]

    def names(self, index: Index) -> list[str]:
        return [*index["given"], *index["define"]]

    def answers(self, index: Index) -> tuple[str, ...]:
        return tuple("0123456789")

    def start(self, index: Index) -> State:
        return {name: digit for name, (digit,) in index["given"].items()}

    def plan(self, index: Index) -> list[str]:
        chain = list(index["ask"])
        while (before := index["define"][chain[-1]][0]) not in index["given"]:
            chain.append(before)
        return chain[::-1]

    def apply(self, index: Index, state: State, label: str, slip: bool) -> str:
        left, sign, right = index["define"][label]
        a, b = int(state[left]), int(right if sign == "*" else state[right])
        correct_result = a * b if sign == "*" else a + b
        result = a if slip else correct_result
        state[label] = str(result % 10)
        return f"{left} {sign} {right} is {a} {sign} {b} = {result}, so {label} is {result % 10}."

    def answer(self, index: Index, state: State) -> str:
        return state[next(iter(index["ask"]))]

    def fixed_state(self, index: Index, state: State) -> State:
        # A model may work out the symbols that it does not need.
        for _ in range(2):
            for label in index["define"].keys() - state.keys():
                with suppress(KeyError):
                    self.apply(index, state, label, False)
        return state

    def claims(self, index: Index, sentence: str) -> Iterator[Claim]:
        # In "k + m is 10", nothing is said of m. In "p = 3 + 4 = 7", p is 7.
        not_an_operand = r"(?<![-+*×] )(?<![-+*×'])(?<! and )(?<!plus )(?<!times )"
        working = rf"(?:[\w ()]{{1,30}}[+*×]{_WORKING}{{1,60}}= ?)?"
        digit = r"(\d)(?![\w%]|[.,]\d| ?[-+*×=/]| (?:plus|times|mod|x)\b)"
        symbol = any_of(self.names(index))
        pattern = rf"{not_an_operand}{symbol} ?(?:{COPULA}|stands for) ?{working}{digit}"
        for claim in re.finditer(pattern, sentence):
            yield claim.start(), claim[1], claim[2]

    def scratchpad(self, index: Index) -> str:
        return "<symbol> = <digit>"

    def cells(self, fact: Fact) -> Sequence[str]:
        if fact[0] != "define":
            return fact[1:]
        return fact[1], f"the {'product' if fact[3] == '*' else 'sum'} of {fact[2]} and {fact[4]}"
