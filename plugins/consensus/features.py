"""Features that compare each step of a trace with the solutions that give the majority answer.

The graphs are aligned by value. A value is supported if the majority also reaches it. An
unsupported value may still lie on another correct route. The signs of that are that the trace
later rejoins the majority, or that one or two calculations lead from it to a supported value.
Stored weights depend on the order and the meaning of every feature.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations

import attrs
import numpy as np
from numpy.typing import NDArray

from reasonlab.plugins.consensus.solutions import Solution, Vote, value_key
from reasonlab.plugins.toolkit.arithmetic import EQUALS, LETTER, NUMBER, SIGN, WORD
from reasonlab.plugins.toolkit.graph import Node
from reasonlab.plugins.toolkit.rules import Checked

_MIN_SUPPORT = 0.3
_COMMON_CONSTANTS = (0.0, 1.0, 2.0, 100.0)
_MAX_VALUES = 12
_DOUBT = re.compile(
    r"\b(?:however|but|mistake|error|incorrect|actually|cannot|seems|re-?evaluate|impossible)\b",
    re.IGNORECASE,
)
_GUESS = re.compile(r"\b(?:assum\w+|approximately|round\w*|about)\b", re.IGNORECASE)
_INFERENCE = re.compile(r"\b(?:since|because|means|implies)\b", re.IGNORECASE)


@attrs.frozen
class Value:
    """A value that appears for the first time in a step."""

    node: Node
    key: float
    support: float
    needed: bool
    rejoins: bool

    @property
    def is_stray(self) -> bool:
        return self.support < _MIN_SUPPORT and not self.rejoins and self.node.kind != "constant"


def _shares(solutions: Sequence[Solution]) -> Counter[float]:
    """Return the share of the solutions that contain each value."""
    counts = Counter(value for solution in solutions for value in solution.values)
    return Counter({value: count / len(solutions) for value, count in counts.items()})


def _combined(a: float, others: Sequence[float]) -> Iterator[float]:
    for b in others:
        yield from (a + b, abs(a - b), a * b)
        if a and b:
            yield from (a / b, b / a)


class Alignment:
    def __init__(self, checked: Checked, vote: Vote) -> None:
        self._checked, self.vote, reading = checked, vote, checked.reading
        self._steps = checked.parsed.steps
        self._question_values = {
            value_key(node.value) for node in reading.nodes if node.kind == "fact" and node.value
        }
        self._question_values |= {
            value_key(100 * token.value) for token in reading.tokens[-1] if token.percent
        }
        self._shares = _shares(vote.majority)
        self._dissenting_shares = _shares(
            [solution for solution in vote.voters if solution.answer != vote.own_answer]
        )
        self._agreeing_shares = _shares(vote.agreeing)
        self._calculations = [
            calculation for solution in vote.majority for calculation in solution.calculations
        ]
        self._majority_values = [
            value
            for value, share in self._shares.most_common()
            if share >= 0.5
            and value not in _COMMON_CONSTANTS
            and value not in self._question_values
        ][:_MAX_VALUES]
        self._trace_values = {
            value_key(node.value) for node in reading.nodes if node.step >= 0 and node.value
        }
        self._trace_values |= {
            value_key(token.value)
            for tokens in reading.tokens[:-1]
            for token in tokens
            if token.kind == NUMBER
        }
        self.missing = [
            value for value in self._majority_values if not self._has(self._trace_values, value)
        ]
        self._needed = self._ancestors()
        self.values = self._new_values()

    @staticmethod
    def _has(values: set[float], value: float) -> bool:
        return any(value_key(value * scale) in values for scale in (1, 100, 0.01))

    def count_with(self, value: float) -> int:
        """Return how many of the voting samples contain a value."""
        return sum(value in solution.values for solution in self.vote.voters)

    def majority_alternative(self, value: Value) -> float | None:
        """Return a value that the trace lacks and the majority computes from a shared operand."""
        operands = {value_key(source.value or 0) for source, _ in value.node.uses}
        rivals = Counter(
            calculation.result
            for calculation in self._calculations
            if calculation.result in self.missing and operands & set(calculation.operands)
        )
        return rivals.most_common(1)[0][0] if rivals else None

    def support(self, value: float) -> float:
        scales = (1, 100) if value % 1 else (1,)
        return max(self._shares[value_key(value * scale)] for scale in scales)

    def _ancestors(self) -> set[int]:
        nodes = self._checked.reading.nodes
        last = next((node for node in reversed(nodes) if node.kind in ("answer", "result")), None)
        return {last.id, *self._checked.reading.ancestors(last)} if last else set()

    def _new_values(self) -> list[list[Value]]:
        nodes = self._checked.reading.nodes
        rejoining: set[int] = set()
        for node in reversed(nodes):
            value = value_key(node.value or 0)
            supported = (
                node.kind == "result"
                and value not in self._question_values
                and value > 4
                and self.support(value) >= 0.5
            )
            if supported or node.id in rejoining:
                rejoining |= {source.id for source, _ in node.uses}
        values_by_step: list[list[Value]] = [[] for _ in self._steps]
        seen = set(self._question_values)
        for node in nodes:
            if node.step < 0 or not node.value or node.kind in ("mention", "sentence"):
                continue
            value = value_key(node.value)
            if value not in seen or (node.kind == "result" and value in self._question_values):
                seen.add(value)
                used = node.id in self._needed
                values_by_step[node.step].append(
                    Value(node, value, self.support(value), used, node.id in rejoining)
                )
        return values_by_step

    def _value_features(self, value: Value) -> list[float]:
        """Return the features that show whether a stray value is an error."""
        node = value.node
        operands = [value_key(source.value or 0) for source, _ in node.uses]
        operand_set, signs = set(operands), set(node.how) & set("+-*/")
        pool = [*self._question_values, *self._majority_values][: 2 * _MAX_VALUES]
        others = [number for number in pool if number not in operand_set]
        goals = set(self.missing)
        reachable = list(_combined(value.key, others))
        derivable = any(
            value_key(result) == value.key
            for a, b in combinations(self._majority_values, 2)
            for result in _combined(a, [b])
        )
        # Count the majority's calculations by how they differ from the one that gave this value.
        other_result = more_operands = fewer_operands = same_signs = other_signs = 0
        for calculation in self._calculations:
            their_operands = set(calculation.operands)
            other_result += their_operands == operand_set and calculation.result != value.key
            more_operands += operand_set < their_operands
            fewer_operands += len(calculation.operands) > 1 and their_operands < operand_set
            if operand_set & their_operands and calculation.result in goals:
                same_signs += set(calculation.signs) == signs
                other_signs += set(calculation.signs) != signs
        counts = (other_result, more_operands, fewer_operands, same_signs, other_signs)
        return [
            node.kind == "result",
            node.how in ("unsupported", "invented"),
            value.needed,
            value.support,
            self._dissenting_shares[value.key],
            self._agreeing_shares[value.key] if self.vote.agreeing else -1,
            min(
                (max(self.support(number), number in self._question_values) for number in operands),
                default=-1,
            ),
            sum(number in self._question_values for number in operands),
            len(operands),
            *(sign in signs for sign in "+-*/"),
            *(count / len(self.vote.majority) for count in counts),
            any(value_key(number) in goals for number in reachable),
            isinstance(self.vote.winner, float)
            and any(value_key(number) == value_key(self.vote.winner) for number in reachable),
            sum(
                value_key(result) in goals
                for number in reachable[:60]
                for result in _combined(number, others[:8])
            )
            / 10,
            derivable,
            value.key % 1 > 0,
            (node.value or 0) < 0,
            min(
                (abs(math.log(value.key / goal)) for goal in goals if goal and value.key), default=5
            ),
            isinstance(self.vote.own_answer, float)
            and value.key == value_key(self.vote.own_answer),
        ]

    def _step_features(self, step: int) -> list[float]:
        values, text = self.values[step], self._steps[step]
        tokens = self._checked.reading.tokens[step]
        kinds = Counter(token.kind for token in tokens)
        strays = [value for value in values if value.is_stray]
        written = {value_key(token.value) for token in tokens if token.kind == NUMBER}
        # The majority's calculations whose results never appear in the trace.
        skipped = [
            calculation for calculation in self._calculations if calculation.result in self.missing
        ]
        return [
            len(values),
            len(strays),
            sum(value.needed for value in strays),
            sum(value.node.kind == "result" for value in strays),
            sum(value.support >= 0.5 and value.node.kind != "constant" for value in values),
            sum(value.rejoins and value.support < _MIN_SUPPORT for value in values),
            sum(value.node.kind == "constant" and value.support < _MIN_SUPPORT for value in values),
            min((value.support for value in values), default=1.5),
            any(fault.step == step for fault in self._checked.faults),
            sum(set(calculation.operands) <= written for calculation in skipped)
            / len(self.vote.majority),
            sum(bool(set(calculation.operands) & written) for calculation in skipped)
            / len(self.vote.majority),
            len(written & self._question_values),
            sum(
                self.support(number) < _MIN_SUPPORT and number not in self._question_values
                for number in written
            ),
            kinds[EQUALS],
            kinds[SIGN],
            sum(token.kind == LETTER and token.text not in "aAI" for token in tokens),
            math.log1p(kinds[WORD]),
            bool(_DOUBT.search(text)),
            bool(_GUESS.search(text)),
            bool(_INFERENCE.search(text)),
        ]

    def rows(self) -> NDArray[np.float32]:
        """Return a row of features for each step."""
        count, vote = len(self._steps), self.vote
        step_features = np.array([self._step_features(step) for step in range(count)], np.float32)
        present = (step_features[:, _CUMULATIVE_COLUMNS] > 0).astype(np.float32)
        before = np.cumsum(present, 0) - present
        after = present.sum(0) - before - present
        padded = np.pad(step_features, ((1, 1), (0, 0)), constant_values=-1)
        stray_features = [
            self._value_features(
                max(strays, key=lambda value: (value.needed, value.node.kind == "result"))
            )
            if (strays := [value for value in values if value.is_stray])
            else [-1.0] * _VALUE_WIDTH
            for values in self.values
        ]
        positions = np.arange(count, dtype=np.float32)[:, None]
        trace_features = [
            len(self.missing),
            len(self._majority_values),
            len(vote.majority) / len(vote.voters),
        ]
        return np.hstack(
            [
                step_features,
                before,
                after,
                padded[:-2][:, _NEIGHBOUR_COLUMNS],
                padded[2:][:, _NEIGHBOUR_COLUMNS],
                np.array(stray_features, np.float32),
                positions,
                count - 1 - positions,
                (positions + 0.5) / count,
                np.tile(np.array(trace_features, np.float32), (count, 1)),
            ]
        )


# Columns of `_step_features`. The first group is counted over the earlier and over the later steps.
# The second group is copied from the previous and the next step.
_CUMULATIVE_COLUMNS = [0, 1, 2, 3, 4, 8, 9, 12, 13, 15, 17]
_NEIGHBOUR_COLUMNS = [0, 1, 2, 4, 8, 13, 15, 17]
_VALUE_WIDTH = 26
