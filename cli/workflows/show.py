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

# These tags are valid in any run, even if no trace has them.
_STANDARD_TAGS = (*OUTCOMES, "rwr", "flawed", "disagrees")


def select(
    run: Run, id: str | None, cell: str | None, only: Sequence[str], cluster: int | None
) -> list[tuple[CellRecord, str]]:
    """Return the cell and the id of each trace that has every tag in `only`."""
    cells = [
        record
        for record in run.cells
        if cell is None or cell == record.cell_id or cell in record.label
    ]
    if not cells:
        labels = "; ".join(record.label for record in run.cells[:10])
        raise InputError(
            f"No cell has {cell!r} as its id or in its label. The first are: {labels}."
        )
    for tag in only:
        if tag not in (known := {*_STANDARD_TAGS, *run.tags}):
            raise InputError(f"{run.path} has no tag {tag!r}. {suggest(tag, known)}")
    required_tags = {*only, *([] if cluster is None else [f"{CLUSTER}{cluster}"])}
    if cluster is not None and f"{CLUSTER}{cluster}" not in run.tags:
        raise InputError(
            f"{run.path} has no cluster {cluster}. `reasonlab report {run.path} --analysis "
            "clusters` lists them."
        )
    return [
        (record, trace_id)
        for record in cells
        for scores in [run.scores(record.cell_id)]
        for trace_id, source_id, tags in zip(
            scores.rows, scores.sources, outcomes(run, record.cell_id), strict=True
        )
        if id in (None, trace_id, source_id) and required_tags <= tags
    ]


def fill_tags(run: Run, registry: Registry) -> None:
    """Compute the tags of a run that has none stored, as in format 1 or after an interruption."""
    if not (run.path / TAGS_FILE).exists():
        stored = dict(run.tags)
        builder = Builder(registry)
        automatic = {analysis.name for analysis in build_analyses([], builder)}
        configured = [
            analysis for analysis in run.spec["analysis"] if analysis["name"] in automatic
        ]
        analyse(run, build_analyses(configured, builder))
        run.tags.update(stored)
