"""A solution as the things that can be compared with another: its answer, values and sums."""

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
_MOST_STEPS = 120


def key(value: float) -> float:
    """Values that are equal but for sign or for rounding in the fourth digit share a key."""
    return float(f"{abs(value):.4g}") if value % 1 else abs(value)


@attrs.frozen
class Sum:
    signs: str
    operands: tuple[float, ...]
    result: float


@attrs.frozen
class Solution:
    answer: Answer | None
    values: frozenset[float]
    sums: tuple[Sum, ...]


def answer_of(question: str, ending: str) -> Answer | None:
    """The answer that the end of a solution gives, in a form that can be voted on."""
    stated = statements(ending)
    said = stated[0].text.strip(" .$") if stated else ""
    if _BEYOND_A_NUMBER.search(said) and (stated[0].whole or len(said.split()) < 6):
        said = re.sub(r"^\\\(|\\\)$", "", said).strip()
        found = find_statements([f"\\[ 0 = {said} \\]"])
        tree = found[0].sides[-1].tree if len(found) == 1 and "," not in said else None
        value = value_of(tree, {}, Convention()) if tree else None
        if value is not None and not isinstance(value, complex) and -1e100 < value < 1e100:
            return _signed_key(float(value))
        if stated[0].whole or not said[0].isdigit() or "\\" in said:
            return _DECORATION.sub("", said.replace("dfrac", "frac"))
    number = extract_number(ending, question)
    if number is not None and abs(number.value) < 1e100:
        return _signed_key(float(number.value))
    return _DECORATION.sub("", said).lower()[:60] or None


def _signed_key(value: float) -> float:
    exact = abs(value) if round(value, 2) == value else key(value)
    return -exact if value < 0 else exact


def show(answer: Answer) -> str:
    return answer if isinstance(answer, str) else shown(answer)


def _summarise(question: str, steps: Sequence[str]) -> Solution:
    reading = read(question, steps)
    values = {key(node.value) for node in reading.nodes if node.step >= 0 and node.value}
    for tokens in reading.tokens[:-1]:
        numbers = [token for token in tokens if token.kind == NUMBER]
        values |= {key(token.value) for token in numbers}
        values |= {key(100 * token.value) for token in numbers if token.percent}
    sums = tuple(
        Sum(node.how, tuple(key(source.value or 0) for source, _ in node.uses), key(node.value))
        for node in reading.nodes
        if node.kind in ("result", "claim") and node.value and len(node.uses) > 1
    )
    return Solution(answer_of(question, "\n".join(steps[-3:])), frozenset(values), sums)


@lru_cache(maxsize=512)
def solution_of(question: str, response: str) -> Solution:
    """A sample. Its thinking is left out, since that tries many values which it does not keep."""
    steps, channels = steps_of_reply(Completion(response))
    said = [step for step, channel in zip(steps, channels, strict=True) if channel == "reply"]
    return _summarise(question, said[-_MOST_STEPS:])


@attrs.frozen
class Vote:
    """The samples that give an answer, split by how they stand to the trace's own."""

    own: Answer | None
    winner: Answer
    majority: list[Solution]
    agreeing: list[Solution]
    everyone: list[Solution]

    @property
    def agrees(self) -> bool:
        return self.own == self.winner


def vote_on(question: str, steps: Sequence[str], responses: Sequence[str]) -> Vote | None:
    """The trace's own answer wins a tie. None if no sample gives an answer."""
    own = answer_of(question, "\n".join(steps[-3:]))
    samples = [solution_of(question, response) for response in responses]
    everyone = [sample for sample in samples if sample.answer is not None]
    counts = Counter(sample.answer for sample in everyone)
    if not counts:
        return None
    winner = max(counts, key=lambda answer: (counts[answer], answer == own))
    assert winner is not None
    majority = [sample for sample in everyone if sample.answer == winner]
    return Vote(own, winner, majority, [s for s in everyone if s.answer == own], everyone)
