"""Writing a run directory."""

import json
import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import attrs

from reasonlab.core.api.bases import BaseScorer, adapt
from reasonlab.core.api.errors import InputError
from reasonlab.core.store import schemas
from reasonlab.core.store.files import NewerFormat, locked, make_own, read_versioned, write_json

log = logging.getLogger("reasonlab")

FORMAT = 2
SPEC_FILE = "spec.json"
CELLS_FILE = "cells.json"
TRACES_FILE = "traces.jsonl"
SUMMARY_FILE = "summary.json"
LABELS_FILE = "labels.jsonl"
TAGS_FILE = "tags.json"
LOCK_FILE = ".lock"

_REANALYSE = "Run `reasonlab report {}`, which writes it again."
_STORED = {
    SPEC_FILE: (schemas.SPEC, "Restore it from a copy, or repeat the run with a new --out."),
    CELLS_FILE: (schemas.CELLS, "The run's own command, with --out {}, writes it again."),
    SUMMARY_FILE: (schemas.SUMMARY, _REANALYSE),
    TAGS_FILE: (schemas.TAGS, _REANALYSE),
}


def read_stored(folder: Path, name: str) -> dict[str, Any]:
    """One of a run's JSON files. If it is damaged, the error says how to get it back."""
    try:
        stored = read_versioned(folder / name, FORMAT)
        schemas.check_shape(stored, _STORED[name][0])
    except NewerFormat:
        raise
    except ValueError as error:
        raise damaged(folder, name, error) from error
    return stored


def damaged(folder: Path, name: str, error: Exception) -> InputError:
    cause = error if isinstance(error, InputError) else f"{folder / name} is damaged: {error}."
    return InputError(f"{cause} {_STORED[name][1].format(folder)}")


@contextmanager
def hold(path: Path) -> Iterator[None]:
    """Keep other processes from writing to a run directory."""
    with locked(path / LOCK_FILE, busy=f"Another reasonlab process is writing to {path}."):
        yield


@contextmanager
def claim(path: Path, spec: Mapping[str, Any]) -> Iterator[None]:
    """Make `path` the directory of this run, or confirm that it already is, and hold it."""
    try:
        path.mkdir(parents=True, exist_ok=True)
        visible = [file.name for file in path.iterdir() if not file.name.startswith(".")]
    except OSError as error:
        raise InputError(
            f"Cannot use {path} as a run directory: {error.strerror}. Choose another with --out."
        ) from error
    if visible and SPEC_FILE not in visible:
        raise InputError(
            f"{path} holds other files and is not a run directory. Give --out a new or empty one."
        )
    with hold(path):
        if (path / SPEC_FILE).exists():
            stored = read_stored(path, SPEC_FILE)
            _check_same(path, stored, spec)
            if stored["format"] < FORMAT:
                # The lines that are added will be in this format, which older releases must refuse.
                write_json(
                    path / SPEC_FILE, {"begun_in": stored["format"], **stored, "format": FORMAT}
                )
                log.warning(
                    "An earlier release began this run, and its traces keep that release's grades "
                    "and verdicts. `reasonlab audit %s` grades and scores them all alike.",
                    path,
                )
        else:
            write_json(path / SPEC_FILE, spec)
        yield


def _check_same(path: Path, stored: Mapping[str, Any], spec: Mapping[str, Any]) -> None:
    if stored.get("fingerprint") != spec["fingerprint"]:
        difference = _difference(stored, json.loads(json.dumps(spec)), "")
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


def _difference(old: Any, new: Any, where: str) -> str:
    """Name the first setting in which two specs differ."""
    pairs: list[tuple[str, Any, Any]] = []
    if isinstance(old, dict) and isinstance(new, dict):
        keys = [
            key
            for key in new
            if key
            not in ("versions", "inputs", "label", "format", "family", "settled", "changed_inputs")
        ]
        pairs = [(key, old.get(key), new[key]) for key in keys]
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        pairs = [("", left, right) for left, right in zip(old, new, strict=True)]
    for key, left, right in pairs:
        if left != right:
            inner = where if key in ("", "grid", "options") else f"{where} {key}".strip()
            return _difference(left, right, inner)
    before, after = json.dumps(old), json.dumps(new)
    if len(before) + len(after) > 120:
        return f"its {where} differs"
    return f"its {where} is {before}, not {after}"


def write_cells(
    path: Path, cells: list[dict[str, Any]], scorers: Mapping[str, object], glossary: object
) -> None:
    declared = {label: adapt(scorer, BaseScorer) for label, scorer in scorers.items()}
    stored = {
        "format": FORMAT,
        "scorers": {label: one.reads_gold for label, one in declared.items()},
        "error_rates": {
            label: attrs.asdict(one.error_rates)
            for label, one in declared.items()
            if one.error_rates
        },
        "glossary": glossary,
        "cells": cells,
    }
    write_json(path / CELLS_FILE, stored)


class TraceWriter:
    """Appends lines to traces.jsonl, each handed to the system as soon as it is written."""

    def __init__(self, path: Path) -> None:
        make_own(path / TRACES_FILE)
        self._file = (path / TRACES_FILE).open("ab+")
        self._drop_torn_line()

    def write(self, line: str) -> None:
        self._file.write(line.encode() + b"\n")
        self._file.flush()

    def close(self) -> None:
        self._file.close()

    def _drop_torn_line(self) -> None:
        """A crash can leave part of a line, which the next one must not be glued to."""
        end = self._file.seek(0, os.SEEK_END)
        while end:
            start = self._file.seek(max(0, end - 65536))
            kept = self._file.read(end - start).rfind(b"\n") + 1
            end = start + kept
            if kept:
                break
        self._file.truncate(end)
