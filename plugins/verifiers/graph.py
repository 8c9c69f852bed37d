"""Checking steps by their dependency graph."""

from collections.abc import Sequence
from typing import Any

import attrs

from reasonlab.core import ErrorRates, Trace, Verdict, about, suggest
from reasonlab.plugins.toolkit.answers import is_prose
from reasonlab.plugins.toolkit.graph import NOTES, Coverage, Reading, drawing, first_departure
from reasonlab.plugins.toolkit.rules import RULES, Checked, Fault, apply_rules
from reasonlab.plugins.toolkit.text import parse_number

_INHERITED = 0.5  # The score of a step that is wrong only because an earlier step is.
_NAMES = [rule.name for rule in RULES]
# These rates are reported for every trace, and the other rules' where they apply.
_ALWAYS = ("arithmetic", "wrong_carry", "invented", "contradiction", "circular", "final_answer")


def _known_rules(_: Any, field: Any, names: tuple[str, ...]) -> None:
    for name in set(names) - set(_NAMES):
        raise ValueError(f"there is no rule {name!r}. {suggest(name, _NAMES)}")


@attrs.frozen
class Graph:
    """Check each step's arithmetic, formulas, sources and tool calls by rule, and explain errors.

    A wrong step scores 0, and a step that only inherits an error scores 0.5. A mistake that the
    trace itself corrects is listed as corrected, and is not penalised. A step with nothing to
    check has no score. It cannot detect a misread question if the arithmetic is right: `consensus`
    and `gnn` try to.
    """

    name = "graph"
    single_core = True
    libraries = ("networkx",)

    @property
    def error_rates(self) -> ErrorRates | None:
        measured = ErrorRates(2 / 277, 254 / 361, "ProcessBench's GSM8K and MATH splits")
        return None if self.reads_gold or self.skip else measured

    reads_gold: bool = attrs.field(
        default=False,
        metadata=about(
            "If the answer is wrong, also flag the first value that the gold solution lacks."
        ),
    )
    skip: tuple[str, ...] = attrs.field(
        default=(), validator=_known_rules, metadata=about("Rules to leave out.", added=True)
    )

    def score(self, trace: Trace) -> Verdict:
        if not is_prose(trace):
            return _with_coverage(
                trace, Verdict(status="unchecked", scores=[None] * len(trace.steps))
            )
        checked = apply_rules(trace, frozenset(self.skip))
        gold = parse_number(trace.gold) if self.reads_gold and trace.gold else None
        if (
            gold
            and trace.correct is False
            and (node := first_departure(checked.reading, trace.gold_steps, float(gold.value)))
        ):
            reason = f"The gold solution has no use for {node.text}."
            checked.faults.append(Fault(node.step, reason, node, rule="departs_from_gold"))
            checked.faults.sort(key=lambda fault: fault.step)
        return _with_coverage(trace, _verdict(checked, len(trace.steps)))


def _with_coverage(trace: Trace, verdict: Verdict) -> Verdict:
    """Return the verdict with a statement of how much of the trace it covers."""
    coverage, metrics = Coverage.of(trace, verdict), dict(verdict.metrics)
    if verdict.status == "ok":
        metrics = {"steps_checked": coverage.steps_checked / max(coverage.steps, 1)} | metrics
        if coverage.calls:
            metrics["calls_checked"] = coverage.calls_checked / coverage.calls
    details = {"checked": str(coverage), **verdict.details}
    return attrs.evolve(verdict, metrics=metrics, details=details)


def _verdict(checked: Checked, count: int) -> Verdict:
    reading, faults = checked.reading, checked.faults
    faulty = [fault.node.id for fault in faults if fault.node]
    inherits = _inheriting(reading, faulty)
    scores: list[float | None] = [None] * count
    corrected = {fault.step for fault in checked.corrected}
    for steps, score in (
        (checked.passed | corrected, 1.0),
        (inherits, _INHERITED),
        ((fault.step for fault in faults), 0.0),
    ):
        for step in steps:
            scores[step] = score
    notes = [finding for finding in reading.findings if finding.kind in NOTES]
    findings = [
        {"kind": fault.rule, "step": fault.step, "reason": fault.reason}
        | ({} if fault.source is None else {"source": fault.source})
        for fault in faults
    ]
    if not checked.parsed.deliberative:
        for note in notes:
            note_step = note.node.step if note.node.step >= 0 else None
            findings.append({"kind": note.kind, "step": note_step, "reason": note.reason})
    details: dict[str, Any] = {
        "findings": findings,
        "inherits": [step for step in inherits if scores[step]],
        "corrected": sorted(corrected),
    }
    if checked.sources:
        details["sources"] = [
            {"step": step, "reason": reason} for step, reason in sorted(checked.sources.items())
        ]
    if not (scored := [score for score in scores if score is not None]):
        return Verdict(status="unchecked", scores=scores, details=details)
    kinds = {str(finding["kind"]) for finding in findings}
    names = (*_ALWAYS, *checked.applied, *kinds, *NOTES)
    return Verdict(
        scores=scores,
        score=sum(scored) / len(scored),
        first_error=faults[0].step if faults else None,
        metrics={"corrected": bool(corrected)}
        | {name: name in kinds for name in names}
        | checked.metrics,
        details=details | ({"reason": faults[0].reason} if faults else {}),
        graph=drawing(reading, faulty, faults[0].step if faults and not faults[0].node else None),
    )


def _inheriting(reading: Reading, faulty: Sequence[int]) -> list[int]:
    """Return the steps that depend on a faulty node."""
    if not faulty:
        return []
    reached = set(faulty)
    for node in reading.nodes[min(faulty) :]:
        if any(source.id in reached for source, _ in node.uses):
            reached.add(node.id)
    nodes = (reading.nodes[id] for id in reached)
    return sorted({node.step for node in nodes if node.kind != "mention" and node.step >= 0})
