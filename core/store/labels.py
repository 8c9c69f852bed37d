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
    lines = path.read_bytes().splitlines() if path.is_file() else []
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                row = json.loads(line)
                first_error = int(row["first_error"])
                labels[row["cell_id"], row["id"]] = None if first_error < 0 else first_error
        except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
            raise InputError(
                f"{path}, line {number}, needs cell_id, id and first_error. Fix or "
                "delete that line."
            ) from error
    return labels


def add_labels(folder: Path, labels: Mapping[tuple[str, str], int | None]) -> None:
    """Add labels to the file. A new label for a trace replaces its old label."""
    rows = (
        {
            "format": FORMAT,
            "cell_id": cell_id,
            "id": id,
            "first_error": -1 if first_error is None else first_error,
        }
        for (cell_id, id), first_error in {**read_labels(folder), **labels}.items()
    )
    write_text(folder / LABELS_FILE, "".join(json.dumps(row) + "\n" for row in rows))
