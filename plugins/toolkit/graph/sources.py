"""Tracing a number back to the question, to an earlier step, or to common knowledge."""

import math
from collections import deque
from collections.abc import Iterable
from itertools import combinations

from reasonlab.plugins.toolkit.answers.typos import one_slip_apart
from reasonlab.plugins.toolkit.arithmetic import Token
from reasonlab.plugins.toolkit.graph.equalities import close, rounds_to
from reasonlab.plugins.toolkit.graph.records import Node, shown

# Only this many of the latest values are searched, which keeps the cost of a trace linear.
_RECENT = 20
_TWINS = 6


def key(value: float) -> float:
    return round(abs(value), 7) if value % 1 else abs(value)


class Ledger:
    """The values that are established so far. Signs are ignored: a loss of 5 is also -5."""

    def __init__(self) -> None:
        self._by_value: dict[float, list[Node]] = {}
        self._facts: list[Node] = []
        self._recent: deque[Node] = deque(maxlen=_RECENT)
        self.scales: set[float] = set()
        """Where a question counts in millions, its solution may leave the word out."""

    def enter(self, node: Node, values: Iterable[float], main: bool = True) -> None:
        for value in values:
            twins = self._by_value.setdefault(key(value), [])
            if node not in twins:
                twins[:] = [*twins[-_TWINS:], node]
        if main and node.value is not None:
            if node.kind != "fact":
                self._recent.append(node)
            elif len(self._facts) < _RECENT:
                self._facts.append(node)

    def find(self, value: float) -> Node | None:
        """The node with this value; of several, one that is not yet used, and then the latest."""
        twins = self._by_value.get(key(value))
        if not twins or len(twins) == 1:
            return twins[0] if twins else None
        return max(twins, key=lambda n: (not n.used, n.value == value, n.step, -n.id))

    def restated(self, token: Token) -> Node | None:
        """The node that a number repeats, perhaps rounded, or as a percentage."""
        if found := self.find(token.value) or (token.percent and self.find(100 * token.value)):
            return found
        for scale in self.scales:
            if found := self.find(token.value * scale) or self.find(token.value / scale):
                return found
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
        """The latest result that gives this value when it is rounded up or down."""
        recent = (node for node in reversed(self._recent) if node.value and node.value % 1)
        return next(
            (n for n in recent if value in (math.floor(n.value or 0), math.ceil(n.value or 0))),
            None,
        )

    def misquoted(self, value: float) -> Node | None:
        """A result that nothing has used, and that this value looks like a slip for."""
        written = shown(abs(value)).replace(",", "")
        for node in reversed(self._recent):
            if node.kind == "result" and not node.used and node.value and abs(node.value) >= 10:
                right = shown(abs(node.value)).replace(",", "")
                near = abs(abs(value / node.value) - 1) < 0.15
                swapped = sorted(written) == sorted(right)
                if (
                    near
                    or swapped
                    or (
                        len(written) > 1
                        and min(len(written), len(right)) > 2
                        and one_slip_apart(written, right)
                    )
                ):
                    return node
        return None

    def explain(
        self, value: float, constants: set[float], thorough: bool
    ) -> tuple[str, list[Node]] | None:
        """A sum that was left unwritten: its sign, and the nodes that it takes.

        One that takes a node which nothing else has used comes first.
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
            for sign, b in _partners(value, a):
                other = self._by_value.get(key(b), [node])[-1]
                if other is not node and b > 0:
                    return sign, [node, other]
        for node, a in nodes:
            for sign, b in _partners(value, a):
                if (b in constants and sign in "*/") or b == 1 or (b == 2 and sign in "*/"):
                    return sign, [node]
        return _sum_of(value, nodes[:12]) if thorough else None


def _partners(value: float, a: float) -> list[tuple[str, float]]:
    """For each sign, what `a` would have to be combined with to give `value`."""
    pairs = [("+", value - a), ("-", a - value), ("-", a + value)]
    return [*pairs, ("*", value / a), ("/", a / value), ("/", a * value)] if a and value else pairs


def _sum_of(value: float, nodes: list[tuple[Node, float]]) -> tuple[str, list[Node]] | None:
    for (x, a), (y, b), (z, c) in combinations(nodes, 3):
        if close(value, a + b + c) or close(value, 2 * max(a, b, c) - a - b - c):
            return "+", [x, y, z]
        if close(value, a * b * c):
            return "*", [x, y, z]
    unused = [(node, a) for node, a in nodes if not node.used]
    for some in (unused, [pair for pair in unused if pair[0].kind != "fact"]):
        if len(some) > 3 and close(value, sum(a for _, a in some)):
            return "+", [node for node, _ in some]
    return None
