"""Worker processes on this machine.

They are plain child processes on pipes. Unlike multiprocessing's, they need no `__main__` guard in
the user's script, they stream events back, and they end as soon as their parent does.
"""

import logging
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any, cast

import attrs

from reasonlab.core import Emit, ReasonlabError, Task, about, within

# Each worker holds its own copy of torch, some 300 MB.
_MOST_WORKERS = 8
_THREAD_SETTINGS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_BOOT = (
    "import pickle, signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN);"
    "sys.path[:] = pickle.load(sys.stdin.buffer);"
    "from reasonlab.plugins.executors.worker import serve; serve()"
)


def send_files_whole(pickler: Any) -> None:
    """A plugin that was loaded from a file cannot be imported elsewhere."""
    for name, module in list(sys.modules.items()):
        if name.startswith("reasonlab_file_"):
            pickler.register_pickle_by_value(module)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


class _Worker:
    def __init__(self, inbox: "queue.SimpleQueue[tuple[_Worker, str, Any]]") -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _BOOT],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | dict.fromkeys(_THREAD_SETTINGS, "1"),
        )
        self._orders = cast(IO[bytes], self._process.stdin)
        self.send(sys.path)
        self._listener = threading.Thread(target=self._listen, args=(inbox,), daemon=True)
        self._listener.start()

    def send(self, value: object) -> None:
        # A dead worker is reported by the listener.
        with suppress(BrokenPipeError):
            pickle.dump(value, self._orders)
            self._orders.flush()

    def stop(self) -> None:
        self._process.kill()
        self._listener.join()
        with suppress(BrokenPipeError):
            self._orders.close()

    def _listen(self, inbox: "queue.SimpleQueue[tuple[_Worker, str, Any]]") -> None:
        with (
            cast(IO[bytes], self._process.stdout) as reports,
            suppress(EOFError, pickle.PickleError),
        ):
            while True:
                kind, content = pickle.load(reports)
                inbox.put((self, kind, content))
        inbox.put((self, "died", self._process.wait()))


@attrs.define
class Local:
    """Run on this machine, with small models side by side in worker processes."""

    name = "local"
    workers: int | None = attrs.field(
        default=None,
        validator=within(1),
        metadata=about("Worker processes. Default: one a core, up to 8. With 1, none is started."),
    )
    _pool: list[_Worker] = attrs.field(factory=list, init=False, eq=False)
    _inbox: "queue.SimpleQueue[tuple[_Worker, str, Any]]" = attrs.field(
        factory=queue.SimpleQueue, init=False, eq=False
    )

    def __enter__(self) -> "Local":
        return self

    def __exit__(self, *exception: object) -> None:
        while self._pool:
            self._pool.pop().stop()
        self._inbox = queue.SimpleQueue()

    def run(self, tasks: Sequence[Task], emit: Emit) -> None:
        size = min(self.workers or min(_cores(), _MOST_WORKERS), len(tasks))
        if size <= 1 and not self._pool:
            for task in tasks:
                task(emit)
            return
        import cloudpickle

        send_files_whole(cloudpickle)

        self._pool += [_Worker(self._inbox) for _ in range(size - len(self._pool))]
        waiting, idle = deque(tasks), list(self._pool)
        while waiting or len(idle) < len(self._pool):
            while waiting and idle:
                idle.pop().send(cloudpickle.dumps(waiting.popleft()))
            worker, kind, content = self._inbox.get()
            if kind == "events":
                for event in content:
                    emit(event)
            elif kind == "log":
                logging.getLogger("reasonlab").log(content[0], "%s", content[1])
            elif kind == "done":
                idle.append(worker)
            elif kind == "failed":
                raise pickle.loads(content)
            else:
                raise ReasonlabError(
                    f"A worker process ended with status {content}, perhaps for lack of memory. "
                    "Run the same command to resume, or add --executor local:workers=1."
                )
