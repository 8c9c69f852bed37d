"""The cache folder, and the store of model calls in it."""

import json
import os
import shutil
import sqlite3
from collections.abc import Collection
from contextlib import closing
from pathlib import Path
from typing import Any

import attrs

from reasonlab.core.api.errors import InputError, RunStopped
from reasonlab.core.api.messages import Completion
from reasonlab.core.api.serialization import structure
from reasonlab.core.store.files import locked
from reasonlab.core.store.schemas import REPLY, check_shape

CALLS_FILE = "calls-v1.sqlite"
CHECKPOINTS = "checkpoints-v1"
KEY_PREFIX = "v2:"
"""The prefix of every format-2 key. Format-1 keys are bare hex, so they sort before it."""


def cache_folder() -> Path:
    """Return `REASONLAB_CACHE`, or else the platform's cache folder, and create it if needed."""
    if override := os.environ.get("REASONLAB_CACHE"):
        folder = Path(override).expanduser().absolute()
    else:
        from platformdirs import user_cache_path

        folder = user_cache_path("reasonlab", appauthor=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot use {folder} as the cache: {error.strerror}. "
            "Set REASONLAB_CACHE to a folder that you can write to."
        ) from error
    return folder


class CallCache:
    """Replies by key. Each is committed as it arrives, and processes can share the file."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / CALLS_FILE
        self._connection: sqlite3.Connection | None = None

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return CallCache, (self._path.parent,)

    def count(self) -> int:
        return int(self._execute("SELECT count(*) FROM calls").fetchone()[0])

    def clear(self) -> None:
        try:
            self._execute("DELETE FROM calls")
            self._execute("VACUUM")
        except RunStopped:
            # A file that SQLite cannot read can only be removed.
            self.close()
            for suffix in ("", "-wal", "-shm"):
                self._path.with_name(self._path.name + suffix).unlink(missing_ok=True)

    def get(self, key: str) -> Completion | None:
        """Return the cached reply or None. A damaged row is a miss, and will be overwritten."""
        row = self._execute("SELECT CAST(reply AS BLOB) FROM calls WHERE key = ?", key).fetchone()
        if row is None:
            return None
        try:
            check_shape(stored := json.loads(row[0]), REPLY)
            return structure(stored, Completion)
        except (ValueError, TypeError, RecursionError):
            return None

    def has_format_1(self) -> bool:
        query = "SELECT 1 FROM calls WHERE key < ? LIMIT 1"
        return bool(self._execute(query, KEY_PREFIX).fetchone())

    def put(self, key: str, reply: Completion) -> None:
        self._execute("REPLACE INTO calls VALUES (?, ?)", key, json.dumps(attrs.asdict(reply)))

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _execute(self, statement: str, *values: str) -> sqlite3.Cursor:
        try:
            self._connection = self._connection or self._connect()
            return self._connection.execute(statement, values)
        except (sqlite3.Error, OSError) as error:
            remedy = (
                "It is damaged: empty it with `reasonlab cache --clear calls`"
                if type(error) is sqlite3.DatabaseError or "no such column" in str(error)
                else "Free some disk space, or set REASONLAB_CACHE to a writable folder"
            )
            raise RunStopped(
                f"Cannot use the call cache {self._path}: {error}. {remedy}. --no-cache runs "
                "without it."
            ) from error

    def _connect(self) -> sqlite3.Connection:
        # SQLite does not wait for another process while it switches a new file to WAL.
        with locked(self._path.with_suffix(".lock")):
            connection = sqlite3.connect(self._path, timeout=60, isolation_level=None)
            connection.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS calls (key TEXT PRIMARY KEY, reply TEXT NOT NULL);"
            )
        return connection


def inspect_cache(clear: Collection[str] = ()) -> dict[str, Any]:
    """Remove the parts named in `clear` ("calls", "models"), and describe what is left."""
    folder = cache_folder()
    # A model that is still being trained is in a draft folder, and is left alone.
    models = [
        path for path in (folder / CHECKPOINTS).glob("*") if path.is_dir() and not path.suffix
    ]
    while models and "models" in clear:
        shutil.rmtree(models.pop())
    with closing(CallCache(folder)) as calls:
        if "calls" in clear:
            calls.clear()
        count = calls.count()
    model_bytes = sum(file.stat().st_size for model in models for file in model.rglob("*"))
    return {
        "folder": str(folder),
        "calls": {"count": count, "bytes": (folder / CALLS_FILE).stat().st_size},
        "models": {"count": len(models), "bytes": model_bytes},
    }
