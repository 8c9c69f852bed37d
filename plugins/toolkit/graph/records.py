"""The parts of a trace's graph."""

from functools import cached_property
from typing import TYPE_CHECKING, Literal

import attrs

from reasonlab.plugins.toolkit.arithmetic import Side, Token

if TYPE_CHECKING:
    import networkx as nx

QUESTION = -1
Kind = Literal["fact", "constant", "result", "claim", "mention", "answer", "sentence"]
ERRORS = ("arithmetic", "wrong_carry", "invented", "contradiction", "circular", "final_answer")
NOTES = ("unused_fact", "dead_end")


@attrs.define(eq=False)
class Node:
    """A quantity, at token `at` of a step.

    A `result` has working, a `claim` has none, and a `mention` repeats an earlier node. `uses`
    holds each node that it rests on, with the token that names it. `how` gives the signs of its
    working, or the way in which a claim was explained.
    """

    id: int
    kind: Kind
    step: int
    at: int
    value: float | None
    text: str
    how: str = ""
    uses: list[tuple["Node", int]] = attrs.field(factory=list, repr=False)
    verified: bool = False
    used: bool = False


@attrs.frozen
class Mismatch:
    """Two sides of an equals sign that differ as they stand, and their values."""

    left: Side
    right: Side
    a: float
    b: float


@attrs.frozen
class Finding:
    """Something that looks wrong to the parser. The rules decide whether to report it."""

    kind: str
    node: Node
    reason: str
    mismatch: Mismatch | None = None


@attrs.frozen(slots=False)
class Reading:
    """All that was made of one trace. `tokens[QUESTION]` are those of `texts[QUESTION]`."""

    tokens: list[list[Token]]
    formal: bool
    nodes: list[Node] = attrs.field(factory=list)
    findings: list[Finding] = attrs.field(factory=list)
    texts: list[str] = attrs.field(factory=list, kw_only=True)

    def add(
        self, kind: Kind, step: int, at: int, value: float | None, text: str, how: str = ""
    ) -> Node:
        self.nodes.append(Node(len(self.nodes), kind, step, at, value, text, how))
        return self.nodes[-1]

    def flag(self, kind: str, node: Node, reason: str, mismatch: Mismatch | None = None) -> None:
        self.findings.append(Finding(kind, node, reason, mismatch))

    def ancestors(self, node: Node) -> set[int]:
        """The ids of the nodes that one rests on, however indirectly."""
        found: set[int] = set()
        waiting = [node]
        while waiting:
            for source, _ in waiting.pop().uses:
                if source.id not in found:
                    found.add(source.id)
                    waiting.append(source)
        return found - {node.id}

    @cached_property
    def graph(self) -> "nx.DiGraph[int]":
        """An edge leads from each node to those that rest on it."""
        import networkx as nx

        graph: nx.DiGraph[int] = nx.DiGraph()
        graph.add_nodes_from(
            (n.id, {"kind": n.kind, "step": n.step, "text": n.text}) for n in self.nodes
        )
        graph.add_edges_from((source.id, node.id) for node in self.nodes for source, _ in node.uses)
        return graph


def shown(value: float) -> str:
    return f"{value:,.4f}".rstrip("0").rstrip(".") if 1e-3 < abs(value) < 1e15 else f"{value:g}"
