"""Tracing a number back to the question, to an earlier step, or to common knowledge."""

import math
from collections import deque
from collections.abc import Iterable
from itertools import combinations

from reasonlab.plugins.toolkit.answers.typos import one_slip_apart
from reasonlab.plugins.toolkit.arithmetic import Token
from reasonlab.plugins.toolkit.graph.equalities import rounds_to
from reasonlab.plugins.toolkit.graph.records import Node, shown
from reasonlab.plugins.toolkit.text import close

# Only this many of the latest values are searched, which keeps the cost of a trace linear.
_MAX_RECENT = 20
_MAX_SAME_VALUE = 6


def key(value: float) -> float:
    """Return the key under which a value is looked up, ignoring its sign and float error."""
    return round(abs(value), 7) if value % 1 else abs(value)


class Ledger:
    """The values established so far. Signs are ignored, since a loss of 5 may be written as -5."""

    def __init__(self) -> None:
        self._by_value: dict[float, list[Node]] = {}
        self._facts: list[Node] = []
        self._recent: deque[Node] = deque(maxlen=_MAX_RECENT)
        self.scales: set[float] = set()
        """Scales such as a million that the question uses, and that a solution may leave out."""

    def enter(self, node: Node, values: Iterable[float], main: bool = True) -> None:
        """Record a node under each value. Only `main` nodes are used to explain other numbers."""
        for value in values:
            matches = self._by_value.setdefault(key(value), [])
            if node not in matches:
                matches[:] = [*matches[-_MAX_SAME_VALUE:], node]
        if main and node.value is not None:
            if node.kind != "fact":
                self._recent.append(node)
            elif len(self._facts) < _MAX_RECENT:
                self._facts.append(node)

    def find(self, value: float) -> Node | None:
        """Return the node with this value, preferring an unused node and then the latest."""
        matches = self._by_value.get(key(value))
        if not matches or len(matches) == 1:
            return matches[0] if matches else None
        return max(
            matches, key=lambda node: (not node.used, node.value == value, node.step, -node.id)
        )

    def restated(self, token: Token) -> Node | None:
        """Return the node that a number repeats, perhaps rounded or as a percentage."""
        if source := self.find(token.value) or (token.percent and self.find(100 * token.value)):
            return source
        for scale in self.scales:
            if source := self.find(token.value * scale) or self.find(token.value / scale):
                return source
        for node in (*reversed(self._recent), *self._facts):
            value = abs(node.value or 0)
            if (
                value % 1
                and rounds_to(value, token.value, token.grain)
                and (token.grain < 1 or node.kind != "fact")
            ):
                return node
        return None

    def rounded(self, value: float) -> Node | None:
        """Return the latest result that gives this value when it is rounded up or down."""
        recent = (node for node in reversed(self._recent) if node.value and node.value % 1)
        return next(
            (n for n in recent if value in (math.floor(n.value or 0), math.ceil(n.value or 0))),
            None,
        )

    def misquoted(self, value: float) -> Node | None:
        """Return an unused result for which this value looks like a typo."""
        written = shown(abs(value)).replace(",", "")
        for node in reversed(self._recent):
            if node.kind == "result" and not node.used and node.value and abs(node.value) >= 10:
                right = shown(abs(node.value)).replace(",", "")
                near = abs(abs(value / node.value) - 1) < 0.15
                swapped = sorted(written) == sorted(right)
                typo = min(len(written), len(right)) > 2 and one_slip_apart(written, right)
                if near or swapped or typo:
                    return node
        return None

    def explain(
        self, value: float, constants: set[float], thorough: bool
    ) -> tuple[str, list[Node]] | None:
        """Return the operator and operands of an implied calculation that gives `value`.

        Calculations with unused nodes are preferred. `thorough` also tries three or more operands.
        """
        nodes = [(node, abs(node.value or 0)) for node in (*reversed(self._recent), *self._facts)]
        nodes.sort(key=lambda pair: pair[0].used)
        value = abs(value)
        for node, a in nodes:
            if (
                0 < a < 10
                and a % 1
                and key(value)
                in map(key, (1 - a, 1 + a, 100 - 100 * a, 100 + 100 * a, 100 * a, 1 / a))
            ):
                return "share", [node]
        for node, a in nodes:
            for sign, b in _other_operands(value, a):
                other = self._by_value.get(key(b), [node])[-1]
                if other is not node and b > 0:
                    return sign, [node, other]
        for node, a in nodes:
            for sign, b in _other_operands(value, a):
                if (b in constants and sign in "*/") or b == 1 or (b == 2 and sign in "*/"):
                    return sign, [node]
        return _explain_with_many(value, nodes[:12]) if thorough else None


def _other_operands(value: float, a: float) -> list[tuple[str, float]]:
    """Return each operator with the operand that, combined with `a`, would give `value`."""
    pairs = [("+", value - a), ("-", a - value), ("-", a + value)]
    return [*pairs, ("*", value / a), ("/", a / value), ("/", a * value)] if a and value else pairs


def _explain_with_many(
    value: float, nodes: list[tuple[Node, float]]
) -> tuple[str, list[Node]] | None:
    for (x, a), (y, b), (z, c) in combinations(nodes, 3):
        if close(value, a + b + c) or close(value, 2 * max(a, b, c) - a - b - c):
            return "+", [x, y, z]
        if close(value, a * b * c):
            return "*", [x, y, z]
    unused = [(node, a) for node, a in nodes if not node.used]
    for terms in (unused, [pair for pair in unused if pair[0].kind != "fact"]):
        if len(terms) > 3 and close(value, sum(a for _, a in terms)):
            return "+", [node for node, _ in terms]
    return None
