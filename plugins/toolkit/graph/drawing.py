"""The part of a trace's graph that is worth showing."""

from collections.abc import Iterable

from reasonlab.core import GraphNode
from reasonlab.plugins.toolkit.graph.records import NOTES, Reading

_MOST_NODES = 80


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
    first = next((at for at, node in enumerate(nodes) if states.get(node.id) == "faulty"), 0)
    start = max(0, min(first - _MOST_NODES // 2, len(nodes) - _MOST_NODES))
    nodes = nodes[start : start + _MOST_NODES]
    kept = {node.id for node in nodes}
    return [
        GraphNode(
            node.id,
            node.step,
            (f"answer {node.text}" if node.kind == "answer" else node.text)[:60],
            states.get(node.id, ""),
            tuple([source.id for source, _ in node.uses if source.id in kept]),
        )
        for node in nodes
    ]
