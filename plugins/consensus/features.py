"""How each step of a trace stands to the solutions that agree with each other.

The two graphs are aligned by value. A value that the majority also reaches is supported. One that
is not may lie on another sound route, which shows if the trace rejoins the majority after it, or
if one or two sums would still lead from it to a supported value.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations

import attrs
import numpy as np
from numpy.typing import NDArray

from reasonlab.plugins.consensus.solutions import Solution, Vote, key
from reasonlab.plugins.toolkit.arithmetic import EQUALS, LETTER, NUMBER, SIGN, WORD
from reasonlab.plugins.toolkit.graph import Node
from reasonlab.plugins.toolkit.rules import Checked

_SUPPORTED = 0.3
_SMALL = (0.0, 1.0, 2.0, 100.0)
_MOST_VALUES = 12
_DOUBT = re.compile(
    r"\b(?:however|but|mistake|error|incorrect|actually|cannot|seems|re-?evaluate|impossible)\b",
    re.IGNORECASE,
)
_GUESS = re.compile(r"\b(?:assum\w+|approximately|round\w*|about)\b", re.IGNORECASE)
_INFERENCE = re.compile(r"\b(?:since|because|means|implies)\b", re.IGNORECASE)


@attrs.frozen
class Value:
    """A value that a step is the first to bring in."""

    node: Node
    key: float
    support: float
    needed: bool
    rejoins: bool

    @property
    def strays(self) -> bool:
        return self.support < _SUPPORTED and not self.rejoins and self.node.kind != "constant"


def _shares(solutions: Sequence[Solution]) -> Counter[float]:
    counts = Counter(value for solution in solutions for value in solution.values)
    return Counter({value: count / len(solutions) for value, count in counts.items()})


def _combined(a: float, others: Sequence[float]) -> Iterator[float]:
    for b in others:
        yield from (a + b, abs(a - b), a * b)
        yield from (a / b, b / a) if a and b else ()


class Alignment:
    def __init__(self, checked: Checked, vote: Vote) -> None:
        self._checked, self.vote, reading = checked, vote, checked.reading
        self._steps = checked.parsed.steps
        self._given = {key(n.value) for n in reading.nodes if n.kind == "fact" and n.value}
        self._given |= {key(100 * t.value) for t in reading.tokens[-1] if t.percent}
        self._shares = _shares(vote.majority)
        self._anyone = _shares([s for s in vote.everyone if s.answer != vote.own])
        self._peers = _shares(vote.agreeing)
        self._sums = [one for solution in vote.majority for one in solution.sums]
        backed = [v for v, share in self._shares.most_common() if share >= 0.5 and v not in _SMALL]
        self._backed = [value for value in backed if value not in self._given][:_MOST_VALUES]
        self._own = {key(n.value) for n in reading.nodes if n.step >= 0 and n.value}
        self._own |= {
            key(t.value) for tokens in reading.tokens[:-1] for t in tokens if t.kind == NUMBER
        }
        self.missing = [value for value in self._backed if not self._has(self._own, value)]
        self._needed = self._ancestors()
        self.values = self._new_values()

    @staticmethod
    def _has(values: set[float], value: float) -> bool:
        return any(key(value * scale) in values for scale in (1, 100, 0.01))

    def share_with(self, value: float) -> int:
        """How many of the samples that give an answer have a value."""
        return sum(value in solution.values for solution in self.vote.everyone)

    def instead_of(self, value: Value) -> float | None:
        """A value that the majority works out from some of the same numbers, and the trace
        lacks."""
        own = {key(source.value or 0) for source, _ in value.node.uses}
        rivals = Counter(
            one.result
            for one in self._sums
            if one.result in self.missing and own & set(one.operands)
        )
        return rivals.most_common(1)[0][0] if rivals else None

    def support(self, value: float) -> float:
        scales = (1, 100) if value % 1 else (1,)
        return max(self._shares[key(value * scale)] for scale in scales)

    def _ancestors(self) -> set[int]:
        nodes = self._checked.reading.nodes
        last = next((n for n in reversed(nodes) if n.kind in ("answer", "result")), None)
        return {last.id, *self._checked.reading.ancestors(last)} if last else set()

    def _new_values(self) -> list[list[Value]]:
        nodes = self._checked.reading.nodes
        rejoining: set[int] = set()
        for node in reversed(nodes):
            value = key(node.value or 0)
            backed = (
                node.kind == "result"
                and value not in self._given
                and value > 4
                and self.support(value) >= 0.5
            )
            if backed or node.id in rejoining:
                rejoining |= {source.id for source, _ in node.uses}
        found: list[list[Value]] = [[] for _ in self._steps]
        seen = set(self._given)
        for node in nodes:
            if node.step < 0 or not node.value or node.kind in ("mention", "sentence"):
                continue
            value = key(node.value)
            if value not in seen or (node.kind == "result" and value in self._given):
                seen.add(value)
                used = node.id in self._needed
                found[node.step].append(
                    Value(node, value, self.support(value), used, node.id in rejoining)
                )
        return found

    def _of_value(self, value: Value) -> list[float]:
        """What speaks for or against a value that strays."""
        node = value.node
        operands = [key(source.value or 0) for source, _ in node.uses]
        own, signs = set(operands), set(node.how) & set("+-*/")
        overlaps = [(len(own & set(one.operands)), one) for one in self._sums]
        pool = [*self._given, *self._backed][: 2 * _MOST_VALUES]
        rest = [v for v in pool if v not in own]
        goals = set(self.missing)
        once = list(_combined(value.key, rest))
        alike = [
            a
            for a, b in combinations(self._backed, 2)
            for c in _combined(a, [b])
            if key(c) == value.key
        ]
        return [
            node.kind == "result",
            node.how in ("unsupported", "invented"),
            value.needed,
            value.support,
            self._anyone[value.key],
            self._peers[value.key] if self.vote.agreeing else -1,
            min((max(self.support(v), v in self._given) for v in operands), default=-1),
            sum(v in self._given for v in operands),
            len(operands),
            *(sign in signs for sign in "+-*/"),
            # The majority takes the same numbers in another way, or in a longer sum, or other ones.
            sum(set(o.operands) == own and o.result != value.key for _, o in overlaps)
            / len(self.vote.majority),
            sum(own < set(o.operands) for _, o in overlaps) / len(self.vote.majority),
            sum(len(o.operands) > 1 and set(o.operands) < own for _, o in overlaps)
            / len(self.vote.majority),
            sum(n > 0 and set(o.signs) == signs and o.result in goals for n, o in overlaps)
            / len(self.vote.majority),
            sum(n > 0 and set(o.signs) != signs and o.result in goals for n, o in overlaps)
            / len(self.vote.majority),
            any(key(v) in goals for v in once),
            isinstance(self.vote.winner, float)
            and any(key(v) == key(self.vote.winner) for v in once),
            sum(key(w) in goals for v in once[:60] for w in _combined(v, rest[:8])) / 10,
            bool(alike),
            value.key % 1 > 0,
            (node.value or 0) < 0,
            min(
                (abs(math.log(value.key / goal)) for goal in goals if goal and value.key), default=5
            ),
            isinstance(self.vote.own, float) and value.key == key(self.vote.own),
        ]

    def _of_step(self, step: int) -> list[float]:
        values, text = self.values[step], self._steps[step]
        tokens = self._checked.reading.tokens[step]
        kinds = Counter(token.kind for token in tokens)
        strays = [value for value in values if value.strays]
        written = {key(token.value) for token in tokens if token.kind == NUMBER}
        # Sums of the majority that the trace never makes, and whose operands are in this step.
        skipped = [one for one in self._sums if one.result in self.missing]
        return [
            len(values),
            len(strays),
            sum(value.needed for value in strays),
            sum(value.node.kind == "result" for value in strays),
            sum(value.support >= 0.5 and value.node.kind != "constant" for value in values),
            sum(value.rejoins and value.support < _SUPPORTED for value in values),
            sum(value.node.kind == "constant" and value.support < _SUPPORTED for value in values),
            min((value.support for value in values), default=1.5),
            any(fault.step == step for fault in self._checked.faults),
            sum(set(one.operands) <= written for one in skipped) / len(self.vote.majority),
            sum(bool(set(one.operands) & written) for one in skipped) / len(self.vote.majority),
            len(written & self._given),
            sum(self.support(v) < _SUPPORTED and v not in self._given for v in written),
            kinds[EQUALS],
            kinds[SIGN],
            sum(t.kind == LETTER and t.text not in "aAI" for t in tokens),
            math.log1p(kinds[WORD]),
            bool(_DOUBT.search(text)),
            bool(_GUESS.search(text)),
            bool(_INFERENCE.search(text)),
        ]

    def rows(self) -> NDArray[np.float32]:
        """A row of features for each step."""
        count, vote = len(self._steps), self.vote
        own = np.array([self._of_step(step) for step in range(count)], np.float32)
        present = (own[:, _COUNTED] > 0).astype(np.float32)
        before = np.cumsum(present, 0) - present
        after = present.sum(0) - before - present
        padded = np.pad(own, ((1, 1), (0, 0)), constant_values=-1)
        chosen = [
            self._of_value(max(strays, key=lambda v: (v.needed, v.node.kind == "result")))
            if (strays := [value for value in values if value.strays])
            else [-1.0] * _VALUE_WIDTH
            for values in self.values
        ]
        places = np.arange(count, dtype=np.float32)[:, None]
        whole = [len(self.missing), len(self._backed), len(vote.majority) / len(vote.everyone)]
        return np.hstack(
            [
                own,
                before,
                after,
                padded[:-2][:, _NEIGHBOURS],
                padded[2:][:, _NEIGHBOURS],
                np.array(chosen, np.float32),
                places,
                count - 1 - places,
                (places + 0.5) / count,
                np.tile(np.array(whole, np.float32), (count, 1)),
            ]
        )


# Columns of a step's own features: those that are counted before and after it, and those that its
# neighbours lend it.
_COUNTED = [0, 1, 2, 3, 4, 8, 9, 12, 13, 15, 17]
_NEIGHBOURS = [0, 1, 2, 4, 8, 13, 15, 17]
_VALUE_WIDTH = 26
