"""Turning a user's bytes into text."""

from functools import lru_cache
from pathlib import Path

from reasonlab.core import InputError


def decode(data: bytes) -> tuple[str, str]:
    """The text and its encoding: the one that a byte-order mark names, UTF-8, or Windows-1252."""
    from bs4.dammit import UnicodeDammit

    found = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    return found.unicode_markup or "", found.original_encoding or "utf-8"


def read_text(path: Path) -> str:
    """A small file, such as a prompt, less the blank space at its end."""
    try:
        return _read(path, path.stat().st_mtime_ns)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


@lru_cache(maxsize=32)
def _read(path: Path, _modified: int) -> str:
    return decode(path.read_bytes())[0].replace("\r\n", "\n").rstrip()
