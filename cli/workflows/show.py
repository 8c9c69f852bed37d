"""Choosing the traces of a run to look at."""

from collections.abc import Sequence

from reasonlab.core.api.errors import InputError, suggest
from reasonlab.core.engine.summary import analyse
from reasonlab.core.store.directory import TAGS_FILE
from reasonlab.core.store.results import CellRecord, Run
from reasonlab.core.store.tags import CLUSTER, OUTCOMES, outcomes
from reasonlab.registry.building import Builder
from reasonlab.registry.discovery import Registry
from reasonlab.registry.resolving import build_analyses

# Tags that are worth asking for in any run, even one whose analyses published none of them.
_USUAL = (*OUTCOMES, "rwr", "flawed", "disagrees")


def select(
    run: Run, id: str | None, cell: str | None, only: Sequence[str], cluster: int | None
) -> list[tuple[CellRecord, str]]:
    """The cell and the id of each trace that has every tag in `only`."""
    cells = [one for one in run.cells if cell is None or cell == one.cell_id or cell in one.label]
    if not cells:
        labels = "; ".join(one.label for one in run.cells[:10])
        raise InputError(
            f"No cell has {cell!r} as its id or in its label. The first are: {labels}."
        )
    for tag in only:
        if tag not in (known := {*_USUAL, *run.tags}):
            raise InputError(f"{run.path} has no tag {tag!r}. {suggest(tag, known)}")
    wanted = {*only, *([] if cluster is None else [f"{CLUSTER}{cluster}"])}
    if cluster is not None and f"{CLUSTER}{cluster}" not in run.tags:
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
        if id in (None, name, source) and wanted <= tags
    ]


def fill_tags(run: Run, registry: Registry) -> None:
    """Work out the tags of a run that has none stored: one in format 1, or one cut short."""
    if not (run.path / TAGS_FILE).exists():
        stored = dict(run.tags)
        builder = Builder(registry)
        automatic = {one.name for one in build_analyses([], builder)}
        own = [one for one in run.spec["analysis"] if one["name"] in automatic]
        analyse(run, build_analyses(own, builder))
        run.tags.update(stored)
