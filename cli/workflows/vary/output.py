"""The files that `vary` writes, and the rule that it never overwrites a person's review."""

import hashlib
from pathlib import Path

import attrs

from reasonlab.core.api.errors import InputError
from reasonlab.core.store.files import write_bytes, write_text


@attrs.frozen
class Output:
    """The file of variants and, beside it, the file of those that were dropped.

    While they are unfinished, a hidden file holds their hashes. They may be replaced only as long
    as they match it.
    """

    path: Path

    def __attrs_post_init__(self) -> None:
        if self.suffix not in (".csv", ".jsonl"):
            raise InputError(f"Cannot write {self.path}. Give --out a .csv or .jsonl file.")

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @property
    def dropped_path(self) -> Path:
        return self.path.with_suffix(f".dropped{self.path.suffix}")

    @property
    def _marker(self) -> Path:
        return self.path.with_name(f".{self.path.name}.unfinished")

    def protected(self) -> list[Path]:
        """Return the files that exist and are not untouched, unfinished output."""
        unfinished = self._marker.read_bytes().split() if self._marker.is_file() else []
        return [
            path
            for path in (self.path, self.dropped_path)
            if path.exists() and _hash(path.read_bytes()).encode() not in unfinished
        ]

    def refusal(self, path: Path) -> InputError:
        return InputError(
            f"{path} exists and is not what this command would write. It may have been reviewed, "
            "so it is left as it is. Give --out another name, or move the file away."
        )

    def write(self, kept: bytes, dropped: bytes, finished: bool) -> None:
        contents = {self.path: kept, self.dropped_path: dropped}
        for path in self.protected():
            if path.read_bytes() != contents.pop(path):
                raise self.refusal(path)
        for path, data in contents.items():
            write_bytes(path, data)
        if finished:
            self._marker.unlink(missing_ok=True)
        else:
            write_text(self._marker, "\n".join(map(_hash, contents.values())))


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
