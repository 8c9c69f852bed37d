"""Comparing a trace that ends wrongly with a gold solution."""

from collections.abc import Sequence

from reasonlab.plugins.toolkit.arithmetic import NUMBER, tokenise
from reasonlab.plugins.toolkit.graph.records import Node, Reading
from reasonlab.plugins.toolkit.graph.sources import key


def first_departure(reading: Reading, gold_steps: Sequence[str], gold: float) -> Node | None:
    """The first value that the wrong answer rests on and the gold solution never reaches.

    A sum of two values of the gold's own may be a step on another sound route, so a value that
    the gold solution could go on from, by one more sum with its own numbers, is passed over.
    """
    answer = next((node for node in reading.nodes if node.kind == "answer"), None)
    if answer is None:
        return None
    given = {key(node.value) for node in reading.nodes if node.kind == "fact" and node.value}
    written = {key(t.value) for step in gold_steps for t in tokenise(step) if t.kind == NUMBER}
    sound = given | written | {key(gold)}
    goals = (sound - given) or sound
    needed = reading.ancestors(answer)
    strange = [
        node
        for node in reading.nodes
        if node.id in needed
        and node.kind in ("result", "claim")
        and node.value
        and node.how != "counted"
        and not {key(node.value), key(node.value * 100), key(node.value / 100)} & sound
    ]
    for node in strange:
        onward = (c for b in sound if b for c in _onward(abs(node.value or 0), node.how[:1], b))
        if node is strange[-1] or not any(key(c) in goals for c in onward):
            return node
    return answer


def _onward(a: float, sign: str, b: float) -> tuple[float, ...]:
    """What one more sum of the same sort could make of `a`."""
    return {"+": (a + b, b - a), "-": (a - b, a + b)}.get(sign, (a * b,))
