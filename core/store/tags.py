"""Each trace's tags: how it turned out, and whatever the analyses have said of it."""

from collections.abc import Iterator

from reasonlab.core.store.results import Run

OUTCOMES = ("right", "wrong", "failed", "flagged", "guessed")
CLUSTER = "cluster:"


def outcomes(run: Run, cell_id: str) -> Iterator[frozenset[str]]:
    """The tags of each trace of a cell: those of `OUTCOMES`, and those of `Run.tags`."""
    scores = run.scores(cell_id)
    flags = [scores.column(f"{label}.any_error") for label in run.scorers]
    published = {tag: set(cells[cell_id]) for tag, cells in run.tags.items() if cell_id in cells}
    for id, status, right, guessed, *flagged in zip(
        scores.rows,
        scores.statuses,
        scores.column("accuracy"),
        scores.column("guessed"),
        *flags,
        strict=True,
    ):
        holds = (right == 1, right == 0, status == "error", 1 in flagged, guessed == 1)
        own = [tag for tag, held in zip(OUTCOMES, holds, strict=True) if held]
        yield frozenset(own + [tag for tag, ids in published.items() if id in ids])


def clusters(run: Run) -> dict[tuple[str, str], int]:
    """The number of each trace's cluster, by (cell_id, id), from tags such as "cluster:3"."""
    return {
        (cell_id, id): int(tag.removeprefix(CLUSTER))
        for tag, cells in run.tags.items()
        if tag.startswith(CLUSTER) and tag.removeprefix(CLUSTER).isdecimal()
        for cell_id, ids in cells.items()
        for id in ids
    }
