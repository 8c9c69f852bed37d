"""A pool of worker processes on this machine, whose events stream back as they happen.

loky starts and watches the workers. Unlike multiprocessing's, they need no `__main__` guard in the
user's script.
"""

import logging
import os
import pickle
import queue
import signal
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import cloudpickle
import loky
from loky.backend import get_context

from reasonlab.core import Emit, ReasonlabError, Task
from reasonlab.plugins.executors import worker
from reasonlab.plugins.executors.shipping import pickle_plugin_files_by_value

_ENVIRONMENT = {
    **dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"),
    # loky would take a worker that has loaded a model for one that leaks, and replace it.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15",
}


class Pool:
    def __init__(self, size: int) -> None:
        self._size = size
        self._inbox: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        context = get_context("loky")
        self._reports, self._sender = context.Pipe(duplex=False)
        with _starting_processes():
            self._executor = loky.ProcessPoolExecutor(
                size,
                context=context,
                initializer=worker.start,
                initargs=(self._sender, context.Lock(), os.getpid()),
                env=_ENVIRONMENT,
            )
            # The first call starts every worker.
            self._executor.submit(int)
        # A thread reads, since a worker that is killed can leave half a message in the pipe.
        threading.Thread(target=self._listen, daemon=True).start()

    def close(self) -> None:
        self._executor.shutdown(kill_workers=True)
        self._sender.close()

    def run(self, tasks: Sequence[Task], emit: Emit) -> None:
        try:
            self._run(tasks, emit)
        except loky.BrokenProcessPool as error:
            raise ReasonlabError(
                "A worker process ended abruptly, perhaps for lack of memory. "
                "Run the same command to resume, or add --executor local:workers=1."
            ) from error

    def _run(self, tasks: Sequence[Task], emit: Emit) -> None:
        pickle_plugin_files_by_value()
        waiting, running = deque(tasks), 0
        while waiting or running:
            # One task waits in the queue, so that no worker waits for the next to be pickled.
            while waiting and running <= self._size:
                future = self._executor.submit(worker.perform, cloudpickle.dumps(waiting.popleft()))
                future.add_done_callback(self._report_crash)
                running += 1
            kind, content = self._inbox.get()
            if kind == "events":
                for event in content:
                    emit(event)
            elif kind == "log":
                logging.getLogger("reasonlab").log(content[0], "%s", content[1])
            elif kind == "done":
                running -= 1
            else:
                raise pickle.loads(content) if kind == "failed" else content

    def _report_crash(self, future: "Future[None]") -> None:
        if error := future.exception():
            self._inbox.put(("crashed", error))

    def _listen(self) -> None:
        with self._reports, suppress(EOFError, OSError):
            while True:
                self._inbox.put(self._reports.recv())


@contextmanager
def _starting_processes() -> Iterator[None]:
    """Processes started here ignore Ctrl-C, and import nothing from the working directory."""
    with ExitStack() as undo:
        if "PYTHONSAFEPATH" not in os.environ:
            os.environ["PYTHONSAFEPATH"] = "1"
            undo.callback(os.environ.pop, "PYTHONSAFEPATH", None)
        handler = signal.getsignal(signal.SIGINT)
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            undo.callback(signal.signal, signal.SIGINT, handler)
        yield
