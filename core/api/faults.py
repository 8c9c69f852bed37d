"""Keeping a plugin's fault on one problem to that problem, and naming the plugin."""

import traceback
from collections import Counter
from types import TracebackType
from typing import Any

import attrs

from reasonlab.core.api.errors import ReasonlabError, RunStopped
from reasonlab.core.api.stats import wilson

# The fewest failures of one plugin that can stop a run.
FEWEST_TO_STOP = 10


class PluginFailure(RunStopped):
    """A plugin raised, or returned what it may not. It stops a run only if no problem takes it."""

    def __init__(self, message: str, plugin: str = "", traceback: str = "") -> None:
        super().__init__(message)
        self.plugin, self.traceback = plugin, traceback

    @property
    def details(self) -> dict[str, str]:
        """What a trace or a verdict keeps of it."""
        return {"failed_plugin": self.plugin, "traceback": self.traceback}


class BadResult(Exception):
    """Raised inside `Blame`, with what the plugin returned, as in "returned None, not a Grade"."""


class Blame:
    """Turns whatever a component raises by accident into a `PluginFailure` that names it."""

    __slots__ = ("_component", "_kind")

    def __init__(self, kind: str, component: Any) -> None:
        self._kind, self._component = kind, component

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        if isinstance(error, Exception | SystemExit) and not isinstance(error, ReasonlabError):
            plugin = f"{self._kind} {self._component.name!r}"
            said = str(error) if isinstance(error, BadResult) else f"raised {error!r}"
            where = "".join(traceback.format_exception(error))
            raise PluginFailure(f"{plugin} {said:.500}", plugin, where) from error


@attrs.define
class FailureGuard:
    """Stops once it is clear that a plugin fails on most problems.

    `started` counts every problem that was begun, since those that fail often end first.
    """

    started: int = 0
    _failed: Counter[str] = attrs.field(factory=Counter)

    def add(self, failure: PluginFailure) -> None:
        self._failed[failure.plugin] += 1
        count = self._failed[failure.plugin]
        if count >= FEWEST_TO_STOP and (wilson(count, self.started).low or 0) > 0.5:
            raise on_most(failure, count, self.started)


def on_most(failure: PluginFailure, count: int, total: int) -> PluginFailure:
    message = f"{failure.plugin} failed on {count:,} of {total:,} problems, so the run stops"
    return PluginFailure(f"{message}. The last time: {failure}", failure.plugin, failure.traceback)
