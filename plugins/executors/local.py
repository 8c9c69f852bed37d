"""The `local` executor's options. The process pool loads when there is work to share."""

import os
import sys
from collections.abc import Sequence
from typing import Any

import attrs

from reasonlab.core import Emit, Task, about, within

# Each worker holds its own copy of torch, some 300 MB.
_MAX_WORKERS = 8


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


@attrs.define
class Local:
    """Run on this machine, with small models side by side in worker processes."""

    name = "local"
    workers: int | None = attrs.field(
        default=None,
        validator=within(1),
        metadata=about("Worker processes. Default: one a core, up to 8. With 1, none is started."),
    )
    _pool: Any = attrs.field(default=None, init=False, eq=False)

    def __enter__(self) -> "Local":
        return self

    def __exit__(self, *exception: object) -> None:
        if self._pool:
            self._pool.close()
        self._pool = None

    def run(self, tasks: Sequence[Task], emit: Emit) -> None:
        size = self.workers or min(_cores(), _MAX_WORKERS)
        if min(size, len(tasks)) <= 1 and not self._pool:
            for task in tasks:
                task(emit)
            return
        from reasonlab.plugins.executors.pool import Pool

        self._pool = self._pool or Pool(size)
        self._pool.run(tasks, emit)
