"""Summarising solutions as their answers, values and calculations, and voting on the answer."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import attrs

from reasonlab.core import Completion
from reasonlab.plugins.toolkit.answers import extract_number, statements, steps_of_reply
from reasonlab.plugins.toolkit.arithmetic import NUMBER
from reasonlab.plugins.toolkit.formulas import Convention, find_statements, value_of
from reasonlab.plugins.toolkit.graph import read, shown

Answer = float | str
"""A number, or else an expression in a normal form."""

_DECORATION = re.compile(r"\\(?:left|right|boxed|text|mathrm|[,;!()\[\] ])|\^\{?\\circ\}?|[\s$*{}]")
_BEYOND_A_NUMBER = re.compile(
    r"\\(?:sqrt|pi|infty|begin|cup|d?frac)|[√π^(\[]|\d ?[a-z]\b ?[-+]|\di\b"
)
_MAX_STEPS = 120


def value_key(value: float) -> float:
    """Return a value without its sign, rounded to four significant digits unless it is whole."""
    return float(f"{abs(value):.4g}") if value % 1 else abs(value)


@attrs.frozen
class Calculation:
    signs: str
    operands: tuple[float, ...]
    result: float


@attrs.frozen
class Solution:
    answer: Answer | None
    values: frozenset[float]
    calculations: tuple[Calculation, ...]


def answer_of(question: str, ending: str) -> Answer | None:
    """Return the answer that the end of a solution gives, normalised for voting."""
    stated = statements(ending)
    text = stated[0].text.strip(" .$") if stated else ""
    if _BEYOND_A_NUMBER.search(text) and (stated[0].whole or len(text.split()) < 6):
        text = re.sub(r"^\\\(|\\\)$", "", text).strip()
        equations = find_statements([f"\\[ 0 = {text} \\]"])
        tree = equations[0].sides[-1].tree if len(equations) == 1 and "," not in text else None
        value = value_of(tree, {}, Convention()) if tree else None
        if value is not None and not isinstance(value, complex) and -1e100 < value < 1e100:
            return _signed_key(float(value))
        if stated[0].whole or not text[0].isdigit() or "\\" in text:
            return _DECORATION.sub("", text.replace("dfrac", "frac"))
    number = extract_number(ending, question)
    if number is not None and abs(number.value) < 1e100:
        return _signed_key(float(number.value))
    return _DECORATION.sub("", text).lower()[:60] or None


def _signed_key(value: float) -> float:
    exact = abs(value) if round(value, 2) == value else value_key(value)
    return -exact if value < 0 else exact


def show(answer: Answer) -> str:
    return answer if isinstance(answer, str) else shown(answer)


def _summarise(question: str, steps: Sequence[str]) -> Solution:
    reading = read(question, steps)
    values = {value_key(node.value) for node in reading.nodes if node.step >= 0 and node.value}
    for tokens in reading.tokens[:-1]:
        numbers = [token for token in tokens if token.kind == NUMBER]
        values |= {value_key(token.value) for token in numbers}
        values |= {value_key(100 * token.value) for token in numbers if token.percent}
    calculations = tuple(
        Calculation(
            node.how,
            tuple(value_key(source.value or 0) for source, _ in node.uses),
            value_key(node.value),
        )
        for node in reading.nodes
        if node.kind in ("result", "claim") and node.value and len(node.uses) > 1
    )
    return Solution(answer_of(question, "\n".join(steps[-3:])), frozenset(values), calculations)


@lru_cache(maxsize=512)
def solution_of(question: str, response: str) -> Solution:
    """Summarise a sample, without its thinking, which tries many values that it later discards."""
    steps, channels = steps_of_reply(Completion(response))
    reply_steps = [
        step for step, channel in zip(steps, channels, strict=True) if channel == "reply"
    ]
    return _summarise(question, reply_steps[-_MAX_STEPS:])


@attrs.frozen
class Vote:
    """The samples that give an answer, grouped by whether it is the winner's or the trace's own."""

    own_answer: Answer | None
    winner: Answer
    majority: list[Solution]
    agreeing: list[Solution]
    voters: list[Solution]

    @property
    def agrees(self) -> bool:
        return self.own_answer == self.winner


def vote_on(question: str, steps: Sequence[str], responses: Sequence[str]) -> Vote | None:
    """Vote on the answer, or return None if no sample gives one. The trace's answer wins a tie."""
    own_answer = answer_of(question, "\n".join(steps[-3:]))
    samples = [solution_of(question, response) for response in responses]
    voters = [sample for sample in samples if sample.answer is not None]
    counts = Counter(sample.answer for sample in voters)
    if not counts:
        return None
    winner = max(counts, key=lambda answer: (counts[answer], answer == own_answer))
    assert winner is not None
    majority = [sample for sample in voters if sample.answer == winner]
    agreeing = [sample for sample in voters if sample.answer == own_answer]
    return Vote(own_answer, winner, majority, agreeing, voters)
