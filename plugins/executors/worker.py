"""The loop inside a local worker process."""

import logging
import os
import pickle
import queue
import sys
import threading
import time
import traceback
from typing import IO, Any

import cloudpickle

_FLUSH_SECONDS = 0.05


class _Reporter(logging.Handler):
    """Sends events and log messages to the parent. Events in quick succession share a write."""

    def __init__(self, pipe: IO[bytes]) -> None:
        super().__init__()
        self._pipe = pipe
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
            pickle.dump((kind, content), self._pipe)
            self._pipe.flush()
        except BrokenPipeError:
            os._exit(1)


def _take_orders(orders: "queue.SimpleQueue[bytes]") -> None:
    try:
        while True:
            orders.put(pickle.load(sys.stdin.buffer))
    finally:
        # The parent is gone, so nobody wants the task that may still be running.
        os._exit(0)


def _portable(error: BaseException) -> bytes:
    where = "".join(traceback.format_exception(error))
    error.add_note(f"In the worker process:\n{where}")
    try:
        packed: bytes = cloudpickle.dumps(error)
        pickle.loads(packed)
    except Exception:
        return pickle.dumps(RuntimeError(where))
    return packed


def serve() -> None:
    reporter = _Reporter(os.fdopen(os.dup(1), "wb"))
    # Whatever a plugin prints must not end up among the reports.
    os.dup2(2, 1)
    log = logging.getLogger("reasonlab")
    log.addHandler(reporter)
    log.setLevel(logging.INFO)
    orders: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_take_orders, args=(orders,), daemon=True).start()
    while True:
        outcome: tuple[str, Any] = ("done", None)
        try:
            pickle.loads(orders.get())(reporter.event)
        except Exception as error:
            outcome = ("failed", _portable(error))
        reporter.send_events()
        reporter.send(*outcome)
