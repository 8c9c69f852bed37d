"""What a report opens with: the task, and one trace that went well and one that did not."""

from collections.abc import Iterator
from typing import Any

from reasonlab.core import Link, Run, Trace, outcomes

_MAX_CANDIDATES = 30


def examples(run: Run) -> Iterator[dict[str, Any]]:
    """Yield a good and a bad trace. Without gold answers, a scorer's flags tell them apart."""
    graded = any(run.scores(cell.cell_id).metrics["accuracy"].n for cell in run.cells)
    if graded:
        titles = {True: "A right answer", False: "A wrong answer"}
    else:
        titles = {True: "No step flagged", False: "A flagged step"}
    for good, title in titles.items():
        # Prefer an unshifted cell for the success, and a shifted cell for the failure.
        cells = sorted(run.cells, key=lambda cell: (cell.cell["shift"]["name"] == "none") != good)
        for cell in cells:
            if trace := _shortest(run, cell.cell_id, good, graded):
                where = cell.label if len(run.cells) > 1 else ""
                link = Link((cell.cell_id,), id=trace.id)
                yield {"title": title, "good": good, "where": where, "trace": trace, "link": link}
                break


def _shortest(run: Run, cell_id: str, good: bool, graded: bool) -> Trace | None:
    scores, candidates = run.scores(cell_id), []
    for trace_id, status, tags in zip(
        scores.rows, scores.statuses, outcomes(run, cell_id), strict=True
    ):
        if good:
            fits = "flagged" not in tags and ("right" in tags or not graded)
        else:
            fits = ("wrong" if graded else "flagged") in tags
        if fits and status != "error":
            candidates.append(trace_id)
            if len(candidates) == _MAX_CANDIDATES:
                break

    def sort_key(record: dict[str, Any]) -> tuple[Any, ...]:
        return record["status"] != "ok", len(record["question"]) + len(record["response"])

    best = min(run.records(cell_id, candidates), key=sort_key, default=None)
    return run.trace(cell_id, best["id"]) if best else None
