"""Choosing traces by their outcome, from a run's numbers alone."""

from collections.abc import Iterator

from reasonlab.core.errors import InputError
from reasonlab.core.results import CellRecord, Run


def outcomes(run: Run, cell_id: str) -> Iterator[frozenset[str]]:
    """For each trace of a cell, which of right, wrong, failed, flagged and rwr it is.

    A trace is right for wrong reasons if its answer is right and any scorer flags a step.
    """
    scores = run.scores(cell_id)
    flags = [scores.column(f"{label}.any_error") for label in run.scorers]
    for status, right, *flagged in zip(
        scores.statuses, scores.column("accuracy"), *flags, strict=True
    ):
        tests = {"right": right == 1, "wrong": right == 0, "failed": status == "error"}
        tests |= {"flagged": 1 in flagged, "rwr": right == 1 and 1 in flagged}
        yield frozenset(name for name, holds in tests.items() if holds)


def clusters(run: Run) -> dict[tuple[str, str], int]:
    """The number of each trace's cluster, by (cell_id, id), from analyses that list members."""
    analyses = (
        data for data in run.summary["analyses"].values() if isinstance(data.get("models"), list)
    )
    models = (model for data in analyses for model in data["models"] if isinstance(model, dict))
    return {
        (cell_id, name): cluster["number"]
        for model in models
        for cluster in model.get("clusters", ())
        for cell_id, name in cluster["members"]
    }


def select(
    run: Run, id: str | None, cell: str | None, only: str | None, cluster: int | None
) -> list[tuple[CellRecord, str]]:
    cells = [one for one in run.cells if cell is None or cell == one.cell_id or cell in one.label]
    if not cells:
        labels = "; ".join(one.label for one in run.cells[:10])
        raise InputError(
            f"No cell has {cell!r} as its id or in its label. The first are: {labels}."
        )
    members = {} if cluster is None else clusters(run)
    if cluster is not None and cluster not in members.values():
        raise InputError(
            f"{run.path} has no cluster {cluster}. `reasonlab report {run.path} --analysis "
            "clusters` lists them."
        )
    return [
        (one, name)
        for one in cells
        for scores in [run.scores(one.cell_id)]
        for name, source, tags in zip(
            scores.rows, scores.sources, outcomes(run, one.cell_id), strict=True
        )
        if id in (None, name, source)
        and (only is None or only in tags)
        and (cluster is None or members.get((one.cell_id, name)) == cluster)
    ]
