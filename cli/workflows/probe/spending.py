"""What a probe's problems cost, and how much of its limits each model has left."""

from collections import Counter
from itertools import islice

import attrs

from reasonlab.cli.workflows.probe.source import ProbeSource, Selection
from reasonlab.core.api.bases import BaseIntervention, adapt
from reasonlab.core.api.cells import Cell, bind
from reasonlab.core.api.protocols import ModelEdit
from reasonlab.core.api.sampling import without_failures
from reasonlab.core.engine.answering import answer
from reasonlab.core.engine.dry_run import CallCounter
from reasonlab.core.engine.sampling import as_posed

DEFAULT_CALLS = 4000
DEFAULT_TOKENS = 20_000_000
TYPICAL_CALLS = 3000
"""About what a sound model's probe takes, for estimates of tokens."""
_CHARACTERS_PER_TOKEN = 4
_MAX_TRIES = 16
# A shift that asks a model is taken to spend this many calls on a problem, kept or not.
_CALLS_PER_REWRITE = 2


@attrs.frozen
class Cost:
    """What one problem of a cell takes, if every reply is the ideal one."""

    calls: int
    prompt_tokens: int
    reply_tokens: int
    max_reply_tokens: int | None

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.reply_tokens


class Costs:
    """Works out each cell's cost once, by running one of its problems on stand-in replies."""

    def __init__(self, source: ProbeSource) -> None:
        self._source = source
        self._costs: dict[str, Cost] = {}

    def __getitem__(self, cell: Cell) -> Cost:
        if cell.id not in self._costs:
            self._costs[cell.id] = self._simulate(cell)
        return self._costs[cell.id]

    def rewriting_calls_of(self, model: str) -> int:
        """Return the calls of shifts that ask a model, which no trace records."""
        return sum(
            _CALLS_PER_REWRITE * selection.planned
            for selection in self._given_to(model)
            for shift in selection.cell.shifts
            if isinstance(shift, ModelEdit)
        )

    def ideal_tokens_of(self, model: str) -> int:
        selections = self._given_to(model)
        return sum(self[selection.cell].tokens * len(selection.chosen) for selection in selections)

    def _given_to(self, model: str) -> list[Selection]:
        return [
            selection
            for selection in self._source.selections.values()
            if selection.planned and selection.cell.labels["model"] == model
        ]

    def _simulate(self, cell: Cell) -> Cost:
        counter, trial, ideal = CallCounter(), Selection(cell, self._source.supply(cell)), ""
        sources = (source for _ in range(_MAX_TRIES) for source in trial.grow(1))
        for problem in islice(without_failures(as_posed(cell, sources)), 1):
            intervention = bind(cell.intervention, cell)
            declared = adapt(intervention, BaseIntervention)
            declared.check_problems([problem])
            ideal = problem.format.completion(problem, declared.reasoning)
            if not problem.gold_steps:
                # An intervention that edits a chain of thought needs one to work on.
                ideal = f"First, 1 + 1 = 2.\nThen, 2 + 1 = 3.\n{ideal}"
            counter.simulate(answer(cell, intervention, cell.model, problem, {}), ideal)
        totals: Counter[str] = Counter()
        for model in counter.models:
            totals.update({key: value or 0 for key, value in model.items() if key != "model"})
        return Cost(
            totals["calls"],
            totals["prompt_tokens"],
            totals["calls"] * len(ideal) // _CHARACTERS_PER_TOKEN,
            totals["most_completion_tokens"] or None,
        )


@attrs.define
class Allowance:
    """One model's limits, and what it has spent of them.

    A reply's length is known only when it comes. New problems are charged at their ideal cost
    times `verbosity`, which is how far this model has exceeded the ideal so far.
    """

    costs: Costs
    calls: int
    tokens: int
    spent_calls: int = 0
    spent_tokens: float = 0
    verbosity: float = 1.0

    def update(self, model: str, usage: Counter[str]) -> None:
        """Start a round from what the model's traces have really used, cached calls included."""
        self.spent_calls = usage["calls"] + self.costs.rewriting_calls_of(model)
        self.spent_tokens = tokens = usage["prompt_tokens"] + usage["completion_tokens"]
        self.verbosity = max(1.0, tokens / max(1, self.costs.ideal_tokens_of(model)))

    @property
    def share_spent(self) -> float:
        return max(self.spent_calls / max(1, self.calls), self.spent_tokens / max(1, self.tokens))

    def tokens_for(self, cell: Cell) -> float:
        return self.costs[cell].tokens * self.verbosity

    def shortage(self, *cells: Cell) -> str | None:
        """Return "calls" or "tokens" if that limit forbids one more problem in each cell."""
        if self.spent_calls + sum(self.costs[cell].calls for cell in cells) > self.calls:
            return "calls"
        if self.spent_tokens + sum(map(self.tokens_for, cells)) > self.tokens:
            return "tokens"
        return None

    def charge(self, cell: Cell, problems: int) -> None:
        if problems:
            self.spent_calls += problems * self.costs[cell].calls
            self.spent_tokens += problems * self.tokens_for(cell)
