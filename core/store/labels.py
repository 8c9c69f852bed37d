"""A run's labels.jsonl: the first errors that a person found in a random sample of its traces."""

import json
from collections.abc import Mapping
from pathlib import Path

from reasonlab.core.api.errors import InputError
from reasonlab.core.store.directory import FORMAT, LABELS_FILE
from reasonlab.core.store.files import write_text

Labels = dict[tuple[str, str], int | None]


def read_labels(folder: Path) -> Labels:
    path = folder / LABELS_FILE
    labels: Labels = {}
    for number, line in enumerate(path.read_bytes().splitlines() if path.is_file() else (), 1):
        try:
            if line.strip():
                row = json.loads(line)
                first = int(row["first_error"])
                labels[row["cell_id"], row["id"]] = None if first < 0 else first
        except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
            raise InputError(
                f"{path}, line {number}, needs cell_id, id and first_error. Mend or "
                "delete that line."
            ) from error
    return labels


def add_labels(folder: Path, more: Mapping[tuple[str, str], int | None]) -> None:
    """Store these labels with those that are there. A later label of a trace replaces the first."""
    rows = (
        {
            "format": FORMAT,
            "cell_id": cell_id,
            "id": id,
            "first_error": -1 if first is None else first,
        }
        for (cell_id, id), first in {**read_labels(folder), **more}.items()
    )
    write_text(folder / LABELS_FILE, "".join(json.dumps(row) + "\n" for row in rows))
