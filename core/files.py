"""Writing files so that a crash or a second process cannot damage them."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from reasonlab.core.errors import InputError

T = TypeVar("T")


def write_text(path: Path, text: str) -> None:
    """Replace `path` in one step: a reader sees the old text or the new, never a part."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=1, allow_nan=False) + "\n")


def read_versioned(path: Path, newest: int) -> dict[str, Any]:
    """Read a stored JSON object, refusing a `format` that this release does not know."""
    try:
        stored = json.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError as error:
        raise InputError(f"{path} is damaged: {error}.") from error
    if not isinstance(stored, dict) or not isinstance(stored.get("format"), int):
        raise InputError(f"{path} was not written by reasonlab: it has no format number.")
    if stored["format"] > newest:
        raise InputError(
            f"{path} is in format {stored['format']}, and this release reads up to format "
            f"{newest}. Upgrade reasonlab to open it."
        )
    return stored


def structure(stored: object, record: type[T]) -> T:
    """A record from its JSON form. Raises `ValueError`, naming the field, if it does not fit."""
    import cattrs

    try:
        return cattrs.structure(stored, record)
    except cattrs.BaseValidationError as error:
        raise ValueError("; ".join(cattrs.transform_error(error)[:3])) from error


def check_unused(out: Path) -> None:
    """Refuse an output folder that holds anything."""
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} is in use. Give --out a new or empty folder.")


def content_hash(path: Path) -> str:
    """SHA-256 of a file, or of the names and contents of the files directly in a folder."""
    if path.is_dir():
        files = sorted(file for file in path.iterdir() if file.is_file())
        listing = "".join(f"{file.name}:{content_hash(file)}\n" for file in files)
        return hashlib.sha256(listing.encode()).hexdigest()
    status = path.stat()
    return _file_hash(path, status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=256)
def _file_hash(path: Path, _modified: int, _size: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def locked(path: Path, *, busy: str | None = None) -> Iterator[None]:
    """Hold an exclusive lock, which the system releases if the process dies.

    Waits for the lock, unless `busy` gives a message to refuse with.
    """
    import filelock

    lock = filelock.FileLock(path, blocking=busy is None)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(busy) from None
    try:
        yield
    finally:
        lock.release()
