"""Progress and notices on stderr: live bars on a terminal, plain lines anywhere else."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich import progress as bars
from rich.console import Console
from rich.text import Text

from reasonlab.core import NoProgress, Progress, visible

__all__ = ["say", "showing_progress"]

_SECONDS_BETWEEN_LINES = 10

errors = Console(stderr=True, markup=False, highlight=False, emoji=False)


def say(text: str, style: str = "") -> None:
    """Write one message to stderr, unwrapped so that paths and commands can be copied."""
    errors.print(Text(visible(text), style), soft_wrap=True)


class _Display:
    def __init__(self) -> None:
        self._live = errors.is_interactive or errors.is_jupyter
        self._bars = bars.Progress(
            bars.TextColumn("{task.description:<9}", markup=False),
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TimeElapsedColumn(),
            bars.TimeRemainingColumn(),
            bars.TextColumn("left"),
            console=errors,
            speed_estimate_period=300,
            redirect_stdout=False,
        )
        self._tasks: dict[str, bars.Task] = {}
        self._pending: dict[str, float] = {}
        self._shown_at = self._printed_at = time.monotonic()

    def start(self, activity: str, total: float) -> None:
        self._bars.add_task(activity, total=total)
        self._tasks[activity] = self._bars.tasks[-1]
        self._pending[activity] = 0
        if self._live:
            self._bars.start()
        else:
            say(f"{activity}: 0/{total:,.0f}")

    def advance(self, activity: str, amount: float) -> None:
        self._pending[activity] += amount
        now = time.monotonic()
        if now - self._shown_at > 0.1:
            self._flush()
            self._shown_at = now
            if not self._live and now - self._printed_at > _SECONDS_BETWEEN_LINES:
                self._printed_at = now
                for task in self._tasks.values():
                    left = task.time_remaining
                    say(_format_count(task) + (f", {_format_duration(left)} left" if left else ""))

    def finish(self, activity: str) -> None:
        self._flush()
        task = self._tasks.pop(activity)
        del self._pending[activity]
        self._bars.update(task.id, completed=round(task.completed), total=round(task.completed))
        if not self._live:
            say(f"{_format_count(task)} in {_format_duration(task.elapsed or 0)}")
        if not self._tasks:
            self.close()

    def close(self) -> None:
        if self._bars.live.is_started:
            self._bars.stop()
        for task_id in self._bars.task_ids:
            self._bars.remove_task(task_id)

    def _flush(self) -> None:
        for activity, amount in self._pending.items():
            self._bars.advance(self._tasks[activity].id, amount)
            self._pending[activity] = 0


def _format_count(task: bars.Task) -> str:
    return f"{task.description}: {int(task.completed):,}/{task.total:,.0f}"


def _format_duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


class _Notices(logging.Handler):
    """Prints each distinct message of the "reasonlab" logger once."""

    def __init__(self) -> None:
        super().__init__()
        self._printed: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := self.format(record)) not in self._printed:
            self._printed.add(message)
            warning = record.levelno >= logging.WARNING
            say(f"Warning: {message}" if warning else message, "yellow" if warning else "")


@contextmanager
def showing_progress(enabled: bool = True) -> Iterator[Progress]:
    if not enabled:
        yield NoProgress()
        return
    log = logging.getLogger("reasonlab")
    level, propagate = log.level, log.propagate
    display, notices = _Display(), _Notices()
    log.addHandler(notices)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        yield display
    finally:
        display.close()
        log.removeHandler(notices)
        log.setLevel(level)
        log.propagate = propagate
