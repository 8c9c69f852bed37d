"""Stopping a run in which most replies are truncated, since it would measure only the limit."""

import json
from collections.abc import Sequence

import attrs

from reasonlab.core.api.bases import BaseBackend, BaseIntervention, adapt
from reasonlab.core.api.cells import Cell
from reasonlab.core.api.errors import RunStopped
from reasonlab.core.api.options import default_of, option_fields, shorthand
from reasonlab.core.api.stats import wilson
from reasonlab.core.store.results import Run

# A run needs this many replies before it can be stopped. The minimum is higher if the user chose
# the token limit, because a low limit may be meant for a quick trial.
MIN_REPLIES_AT_DEFAULT_LIMIT = 5
MIN_REPLIES_AT_CHOSEN_LIMIT = 20


@attrs.define
class _ReplyCounts:
    model: str
    min_replies: int
    replies: int = 0
    truncated: int = 0


class TruncationGuard:
    """Counts each model's truncated replies, including those that the run already holds.

    Shifted cells and models that the run trains are left out: there, truncation is a finding.
    """

    def __init__(self, cells: Sequence[Cell], run: Run) -> None:
        self._by_model: dict[str, _ReplyCounts] = {}
        self._by_cell: dict[str, _ReplyCounts] = {}
        for cell in cells:
            limit = adapt(cell.model, BaseBackend).max_tokens
            asks_model = adapt(cell.intervention, BaseIntervention).asks_model
            if not limit or not asks_model or cell.shifts or cell.train:
                continue
            label = shorthand(cell.model)
            count = self._by_model.setdefault(label, _ReplyCounts(label, _min_replies(cell, limit)))
            stored = run.scores(cell.id).counts
            count.replies += sum(stored.values()) - stored["error"]
            count.truncated += stored["truncated"]
            self._by_cell[cell.id] = count

    def add(self, line: str) -> None:
        """Count a line of traces.jsonl, and stop once it is clear that most are truncated."""
        if not self._by_cell:
            return
        # To avoid parsing every line, read the cell's id directly. It is the first JSON value.
        if not (count := self._by_cell.get(line.split('"', 4)[3])):
            return
        count.replies += 1
        if '"truncated"' in line and json.loads(line)["status"] == "truncated":
            count.truncated += 1
            if (wilson(count.truncated, count.replies).low or 0) > 0.5:
                self._check(count)

    def check_all(self) -> None:
        """Check the final counts. At the end of a run, any majority stops it."""
        for count in self._by_model.values():
            self._check(count)

    def _check(self, count: _ReplyCounts) -> None:
        if count.replies >= count.min_replies and count.truncated > count.replies / 2:
            # Stop counting, so that traces still in flight are saved without a second error.
            self._by_cell = {}
            raise RunStopped(
                f"{count.truncated:,} of {count.replies:,} replies from {count.model} were cut "
                "off, so its accuracy would say little. Raise the model's max_tokens (as in "
                "--model MODEL,max_tokens=N) and use a new --out. To continue anyway, "
                "add --allow-truncated (in Python, allow_truncated=True)."
            )


def _min_replies(cell: Cell, limit: int) -> int:
    fields = option_fields(type(cell.model)) if attrs.has(type(cell.model)) else []
    chosen = any(field.name == "max_tokens" and default_of(field) != limit for field in fields)
    return MIN_REPLIES_AT_CHOSEN_LIMIT if chosen else MIN_REPLIES_AT_DEFAULT_LIMIT
