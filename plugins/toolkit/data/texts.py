"""Turning a user's bytes into text."""

from functools import lru_cache
from pathlib import Path

from reasonlab.core import InputError


def decode(data: bytes) -> tuple[str, str]:
    """Return the text and its encoding. Tries a byte-order mark, UTF-8, then Windows-1252."""
    from bs4.dammit import UnicodeDammit

    decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    return decoded.unicode_markup or "", decoded.original_encoding or "utf-8"


def read_text(path: Path) -> str:
    """Return the text of a small file, such as a prompt, without trailing whitespace."""
    try:
        return _read(path, path.stat().st_mtime_ns)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


@lru_cache(maxsize=32)
def _read(path: Path, _modified: int) -> str:
    return decode(path.read_bytes())[0].replace("\r\n", "\n").rstrip()
