"""Labelling a random sample of a run's traces, and taking in labels from a file."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

import attrs

from reasonlab.core.api.randomness import derive_seed
from reasonlab.core.api.traces import Trace
from reasonlab.core.store.labels import Labels, add_labels
from reasonlab.core.store.results import CellRecord, Run
from reasonlab.plugins.toolkit.data import Row, read_rows

log = logging.getLogger("reasonlab")


def sample(run: Run, n: int) -> Iterator[tuple[CellRecord, Trace]]:
    """The traces that are still unlabelled among the first `n` of a fixed random order.

    The order depends on nothing but the ids, so a larger `n` extends the same sample.
    """
    done = run.labels
    order = sorted(
        (derive_seed("label", cell.cell_id, id), place, id)
        for place, cell in enumerate(run.cells)
        for scores in [run.scores(cell.cell_id)]
        for id, steps in zip(scores.rows, scores.column("steps"), strict=True)
        if steps > 0
    )
    for _, place, id in order[:n]:
        if ((cell := run.cells[place]).cell_id, id) not in done:
            yield cell, run.trace(cell.cell_id, id)


@attrs.frozen
class GivenLabel:
    row: Row
    id: str
    cell_id: str | None
    first_error: int | None


def read_label_file(path: Path) -> list[GivenLabel]:
    """Read it before any work, so that a fault in it costs nothing."""
    labels = []
    for row in read_rows(path, ("id", "first_error")):
        written = re.fullmatch(r"(-1|\d{1,9})(?:\.0*)?", row.text("first_error").replace("−", "-"))
        if not written:
            raise row.error(
                f"first_error is {row.text('first_error')!r:.40}. It counts steps from 0, and is "
                "-1 for a clean trace"
            )
        cell_id = row.text("cell_id") if row.get("cell_id") else None
        labels.append(
            GivenLabel(
                row, row.text("id"), cell_id, None if written[1] == "-1" else int(written[1])
            )
        )
    return labels


def attach(run: Run, given: list[GivenLabel]) -> None:
    """Store labels in a run, each under the one trace that it names."""
    found: Labels = {}
    for label in given:
        cells = [cell.cell_id for cell in run.cells if label.id in run.scores(cell.cell_id).rows]
        # A cell's id follows its file's path, so labels from an audit of a copy name another.
        if len(run.cells) > 1 and label.cell_id:
            cells = [cell_id for cell_id in cells if cell_id == label.cell_id]
        if len(cells) > 1:
            raise label.row.error(f"{len(cells)} cells have a trace {label.id!r}. Add its cell_id")
        for cell_id in cells:
            scores = run.scores(cell_id)
            steps = scores.column("steps")[scores.rows[label.id]]
            if label.first_error is not None and not label.first_error < steps:
                raise label.row.error(
                    f"first_error is {label.first_error}, but trace {label.id!r} has {steps:g} "
                    "steps, which count from 0"
                )
            found[cell_id, label.id] = label.first_error
    if not found:
        raise given[0].row.error(
            f"the run has no trace {given[0].id!r}, nor any other that is labelled"
        )
    if missing := len({(one.cell_id, one.id) for one in given}) - len(found):
        log.warning("%d of the labels name no trace of this run, and are left out.", missing)
    add_labels(run.path, found)
