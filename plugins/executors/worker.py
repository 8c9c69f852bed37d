"""What runs inside a local worker process.

No thread here may wait on stdin: on Windows, that hangs the first import of numpy.
"""

import logging
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from multiprocessing.connection import Connection
from multiprocessing.synchronize import Lock
from typing import Any

import cloudpickle

_FLUSH_SECONDS = 0.05
_WATCH_SECONDS = 0.2


class _Reporter(logging.Handler):
    """Sends events and log messages to the parent. Events in quick succession share a write."""

    def __init__(self, pipe: Connection, pipe_lock: Lock) -> None:
        super().__init__()
        self._pipe, self._pipe_lock = pipe, pipe_lock
        self._events: list[Any] = []
        self._sent_at = 0.0

    def emit(self, record: logging.LogRecord) -> None:
        self.send("log", (record.levelno, record.getMessage()))

    def event(self, event: Any) -> None:
        self._events.append(event)
        if time.monotonic() - self._sent_at > _FLUSH_SECONDS:
            self.send_events()

    def send_events(self) -> None:
        events, self._events, self._sent_at = self._events, [], time.monotonic()
        self.send("events", events)

    def send(self, kind: str, content: Any) -> None:
        try:
            with self._pipe_lock:
                self._pipe.send((kind, content))
        # The parent is gone. Windows reports a closed pipe as EINVAL, and not as a broken pipe.
        except OSError:
            os._exit(1)


_reporter: _Reporter


def start(pipe: Connection, pipe_lock: Lock, parent_id: int) -> None:
    """Prepare a new worker. All workers write to one pipe, under one lock."""
    global _reporter
    _reporter = _Reporter(pipe, pipe_lock)
    # Ctrl-C is for the parent, which then stops its workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Whatever a plugin prints must not end up in the command's own output.
    os.dup2(2, 1)
    log = logging.getLogger("reasonlab")
    log.addHandler(_reporter)
    log.setLevel(logging.INFO)
    threading.Thread(target=_exit_with_parent, args=(parent_id,), daemon=True).start()


def perform(task: bytes) -> None:
    """Run a task. Its outcome goes through the pipe too, so that it follows the last event."""
    outcome: tuple[str, Any] = ("done", None)
    try:
        pickle.loads(task)(_reporter.event)
    except Exception as error:
        outcome = ("failed", _pickle_error(error))
    _reporter.send_events()
    _reporter.send(*outcome)


def _exit_with_parent(parent_id: int) -> None:
    # On Windows an orphan keeps its parent's id, but can wait on its parent's handle.
    if sys.platform == "win32" and (parent := multiprocessing.parent_process()):
        parent.join()
    else:
        while os.getppid() == parent_id:
            time.sleep(_WATCH_SECONDS)
    os._exit(0)


def _pickle_error(error: BaseException) -> bytes:
    formatted = "".join(traceback.format_exception(error))
    error.add_note(f"In the worker process:\n{formatted}")
    try:
        packed: bytes = cloudpickle.dumps(error)
        pickle.loads(packed)
    except Exception:
        return pickle.dumps(RuntimeError(formatted))
    return packed
