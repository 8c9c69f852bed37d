"""The traces with the lowest step scores."""

import heapq
import math

import attrs

from reasonlab.core import Excerpt, Link, Run, Section, Trace, about, within
from reasonlab.plugins.toolkit.data import timeline
from reasonlab.plugins.toolkit.graph import Coverage


@attrs.frozen
class Worst:
    """The traces with the lowest RIS, each with its first bad step marked. An audit adds it."""

    name = "worst"
    rank = 8
    count: int = attrs.field(
        default=5, validator=within(1), metadata=about("How many traces to show for each scorer.")
    )

    def analyse(self, run: Run) -> Section | None:
        if not run.scorers:
            return None
        data, excerpts = {}, []
        for label in run.scorers:
            flawed = (
                (score, cell_index, row, trace_id)
                for cell_index, cell in enumerate(run.cells)
                for scores in [run.scores(cell.cell_id)]
                for (trace_id, row), score, wrong in zip(
                    scores.rows.items(),
                    scores.column(f"{label}.score"),
                    scores.column(f"{label}.any_error"),
                    strict=True,
                )
                if wrong == 1 and not math.isnan(score)
            )
            worst = []
            for score, cell_index, _, trace_id in heapq.nsmallest(self.count, flawed):
                cell = run.cells[cell_index]
                trace = run.trace(cell.cell_id, trace_id)
                verdict = trace.verdicts[label]
                reason = verdict.reason
                where = f" in {cell.label}" if len(run.cells) > 1 else ""
                answer = {True: ", right answer", False: ", wrong answer", None: ""}[trace.correct]
                title = f"Trace {trace_id}{where}: RIS {score:.2f} by {label}{answer}"
                excerpts.append(
                    Excerpt(
                        title,
                        _question_before(trace, verdict.first_error),
                        trace.steps,
                        verdict.first_error,
                        reason,
                        link=Link((cell.cell_id,), id=trace_id),
                    )
                )
                worst.append(
                    {
                        "cell_id": cell.cell_id,
                        "id": trace_id,
                        "score": score,
                        "first_error": verdict.first_error,
                        "reason": reason,
                    }
                )
            data[label] = worst
        finding = "" if excerpts else _nothing_flagged(run)
        return Section("Worst traces", data, finding, excerpts=excerpts)


def _question_before(trace: Trace, step: int | None) -> str:
    """Return the user's message that a step answers, which in a long chat is seldom the last."""
    if trace.usage.get("calls"):
        # The turns of a reply that we asked for hold our own prompt.
        return trace.question
    question = trace.question
    for turn, steps in timeline(trace):
        if step in steps:
            return question
        if turn.role == "user":
            question = turn.content
    return trace.question


def _nothing_flagged(run: Run) -> str:
    totals = Coverage.by_scorer(run, run.cells)
    checked = any(coverage.traces_checked for coverage in totals.values())
    opening = "No step was flagged." if checked else "No step was flagged, as none was checked."
    return " ".join([opening, *(f"{label} checked {part}." for label, part in totals.items())])
