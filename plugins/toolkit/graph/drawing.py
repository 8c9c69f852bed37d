"""The part of a trace's graph that is worth showing."""

from collections.abc import Iterable
from itertools import chain

from reasonlab.core import GraphNode
from reasonlab.plugins.toolkit.graph.quoting import Quoter
from reasonlab.plugins.toolkit.graph.records import NOTES, Reading

MOST_NODES = 400
"""A longer graph is cut to the part around its first fault."""


def drawing(
    reading: Reading, faulty: Iterable[int] = (), suspect: int | None = None
) -> list[GraphNode]:
    """The nodes that take part in some working. Those of step `suspect` count as `faulty` too."""
    states = {f.node.id: "idle" for f in reading.findings if f.kind in NOTES}
    states |= dict.fromkeys(faulty, "faulty")
    worked = [node for node in reading.nodes if node.uses and node.kind != "mention"]
    states |= {node.id: "faulty" for node in worked if node.step == suspect}
    shown = {node.id for node in worked} | {s.id for node in worked for s, _ in node.uses}
    nodes = [reading.nodes[id] for id in sorted(shown | states.keys())]
    late = () if suspect is None else (at for at, node in enumerate(nodes) if node.step >= suspect)
    faults = (at for at, node in enumerate(nodes) if states.get(node.id) == "faulty")
    first = next(chain(faults, late), 0)
    start = max(0, min(first - MOST_NODES // 2, len(nodes) - MOST_NODES))
    nodes = nodes[start : start + MOST_NODES]
    kept, quote = {node.id for node in nodes}, Quoter(reading)
    return [
        GraphNode(
            node.id,
            node.step,
            quote(node),
            states.get(node.id, ""),
            tuple([source.id for source, _ in node.uses if source.id in kept]),
        )
        for node in nodes
    ]
