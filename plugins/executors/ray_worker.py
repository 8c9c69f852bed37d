"""What runs inside Ray: tasks on any node, and one relay actor on the driver's."""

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


class Relay:
    """Holds events until the driver collects them, and keeps the call cache."""

    def __init__(self, cache: Path) -> None:
        self._cache = CallCache(cache)
        self._messages: list[tuple[int, str, Any]] = []

    def post(self, messages: list[tuple[int, str, Any]]) -> None:
        self._messages += messages

    def collect(self) -> list[tuple[int, str, Any]]:
        messages, self._messages = self._messages, []
        return messages

    def get(self, key: str) -> Completion | None:
        return self._cache.get(key)

    def has_format_1(self) -> bool:
        return self._cache.has_format_1()

    def put(self, key: str, reply: Completion) -> None:
        self._cache.put(key, reply)


class _RelayClient(logging.Handler):
    """A task's connection to the relay, for its events, log messages and call cache."""

    def __init__(self, relay: Any, task_id: int) -> None:
        super().__init__()
        self._relay, self._task_id = relay, task_id
        self._messages: list[tuple[int, str, Any]] = []
        self._sent_at = 0.0

    def emit(self, record: logging.LogRecord) -> None:
        self._messages.append((self._task_id, "log", (record.levelno, record.getMessage())))

    def event(self, event: Any) -> None:
        self._messages.append((self._task_id, "event", event))
        if time.monotonic() - self._sent_at > _FLUSH_SECONDS:
            self.send()

    def send(self) -> None:
        messages, self._messages, self._sent_at = self._messages, [], time.monotonic()
        ray.get(self._relay.post.remote(messages))

    def get(self, key: str) -> Any:
        return ray.get(self._relay.get.remote(key))

    def has_format_1(self) -> Any:
        return ray.get(self._relay.has_format_1.remote())

    def close(self) -> None:
        """The cache stays open on the driver."""

    def put(self, key: str, reply: Completion) -> None:
        ray.get(self._relay.put.remote(key, reply))


def perform(task: bytes, needs: Mapping[str, Any], relay: Any, task_id: int) -> dict[str, Files]:
    """Run a task in a folder of its own, and return the checkpoints that it made."""
    client, log = _RelayClient(relay, task_id), logging.getLogger("reasonlab")
    log.setLevel(logging.INFO)
    log.addHandler(client)
    try:
        with tempfile.TemporaryDirectory(prefix="reasonlab-") as name:
            home = Path(name)
            fetch: dict[str, Any] = {
                place: partial(ray.get, reference) for place, reference in needs.items()
            }
            unpack(task, home, fetch, client)(client.event)
            checkpoints = (folder for folder in (home / CACHE).glob("*/*") if folder.is_dir())
            places = {folder.relative_to(home).as_posix(): folder for folder in checkpoints}
            return {
                place: read_files(folder) for place, folder in places.items() if place not in needs
            }
    finally:
        log.removeHandler(client)
        client.send()
