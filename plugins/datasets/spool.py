"""Keeping a long sequence in a temporary file, so that it is made once and read many times."""

import os
import pickle
import sys
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, Generic, TypeVar

T = TypeVar("T")

_BLOCK_SIZE = 64


class Spool(Generic[T]):
    """A sequence, pickled in blocks to an anonymous file that is deleted with this object."""

    def __init__(self, items: Iterable[T]) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        self._offsets = [0]
        self.count = 0
        rest = iter(items)
        while block := list(islice(rest, _BLOCK_SIZE)):
            self._offsets.append(self._offsets[-1] + self._file.write(pickle.dumps(block)))
            self.count += len(block)
        self._file.flush()

    def between(self, start: int, stop: int) -> Iterable[T]:
        """Return a lazy slice of the items. Pickling the slice copies its items."""
        stop = min(stop, self.count)
        numbers = range(start // _BLOCK_SIZE, -(-stop // _BLOCK_SIZE))
        return _Items(_Blocks(self, numbers), start % _BLOCK_SIZE, max(stop - start, 0))

    def block(self, number: int) -> bytes:
        start, end = self._offsets[number : number + 2]
        if sys.platform != "win32":
            # Forked processes share the file's position, which pread does not use.
            return os.pread(self._file.fileno(), end - start, start)
        with self._lock:
            self._file.seek(start)
            return self._file.read(end - start)


class _Blocks:
    """Blocks that stay on disk until they are read, and are pickled as a list."""

    def __init__(self, spool: Spool[Any], numbers: range) -> None:
        self._spool, self._numbers = spool, numbers

    def __iter__(self) -> Iterator[bytes]:
        return map(self._spool.block, self._numbers)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (tuple(self),)


class _Items:
    def __init__(self, blocks: Iterable[bytes], skip: int, count: int) -> None:
        self._blocks, self._skip, self._count = blocks, skip, count

    def __iter__(self) -> Iterator[Any]:
        items = (item for block in self._blocks for item in pickle.loads(block))
        return islice(items, self._skip, self._skip + self._count)
