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

    A `result` comes from a calculation, a `claim` is stated without one, and a `mention` repeats
    an earlier node. `uses` lists the nodes that it depends on, each with the index of the token
    that refers to it. `how` gives the operators of a calculation, or how a claim was explained.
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
    """Two sides of an equals sign that differ when read literally, and their values."""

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
    """The parsed graph of a trace. `tokens` and `texts` list the steps, then the question."""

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
        """Return the ids of the nodes that `node` depends on, directly or indirectly."""
        ancestors: set[int] = set()
        stack = [node]
        while stack:
            for source, _ in stack.pop().uses:
                if source.id not in ancestors:
                    ancestors.add(source.id)
                    stack.append(source)
        return ancestors - {node.id}

    @cached_property
    def graph(self) -> "nx.DiGraph[int]":
        """The NetworkX graph, with an edge from each node to those that depend on it."""
        import networkx as nx

        graph: nx.DiGraph[int] = nx.DiGraph()
        graph.add_nodes_from(
            (node.id, {"kind": node.kind, "step": node.step, "text": node.text})
            for node in self.nodes
        )
        graph.add_edges_from((source.id, node.id) for node in self.nodes for source, _ in node.uses)
        return graph


def shown(value: float) -> str:
    """Format a number for a message, with thousands separators and at most four decimals."""
    return f"{value:,.4f}".rstrip("0").rstrip(".") if 1e-3 < abs(value) < 1e15 else f"{value:g}"
