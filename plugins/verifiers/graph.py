"""Checking steps by their dependency graph."""

from collections.abc import Sequence
from typing import Any

import attrs

from reasonlab.core import Trace, Verdict, about
from reasonlab.plugins.toolkit.answers import is_prose, parse_number
from reasonlab.plugins.toolkit.graph import ERRORS, NOTES, Reading, drawing, first_departure, read

_INHERITED = 0.5


@attrs.frozen
class Graph:
    """Check each step's sums and the sources of its numbers, and say why one is wrong.

    It finds wrong arithmetic, a wrongly carried or invented value, a contradiction, circular
    support and a final answer that does not follow. A wrong step scores 0, and one that only
    inherits an error 0.5. A step with nothing to check has no score. Unused facts and dead ends
    are noted, and cost nothing. It cannot see a misreading whose sums are right: `gnn` tries to.
    """

    name = "graph"
    libraries = ("networkx",)

    reads_gold: bool = attrs.field(
        default=False,
        metadata=about(
            "If the answer is wrong, also flag the first value that the gold solution lacks."
        ),
    )

    def score(self, trace: Trace) -> Verdict:
        if not is_prose(trace):
            return Verdict(status="unchecked", scores=[None] * len(trace.steps))
        reading = read(trace.question, trace.steps, trace.context)
        gold = parse_number(trace.gold) if self.reads_gold and trace.gold else None
        if (
            gold
            and trace.correct is False
            and (node := first_departure(reading, trace.gold_steps, float(gold.value)))
        ):
            reading.flag(
                "departs_from_gold", node, f"The gold solution has no use for {node.text}."
            )
        return verdict_of(reading, len(trace.steps))


def verdict_of(reading: Reading, count: int) -> Verdict:
    errors = sorted((f for f in reading.findings if f.kind not in NOTES), key=lambda f: f.node.step)
    scores: list[float | None] = [None] * count
    for node in reading.nodes:
        if node.verified:
            scores[node.step] = 1.0
    inherits = _inheriting(reading, [finding.node.id for finding in errors])
    for step in inherits:
        scores[step] = _INHERITED
    for finding in errors:
        scores[finding.node.step] = 0.0
    details: dict[str, Any] = {
        "findings": [
            {"kind": f.kind, "step": f.node.step if f.node.step >= 0 else None, "reason": f.reason}
            for f in reading.findings
        ],
        "inherits": [step for step in inherits if scores[step]],
    }
    if not (checked := [score for score in scores if score is not None]):
        return Verdict(status="unchecked", scores=scores, details=details)
    kinds = {finding.kind for finding in reading.findings}
    return Verdict(
        scores=scores,
        score=sum(checked) / len(checked),
        first_error=errors[0].node.step if errors else None,
        metrics={"steps_checked": len(checked) / count}
        | {kind: kind in kinds for kind in (*ERRORS, *NOTES)},
        details=details | ({"reason": errors[0].reason} if errors else {}),
        graph=drawing(reading),
    )


def _inheriting(reading: Reading, faulty: Sequence[int]) -> list[int]:
    """The steps that rest on a faulty node."""
    if not faulty:
        return []
    import networkx as nx

    reached = (
        reading.nodes[one]
        for layer in nx.bfs_layers(reading.graph, list(set(faulty)))
        for one in layer
    )
    return sorted({node.step for node in reached if node.kind != "mention" and node.step >= 0})
