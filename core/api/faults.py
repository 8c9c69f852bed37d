"""Confining a plugin's failure to the problem that caused it, and naming the plugin."""

import traceback
from collections import Counter
from types import TracebackType
from typing import Any

import attrs

from reasonlab.core.api.errors import ReasonlabError, RunStopped
from reasonlab.core.api.stats import wilson

# A plugin must fail at least this many times before the run is stopped.
MIN_FAILURES_TO_STOP = 10


class PluginFailure(RunStopped):
    """A plugin raised an exception or returned an invalid value.

    It is recorded in the trace of the problem that caused it. If there is none, it stops the run.
    """

    def __init__(self, message: str, plugin: str = "", traceback: str = "") -> None:
        super().__init__(message)
        self.plugin, self.traceback = plugin, traceback

    @property
    def details(self) -> dict[str, str]:
        """The fields that are stored in a trace's or a verdict's `details`."""
        return {"failed_plugin": self.plugin, "traceback": self.traceback}


class BadResult(Exception):
    """An invalid return value. Raise it inside `Blame`, as in "returned None, not a Grade"."""


class Blame:
    """A context that turns a component's unexpected exception into a `PluginFailure` naming it."""

    __slots__ = ("_component", "_kind")

    def __init__(self, kind: str, component: Any) -> None:
        self._kind, self._component = kind, component

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        if isinstance(error, Exception | SystemExit) and not isinstance(error, ReasonlabError):
            plugin = f"{self._kind} {self._component.name!r}"
            cause = str(error) if isinstance(error, BadResult) else f"raised {error!r}"
            formatted_traceback = "".join(traceback.format_exception(error))
            raise PluginFailure(f"{plugin} {cause:.500}", plugin, formatted_traceback) from error


@attrs.define
class FailureGuard:
    """Stops the run once it is statistically clear that a plugin fails on most problems.

    The denominator is `started`, not the number finished, because failures tend to finish first.
    """

    started: int = 0
    _failed: Counter[str] = attrs.field(factory=Counter)

    def add(self, failure: PluginFailure) -> None:
        self._failed[failure.plugin] += 1
        count = self._failed[failure.plugin]
        if count >= MIN_FAILURES_TO_STOP and (wilson(count, self.started).low or 0) > 0.5:
            raise majority_failure(failure, count, self.started)


def majority_failure(failure: PluginFailure, count: int, total: int) -> PluginFailure:
    """Return the error that stops a run in which a plugin fails on most problems."""
    message = f"{failure.plugin} failed on {count:,} of {total:,} problems, so the run stops"
    return PluginFailure(
        f"{message}. The last failure: {failure}", failure.plugin, failure.traceback
    )
