"""The part of a trace's graph that is worth showing."""

from collections.abc import Iterable
from itertools import chain

from reasonlab.core import GraphNode
from reasonlab.plugins.toolkit.graph.quoting import Quoter
from reasonlab.plugins.toolkit.graph.records import NOTES, Reading

MAX_NODES = 400
"""A larger graph is truncated to the part around its first fault."""


def drawing(
    reading: Reading, faulty: Iterable[int] = (), suspect: int | None = None
) -> list[GraphNode]:
    """Return the nodes that take part in a calculation, ready to be displayed.

    The nodes with ids in `faulty`, and the calculations of step `suspect`, are marked as faulty.
    """
    states = {finding.node.id: "idle" for finding in reading.findings if finding.kind in NOTES}
    states |= dict.fromkeys(faulty, "faulty")
    calculated = [node for node in reading.nodes if node.uses and node.kind != "mention"]
    states |= {node.id: "faulty" for node in calculated if node.step == suspect}
    shown = {node.id for node in calculated} | {
        source.id for node in calculated for source, _ in node.uses
    }
    nodes = [reading.nodes[id] for id in sorted(shown | states.keys())]
    from_suspect = (
        () if suspect is None else (at for at, node in enumerate(nodes) if node.step >= suspect)
    )
    faults = (at for at, node in enumerate(nodes) if states.get(node.id) == "faulty")
    first = next(chain(faults, from_suspect), 0)
    start = max(0, min(first - MAX_NODES // 2, len(nodes) - MAX_NODES))
    nodes = nodes[start : start + MAX_NODES]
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
