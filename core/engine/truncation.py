"""Stopping a run in which most replies are cut off, since it would measure only the limit."""

import json
from collections.abc import Sequence

import attrs

from reasonlab.core.api.bases import BaseBackend, BaseIntervention, adapt
from reasonlab.core.api.cells import Cell
from reasonlab.core.api.errors import RunStopped
from reasonlab.core.api.options import default_of, option_fields, shorthand
from reasonlab.core.api.stats import wilson
from reasonlab.core.store.results import Run

# The fewest replies that can stop a run. A limit that the user chose may be meant for a quick try.
FEWEST_AT_DEFAULT_LIMIT = 5
FEWEST_AT_CHOSEN_LIMIT = 20


@attrs.define
class _Count:
    model: str
    fewest: int
    replies: int = 0
    cut: int = 0


class TruncationGuard:
    """Counts each model's cut-off replies, with those that the run already holds.

    Shifted cells and models that the run trains are left out: if they run on, that is a finding.
    """

    def __init__(self, cells: Sequence[Cell], run: Run) -> None:
        self._by_model: dict[str, _Count] = {}
        self._by_cell: dict[str, _Count] = {}
        for cell in cells:
            limit = adapt(cell.model, BaseBackend).max_tokens
            asks = adapt(cell.intervention, BaseIntervention).asks_model
            if not limit or not asks or cell.shifts or cell.train:
                continue
            label = shorthand(cell.model)
            count = self._by_model.setdefault(label, _Count(label, _fewest(cell, limit)))
            stored = run.scores(cell.id).counts
            count.replies += sum(stored.values()) - stored["error"]
            count.cut += stored["truncated"]
            self._by_cell[cell.id] = count

    def add(self, line: str) -> None:
        """Count a line of traces.jsonl, and stop if it is now clear that most are cut off."""
        if not self._by_cell:
            return
        # Few lines are worth parsing. Each starts with its cell's id.
        if not (count := self._by_cell.get(line.split('"', 4)[3])):
            return
        count.replies += 1
        if '"truncated"' in line and json.loads(line)["status"] == "truncated":
            count.cut += 1
            if (wilson(count.cut, count.replies).low or 0) > 0.5:
                self._check(count)

    def check_all(self) -> None:
        """At the end of a run, a bare majority is enough."""
        for count in self._by_model.values():
            self._check(count)

    def _check(self, count: _Count) -> None:
        if count.replies >= count.fewest and count.cut > count.replies / 2:
            # Traces that still arrive are saved, without a second stop.
            self._by_cell = {}
            raise RunStopped(
                f"{count.cut:,} of {count.replies:,} replies from {count.model} were cut off, so "
                "its accuracy would say little. Raise the model's max_tokens (as in "
                "--model MODEL,max_tokens=N) and use a new --out. To go on regardless, "
                "add --allow-truncated (in Python, allow_truncated=True)."
            )


def _fewest(cell: Cell, limit: int) -> int:
    fields = option_fields(type(cell.model)) if attrs.has(type(cell.model)) else []
    chosen = any(field.name == "max_tokens" and default_of(field) != limit for field in fields)
    return FEWEST_AT_CHOSEN_LIMIT if chosen else FEWEST_AT_DEFAULT_LIMIT
