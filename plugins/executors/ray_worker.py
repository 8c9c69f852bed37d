"""What runs inside Ray: tasks on any node, and one post office on the driver's."""

import logging
import tempfile
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import ray

from reasonlab.core import CallCache, Completion
from reasonlab.plugins.executors.shipping import CACHE, Files, read_files, unpack

_FLUSH_SECONDS = 0.2


class Office:
    """Holds events until the driver collects them, and keeps the call cache."""

    def __init__(self, cache: Path) -> None:
        self._cache = CallCache(cache)
        self._mail: list[tuple[int, str, Any]] = []

    def post(self, mail: list[tuple[int, str, Any]]) -> None:
        self._mail += mail

    def collect(self) -> list[tuple[int, str, Any]]:
        mail, self._mail = self._mail, []
        return mail

    def get(self, key: str) -> Completion | None:
        return self._cache.get(key)

    def put(self, key: str, reply: Completion) -> None:
        self._cache.put(key, reply)


class _Courier(logging.Handler):
    """A task's line to the office: its events, its log messages and its call cache."""

    def __init__(self, office: Any, number: int) -> None:
        super().__init__()
        self._office, self._number = office, number
        self._mail: list[tuple[int, str, Any]] = []
        self._sent_at = 0.0

    def emit(self, record: logging.LogRecord) -> None:
        self._mail.append((self._number, "log", (record.levelno, record.getMessage())))

    def event(self, event: Any) -> None:
        self._mail.append((self._number, "event", event))
        if time.monotonic() - self._sent_at > _FLUSH_SECONDS:
            self.send()

    def send(self) -> None:
        mail, self._mail, self._sent_at = self._mail, [], time.monotonic()
        ray.get(self._office.post.remote(mail))

    def get(self, key: str) -> Any:
        return ray.get(self._office.get.remote(key))

    def put(self, key: str, reply: Completion) -> None:
        ray.get(self._office.put.remote(key, reply))


def perform(task: bytes, needs: Mapping[str, Any], office: Any, number: int) -> dict[str, Files]:
    """Run a task in a folder of its own, and return the checkpoints that it made."""
    courier, log = _Courier(office, number), logging.getLogger("reasonlab")
    log.setLevel(logging.INFO)
    log.addHandler(courier)
    try:
        with tempfile.TemporaryDirectory(prefix="reasonlab-") as name:
            home = Path(name)
            fetch: dict[str, Any] = {
                place: partial(ray.get, reference) for place, reference in needs.items()
            }
            unpack(task, home, fetch, courier)(courier.event)
            made = (one for one in (home / CACHE).glob("*/*") if one.is_dir())
            places = {one.relative_to(home).as_posix(): one for one in made}
            return {place: read_files(one) for place, one in places.items() if place not in needs}
    finally:
        log.removeHandler(courier)
        courier.send()
