"""Writing a run directory."""

import json
import logging
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import attrs

from reasonlab.core.api.bases import BaseScorer, adapt
from reasonlab.core.api.errors import InputError
from reasonlab.core.store import schemas
from reasonlab.core.store.files import NewerFormat, detach_link, locked, read_versioned, write_json

log = logging.getLogger("reasonlab")

FORMAT = 3
SPEC_FILE = "spec.json"
CELLS_FILE = "cells.json"
TRACES_FILE = "traces.jsonl"
SUMMARY_FILE = "summary.json"
LABELS_FILE = "labels.jsonl"
TAGS_FILE = "tags.json"
LOCK_FILE = ".lock"
_ROWS_FILE = re.compile(r"rows-[0-9a-f]{12}\.jsonl")

# Keys of a spec that are not the user's settings, and so cannot explain why two runs differ.
_NOT_SETTINGS = (
    "versions",
    "inputs",
    "label",
    "format",
    "family",
    "settled",
    "changed_inputs",
    "input_warnings",
)
_RERUN_REPORT = "Run `reasonlab report {}`, which writes it again."
_SCHEMA_AND_REMEDY = {
    SPEC_FILE: (schemas.SPEC, "Restore it from a copy, or repeat the run with a new --out."),
    CELLS_FILE: (schemas.CELLS, "The run's own command, with --out {}, writes it again."),
    SUMMARY_FILE: (schemas.SUMMARY, _RERUN_REPORT),
    TAGS_FILE: (schemas.TAGS, _RERUN_REPORT),
}


def rows_file_name(content_hash: str) -> str:
    """Return the name under which a run keeps rows that it was given in memory."""
    return f"rows-{content_hash[:12]}.jsonl"


def read_stored(folder: Path, name: str) -> dict[str, Any]:
    """Read one of a run's JSON files. If it is damaged, the error says how to restore it."""
    schema, _ = _SCHEMA_AND_REMEDY[name]
    try:
        stored = read_versioned(folder / name, FORMAT)
        schemas.check_shape(stored, schema)
    except NewerFormat:
        raise
    except ValueError as error:
        raise damaged(folder, name, error) from error
    return stored


def damaged(folder: Path, name: str, error: Exception) -> InputError:
    """Return the error for a run's damaged file, with the way to restore it."""
    cause = error if isinstance(error, InputError) else f"{folder / name} is damaged: {error}."
    _, remedy = _SCHEMA_AND_REMEDY[name]
    return InputError(f"{cause} {remedy.format(folder)}")


@contextmanager
def hold(path: Path) -> Iterator[None]:
    """Lock a run directory, so that other processes cannot write to it."""
    with locked(path / LOCK_FILE, busy=f"Another reasonlab process is writing to {path}."):
        yield


@contextmanager
def claim(path: Path, spec: Mapping[str, Any]) -> Iterator[None]:
    """Create this run's directory, or check that `path` holds the same run, and lock it."""
    try:
        path.mkdir(parents=True, exist_ok=True)
        visible = [file.name for file in path.iterdir() if not file.name.startswith(".")]
    except OSError as error:
        raise InputError(
            f"Cannot use {path} as a run directory: {error.strerror}. Choose another with --out."
        ) from error
    if SPEC_FILE not in visible and not all(map(_ROWS_FILE.fullmatch, visible)):
        raise InputError(
            f"{path} holds other files and is not a run directory. Give --out a new or empty one."
        )
    with hold(path):
        if (path / SPEC_FILE).exists():
            stored = read_stored(path, SPEC_FILE)
            _check_same_run(path, stored, spec)
            if stored["format"] < FORMAT:
                # New lines will be in the current format, so older releases must refuse the run.
                write_json(
                    path / SPEC_FILE, {"begun_in": stored["format"], **stored, "format": FORMAT}
                )
                log.warning(
                    "An earlier release began this run, and its traces keep that release's grades "
                    "and verdicts. `reasonlab audit %s` grades and scores them all again.",
                    path,
                )
        else:
            write_json(path / SPEC_FILE, spec)
        yield


def _check_same_run(path: Path, stored: Mapping[str, Any], spec: Mapping[str, Any]) -> None:
    if stored.get("fingerprint") != spec["fingerprint"]:
        difference = _describe_difference(stored, json.loads(json.dumps(spec)), "")
        raise InputError(
            f"{path} holds a different run ({difference}). Repeat its command to resume it, "
            "or choose another --out."
        )
    for name, content in spec["inputs"].items():
        if stored["inputs"].get(name) != content:
            raise InputError(
                f"{name} has changed since the run in {path} began. Restore it to resume, "
                "or choose another --out."
            )


def _describe_difference(old: Any, new: Any, where: str) -> str:
    """Name the first setting in which two specs differ."""
    pairs: list[tuple[str, Any, Any]] = []
    if isinstance(old, dict) and isinstance(new, dict):
        pairs = [(key, old.get(key), new[key]) for key in new if key not in _NOT_SETTINGS]
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        pairs = [("", left, right) for left, right in zip(old, new, strict=True)]
    for key, left, right in pairs:
        if left != right:
            inner = where if key in ("", "grid", "options") else f"{where} {key}".strip()
            return _describe_difference(left, right, inner)
    before, after = json.dumps(old), json.dumps(new)
    if len(before) + len(after) > 120:
        return f"its {where} differs"
    return f"its {where} is {before}, not {after}"


def write_cells(
    path: Path, cells: list[dict[str, Any]], scorers: Mapping[str, object], glossary: object
) -> None:
    adapted = {label: adapt(scorer, BaseScorer) for label, scorer in scorers.items()}
    stored = {
        "format": FORMAT,
        "scorers": {label: scorer.reads_gold for label, scorer in adapted.items()},
        "error_rates": {
            label: attrs.asdict(scorer.error_rates)
            for label, scorer in adapted.items()
            if scorer.error_rates
        },
        "glossary": glossary,
        "cells": cells,
    }
    write_json(path / CELLS_FILE, stored)


class TraceWriter:
    """Appends lines to traces.jsonl, and flushes after each."""

    def __init__(self, path: Path) -> None:
        detach_link(path / TRACES_FILE)
        self._file = (path / TRACES_FILE).open("ab+")
        self._drop_partial_line()

    def write(self, line: str) -> None:
        self._file.write(line.encode() + b"\n")
        self._file.flush()

    def close(self) -> None:
        self._file.close()

    def _drop_partial_line(self) -> None:
        """Remove a partial last line left by a crash, so that the next line starts cleanly."""
        end = self._file.seek(0, os.SEEK_END)
        while end:
            start = self._file.seek(max(0, end - 65536))
            kept = self._file.read(end - start).rfind(b"\n") + 1
            end = start + kept
            if kept:
                break
        self._file.truncate(end)
