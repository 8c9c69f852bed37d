"""Comparing a trace that ends wrongly with a gold solution."""

from collections.abc import Sequence

from reasonlab.plugins.toolkit.arithmetic import NUMBER, tokenise
from reasonlab.plugins.toolkit.graph.records import Node, Reading
from reasonlab.plugins.toolkit.graph.sources import key


def first_departure(reading: Reading, gold_steps: Sequence[str], gold: float) -> Node | None:
    """Return the first value that the wrong answer depends on and the gold solution never reaches.

    A value may be a step on another valid route. So it is skipped if one more operation, with a
    number from the gold solution, would turn it into a value that the gold solution reaches.
    """
    answer = next((node for node in reading.nodes if node.kind == "answer"), None)
    if answer is None:
        return None
    facts = {key(node.value) for node in reading.nodes if node.kind == "fact" and node.value}
    written = {
        key(token.value) for step in gold_steps for token in tokenise(step) if token.kind == NUMBER
    }
    valid = facts | written | {key(gold)}
    goals = (valid - facts) or valid
    needed = reading.ancestors(answer)
    departures = [
        node
        for node in reading.nodes
        if node.id in needed
        and node.kind in ("result", "claim")
        and node.value
        and node.how != "counted"
        and not {key(node.value), key(node.value * 100), key(node.value / 100)} & valid
    ]
    for node in departures:
        reachable = (
            c for b in valid if b for c in _next_values(abs(node.value or 0), node.how[:1], b)
        )
        if node is departures[-1] or not any(key(c) in goals for c in reachable):
            return node
    return answer


def _next_values(a: float, sign: str, b: float) -> tuple[float, ...]:
    """Return the values that one more operation of the same kind could give from `a` and `b`."""
    return {"+": (a + b, b - a), "-": (a - b, a + b)}.get(sign, (a * b,))
