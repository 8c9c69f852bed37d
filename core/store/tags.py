"""Each trace's tags: its outcome, and the tags that analyses have set."""

from collections.abc import Iterator

from reasonlab.core.store.results import Run

OUTCOMES = ("right", "wrong", "failed", "flagged", "guessed")
CLUSTER = "cluster:"


def outcomes(run: Run, cell_id: str) -> Iterator[frozenset[str]]:
    """Yield the tags of each trace of a cell, from both `OUTCOMES` and `Run.tags`."""
    scores = run.scores(cell_id)
    flags = [scores.column(f"{label}.any_error") for label in run.scorers]
    ids_by_tag = {tag: set(cells[cell_id]) for tag, cells in run.tags.items() if cell_id in cells}
    for id, status, right, guessed, *flagged in zip(
        scores.rows,
        scores.statuses,
        scores.column("accuracy"),
        scores.column("guessed"),
        *flags,
        strict=True,
    ):
        conditions = (right == 1, right == 0, status == "error", 1 in flagged, guessed == 1)
        outcome_tags = [tag for tag, applies in zip(OUTCOMES, conditions, strict=True) if applies]
        yield frozenset(outcome_tags + [tag for tag, ids in ids_by_tag.items() if id in ids])


def clusters(run: Run) -> dict[tuple[str, str], int]:
    """Return each trace's cluster number, by (cell_id, id), from tags such as "cluster:3"."""
    return {
        (cell_id, id): int(tag.removeprefix(CLUSTER))
        for tag, cells in run.tags.items()
        if tag.startswith(CLUSTER) and tag.removeprefix(CLUSTER).isdecimal()
        for cell_id, ids in cells.items()
        for id in ids
    }
