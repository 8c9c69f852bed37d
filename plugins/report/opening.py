"""What a report opens with: the task, and one trace that went well and one that did not."""

from collections.abc import Iterator
from typing import Any

from reasonlab.core import Link, Run, Trace, outcomes

_CANDIDATES = 30


def examples(run: Run) -> Iterator[dict[str, Any]]:
    """Without golds, a scorer's view stands in for the grade."""
    graded = any(run.scores(cell.cell_id).metrics["accuracy"].n for cell in run.cells)
    for good, title in zip(
        (True, False),
        ("A right answer", "A wrong answer") if graded else ("No step flagged", "A flagged step"),
        strict=True,
    ):
        # The success is best shown unshifted, and the failure under a shift.
        for cell in sorted(
            run.cells, key=lambda one: (one.cell["shift"]["name"] == "none") != good
        ):
            if found := _shortest(run, cell.cell_id, good, graded):
                where = cell.label if len(run.cells) > 1 else ""
                link = Link((cell.cell_id,), id=found.id)
                yield {"title": title, "good": good, "where": where, "trace": found, "link": link}
                break


def _shortest(run: Run, cell_id: str, good: bool, graded: bool) -> Trace | None:
    scores, found = run.scores(cell_id), []
    for id, status, tags in zip(scores.rows, scores.statuses, outcomes(run, cell_id), strict=True):
        if good:
            fits = "flagged" not in tags and ("right" in tags or not graded)
        else:
            fits = ("wrong" if graded else "flagged") in tags
        if fits and status != "error":
            found.append(id)
            if len(found) == _CANDIDATES:
                break

    def awkwardness(record: dict[str, Any]) -> tuple[Any, ...]:
        return record["status"] != "ok", len(record["question"]) + len(record["response"])

    best = min(run.records(cell_id, found), key=awkwardness, default=None)
    return run.trace(cell_id, best["id"]) if best else None
