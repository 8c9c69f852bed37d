"""Labelling a random sample of a run's traces, and taking in labels from a file."""

import logging
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import attrs

from reasonlab.cli.workflows.records import records_of
from reasonlab.core.api.randomness import derive_seed
from reasonlab.core.api.traces import Trace
from reasonlab.core.store.labels import Labels, add_labels
from reasonlab.core.store.results import CellRecord, Run
from reasonlab.plugins.toolkit.data import Row, read_rows

log = logging.getLogger("reasonlab")


def sample(run: Run, n: int) -> Iterator[tuple[CellRecord, Trace]]:
    """Yield the traces that are still unlabelled among the first `n` of a fixed random order.

    The order depends on nothing but the ids, so a larger `n` extends the same sample.
    """
    labelled = run.labels
    order = sorted(
        (derive_seed("label", cell.cell_id, id), cell_index, id)
        for cell_index, cell in enumerate(run.cells)
        for scores in [run.scores(cell.cell_id)]
        for id, steps in zip(scores.rows, scores.column("steps"), strict=True)
        if steps > 0
    )
    for _, cell_index, id in order[:n]:
        if ((cell := run.cells[cell_index]).cell_id, id) not in labelled:
            yield cell, run.trace(cell.cell_id, id)


@attrs.frozen
class FileLabel:
    row: Row
    id: str
    cell_id: str | None
    first_error: int | None


def read_labels(source: Any) -> list[FileLabel]:
    """Read labels from a file, or from rows in memory."""
    if isinstance(source, str | os.PathLike):
        return read_label_file(Path(source).expanduser())
    records = enumerate(records_of(source), 1)
    return _labels_in(Row(record, f"The labels, row {number}") for number, record in records)


def read_label_file(path: Path) -> list[FileLabel]:
    """Read a file of labels. Call this before any work, so that a bad file wastes none."""
    return _labels_in(read_rows(path, ("id", "first_error")))


def _labels_in(rows: Iterable[Row]) -> list[FileLabel]:
    labels = []
    for row in rows:
        match = re.fullmatch(r"(-1|\d{1,9})(?:\.0*)?", row.text("first_error").replace("−", "-"))
        if not match:
            raise row.error(
                f"first_error is {row.text('first_error')!r:.40}. It counts steps from 0, and is "
                "-1 for a clean trace"
            )
        cell_id = row.text("cell_id") if row.get("cell_id") else None
        labels.append(
            FileLabel(row, row.text("id"), cell_id, None if match[1] == "-1" else int(match[1]))
        )
    return labels


def attach(run: Run, labels: list[FileLabel]) -> None:
    """Store labels in a run, each under the one trace that it names."""
    matched: Labels = {}
    for label in labels:
        cells = [cell.cell_id for cell in run.cells if label.id in run.scores(cell.cell_id).rows]
        # A cell's id depends on its file's path, so ignore it when there is only one cell.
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
            matched[cell_id, label.id] = label.first_error
    if not matched:
        raise labels[0].row.error(
            f"the run has no trace {labels[0].id!r}, nor any other that is labelled"
        )
    if missing := len({(label.cell_id, label.id) for label in labels}) - len(matched):
        log.warning("%d of the labels name no trace of this run, and are left out.", missing)
    add_labels(run.path, matched)
