"""Writing files so that a crash or a second process cannot damage them."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from reasonlab.core.api.errors import InputError


class NewerFormat(InputError):
    """A file that is valid, but was written by a later release."""


def write_text(path: Path, text: str) -> None:
    """Replace `path` atomically: a reader sees the old text or the new, never a part."""
    write_bytes(path, text.encode(errors="backslashreplace"))


def write_bytes(path: Path, data: bytes) -> None:
    temporary = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        # An existing file at this path may be a link, which writing would follow.
        temporary.unlink(missing_ok=True)
        with temporary.open("xb") as file:
            file.write(data)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def detach_link(path: Path) -> None:
    """Replace a symbolic or hard link with a copy, so that writing changes no other file."""
    if path.is_symlink() or (path.is_file() and path.stat().st_nlink > 1):
        temporary = path.with_name(f".{path.name}.{os.getpid()}.tmp")
        temporary.unlink(missing_ok=True)
        if path.is_file():
            shutil.copyfile(path, temporary)
            temporary.replace(path)
        else:
            path.unlink()


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=1, allow_nan=False) + "\n")


def read_versioned(path: Path, newest: int) -> dict[str, Any]:
    """Read a stored JSON object, refusing a `format` that this release does not know."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a plain file.")
    try:
        stored = json.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged: {error}.") from error
    if not isinstance(stored, dict) or not isinstance(stored.get("format"), int):
        raise InputError(f"{path} was not written by reasonlab: it has no format number.")
    if stored["format"] > newest:
        raise NewerFormat(
            f"{path} is in format {stored['format']}, and this release reads up to format "
            f"{newest}. Upgrade reasonlab to open it."
        )
    return stored


def check_unused(out: Path) -> None:
    """Raise `InputError` unless the output folder is absent or empty."""
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} is in use. Give --out a new or empty folder.")


def content_hash(path: Path) -> str:
    """Return the SHA-256 of a file, or of the names and contents of a folder's top-level files."""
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

    If the lock is taken, wait for it. With `busy`, raise `InputError` with that message instead.
    """
    import filelock

    if path.is_symlink() or (path.is_file() and path.stat().st_size):
        # Locking truncates the file. Our lock files are always empty, so this is not ours.
        path.unlink(missing_ok=True)
    lock = filelock.FileLock(path, blocking=busy is None)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(busy) from None
    try:
        yield
    finally:
        lock.release()
