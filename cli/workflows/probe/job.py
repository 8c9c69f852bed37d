"""A probe: a run that spends its calls in rounds, on the axes that are not yet decided."""

import logging
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import attrs

from reasonlab.cli.workflows.consent import announce
from reasonlab.cli.workflows.probe.design import Design, design
from reasonlab.cli.workflows.probe.rounds import FIRST_ROUND, Order, Planner
from reasonlab.cli.workflows.probe.source import RoundSource, Selection
from reasonlab.cli.workflows.report import Result, write_reports
from reasonlab.cli.workflows.run import build_executor
from reasonlab.core.api.bases import BaseIntervention, BaseShift, adapt
from reasonlab.core.api.cells import Cell, bind
from reasonlab.core.api.errors import InputError, RunStopped, suggest
from reasonlab.core.api.protocols import ModelEdit, NoProgress, Progress
from reasonlab.core.api.sampling import without_failures
from reasonlab.core.engine.answering import answer
from reasonlab.core.engine.dry_run import CallCounter
from reasonlab.core.engine.pipeline import Pipeline
from reasonlab.core.engine.preflight import check_components
from reasonlab.core.engine.sampling import as_posed
from reasonlab.core.engine.scheduler import Budget
from reasonlab.core.engine.tasks import ANSWERING
from reasonlab.core.store.results import Run, TraceIndex
from reasonlab.plugins.toolkit.probe import (
    DEFAULT_MARGIN,
    PROBE_AXES,
    TraceReader,
    gather_evidence,
)
from reasonlab.registry.discovery import Registry
from reasonlab.registry.resolving import resolve
from reasonlab.registry.specs import whole_number

log = logging.getLogger("reasonlab")

DEFAULT_CALLS = 2000
PROBING = "Probing"


@attrs.frozen
class Cost:
    """What one problem of a cell takes, if every reply is the ideal one."""

    calls: int
    prompt_tokens: int
    reply_tokens: int | None


class _CallsShown(NoProgress):
    """Counts each answer as one call while a round runs, and the rest of its calls at the end."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._calls = 0.0

    def advance(self, activity: str, amount: float) -> None:
        if activity == ANSWERING:
            self.reach(self._calls + amount)

    def reach(self, calls: float) -> None:
        if calls > self._calls:
            self._progress.advance(PROBING, calls - self._calls)
            self._calls = calls


class ProbeJob:
    """A probe that has passed every check and has not yet touched the disk.

    The models share `max_calls`. Cached replies count, so that the same command always asks the
    same questions.
    """

    def __init__(
        self,
        flags: Mapping[str, Any],
        registry: Registry,
        max_calls: int | None = None,
        margin: float | None = None,
        reuse_calls: bool = True,
    ) -> None:
        if not flags.get("model"):
            raise InputError("Name a model to probe, as in --model hf:NAME or --model openai:NAME.")
        self._registry = registry
        self._margin = DEFAULT_MARGIN if margin is None else margin
        self._design: Design = design(flags, self._margin, registry)
        chosen = {key: flags.get(key) for key in ("model", "seed", "answer_format")}
        self.experiment = resolve(self._design.spec, chosen, registry)
        announce(self.experiment.components)
        cells = self.experiment.cells
        check_components([(cell.generator, cell.shifts, cell.intervention) for cell in cells])
        self._source = RoundSource(self.experiment)
        self._selections = {one.cell.id: one for one in self._source.selections}
        self._costs = {id: _cost(one) for id, one in self._selections.items()}
        _check_golds(self._source.selections)
        check_components([(cell.format, cell.model) for cell in cells])
        self._models = list(dict.fromkeys(cell.labels["model"] for cell in cells))
        total = DEFAULT_CALLS * len(self._models) if max_calls is None else max_calls
        self._total = whole_number(total, "The limit on calls", 0)
        self._budget = Budget(self._total, allow_truncated=True)
        self._pipeline = Pipeline(
            self.experiment, self._source, reuse_calls=reuse_calls, budget=self._budget
        )

    def check_axes(self, names: Sequence[str]) -> None:
        known = list(dict.fromkeys([*PROBE_AXES, *self._design.axes]))
        for name in names:
            if name not in known:
                raise InputError(f"Unknown axis {name!r}. {suggest(name, known)}")

    def plan(self) -> dict[str, Any]:
        """The tests at the hardest level, and the most that the probe could spend."""
        hardest = [ladder[0] for ladder in self._design.ladders]
        tests = [
            {
                "axis": axis,
                "test": cell.labels["shift" if cell.shifts else "intervention"],
                "generator": cell.labels["generator"],
                "calls_per_problem": self._costs[cell.id].calls,
            }
            for cell in self.experiment.cells
            if cell.labels["model"] == self._models[0] and cell.generator in hardest
            if (axis := _axis_of(cell)) and self._costs[cell.id].calls
        ]
        models = []
        for model in self._models:
            ids = [id for id, one in self._selections.items() if one.cell.labels["model"] == model]
            costs = [self._costs[id] for id in ids if self._costs[id].calls]
            calls, each = self._total // len(self._models), sum(cost.calls for cost in costs)
            replies = sum(cost.reply_tokens or 0 for cost in costs)
            models.append(
                {
                    "model": model,
                    "calls": calls,
                    "prompt_tokens": calls * sum(cost.prompt_tokens for cost in costs) // each,
                    "most_completion_tokens": calls * replies // each or None,
                }
            )
        return {"tests": tests, "calls": self._total, "models": models}

    def execute(self, path: Path, progress: Progress, reports: bool = True) -> Result:
        stopped, index = None, TraceIndex(path)
        self._restore(path)
        with self._pipeline.claim(path):
            log.info("Run directory: %s", path)
            progress.start(PROBING, self._total)
            try:
                for number, model in enumerate(self._models):
                    # What an earlier model left is shared among the rest.
                    spent = sum(map(self._spent, self._models[:number]))
                    share = (self._total - spent) // (len(self._models) - number)
                    self._probe(model, share, path, index, progress)
            except RunStopped as error:
                # Reaching the limit is one of the two ways in which a probe ends.
                stopped = error if self._budget.allows(1) else None
                if not stopped:
                    self._drop_unanswered(Run(path, index=index))
                    self._pipeline.write_cells(path)
            progress.finish(PROBING)
            run = Run(path, lambda: self.experiment, index)
            analyses = self.experiment.analyses
            sections = write_reports(run, analyses, self._registry) if reports else {}
            return Result(run, sections, stopped)

    def _probe(
        self, model: str, calls: int, path: Path, index: TraceIndex, progress: Progress
    ) -> None:
        read, executor = TraceReader(), build_executor(None, self._registry)
        shown = _CallsShown(progress)
        while True:
            self._source.refresh()
            self._pipeline.run_round(path, executor, shown, index)
            run = Run(path, index=index)
            if failures := run.failures:
                saved = sum(len(run.scores(id).rows) for id in self._selections)
                if failures.total() > saved / 2:
                    return
            self._drop_skipped(run)
            shown.reach(self._spent(model))
            orders = [
                order
                for evidence in gather_evidence(run, self._margin, read)
                if evidence.conditions[0].labels["model"] == model
                for order in Planner(
                    evidence, self._selections, self._design.ladders, self._margin
                ).orders()
            ]
            if not self._place(orders, model, calls):
                self._source.refresh()
                self._pipeline.write_cells(path)
                return

    def _place(self, orders: Sequence[Order], model: str, calls: int) -> bool:
        """Fill the orders a problem at a time, in turn, until the calls would run out."""
        wanted, placed = {order: order.count for order in orders}, False
        while wanted:
            for order in list(wanted):
                one, base = order.selection, order.baseline
                left = calls - self._spent(model)
                cost = sum(self._costs[each.cell.id].calls for each in (one, base) if each)
                added = one.grow(1) if cost <= left else []
                if added and base:
                    _add_originals(one, base)
                # A cell that has run out of problems changes what the next round should be.
                placed |= bool(added) or one.exhausted
                wanted[order] -= 1
                if not (added and wanted[order]):
                    del wanted[order]
        return placed

    def _spent(self, model: str) -> int:
        return sum(
            self._costs[id].calls * len(one.chosen) + _rewriting_calls(one)
            for id, one in self._selections.items()
            if one.cell.labels["model"] == model
        )

    def _drop_skipped(self, run: Run) -> None:
        """A shift that asks a model finds out only then which problems it must skip."""
        for id, one in self._selections.items():
            if any(isinstance(shift, ModelEdit) for shift in one.cell.shifts):
                answered = set(run.scores(id).sources)
                for name in one.chosen.keys() - answered:
                    del one.chosen[name]
                    one.skipped += 1
                one.exhausted |= not one.chosen and one.skipped >= FIRST_ROUND

    def _drop_unanswered(self, run: Run) -> None:
        """What the limit on calls cut short is not missing: a higher limit chooses it again."""
        for id, one in self._selections.items():
            answered = set(run.scores(id).sources)
            one.chosen = {name: source for name, source in one.chosen.items() if name in answered}
        self._source.refresh()

    def _restore(self, path: Path) -> None:
        """Choose again what an interrupted probe had chosen."""
        stored = self._source.stored_counts(path)
        if stored.keys() != self._selections.keys():
            return
        selections = self._source.selections
        for one in (one for one in selections if one.cell.shifts):
            one.grow(stored[one.cell.id], stored[one.cell.id])
            _add_originals(one, _baseline(one, selections))
        for one in (one for one in selections if not one.cell.shifts):
            one.grow(stored[one.cell.id] - len(one.chosen) - one.skipped)
        self._source.refresh()


def _baseline(shifted: Selection, among: Sequence[Selection]) -> Selection:
    def settings(one: Selection) -> tuple[Any, ...]:
        return one.cell.generator, one.cell.model, one.cell.intervention

    return next(one for one in among if not one.cell.shifts and settings(one) == settings(shifted))


def _add_originals(shifted: Selection, base: Selection) -> None:
    if shifted.supply is base.supply:
        base.chosen |= shifted.chosen
    else:
        base.grow(len(shifted.chosen) - len(base.chosen))


def _rewriting_calls(one: Selection) -> int:
    """A shift that asks a model is taken to spend two calls on each problem, kept or not."""
    rewrites = sum(isinstance(shift, ModelEdit) for shift in one.cell.shifts)
    return 2 * rewrites * (len(one.chosen) + one.skipped)


def _cost(selection: Selection) -> Cost:
    cell, counter = selection.cell, CallCounter()
    trial = Selection(cell, selection.supply)
    sources = (source for _ in range(FIRST_ROUND) for source in trial.grow(1))
    for problem in islice(without_failures(as_posed(cell, sources)), 1):
        intervention = bind(cell.intervention, cell)
        declared = adapt(intervention, BaseIntervention)
        declared.check_problems([problem])
        ideal = problem.format.completion(problem, declared.reasoning)
        # Without worked steps, the ideal reply would give an intervention no chain to work on.
        ideal = ideal if problem.gold_steps else f"First, 1 + 1 = 2.\nThen, 2 + 1 = 3.\n{ideal}"
        counter.simulate(answer(cell, intervention, cell.model, problem, {}), ideal)
    keys = ("calls", "prompt_tokens", "most_completion_tokens")
    calls, prompt, reply = (sum(model[key] or 0 for model in counter.models) for key in keys)
    return Cost(calls, prompt, reply or None)


def _check_golds(selections: Sequence[Selection]) -> None:
    for one in (one for one in selections if not one.cell.shifts):
        some = filter(None, map(one.supply.get, range(50)))
        if one.cell.format is None and all(problem.gold is None for problem in some):
            raise InputError(
                f"A probe compares answers with golds, and {one.cell.labels['generator']} has "
                "none. Add a column `gold`, or leave out --generator."
            )


def _axis_of(cell: Cell) -> str | None:
    if cell.shifts:
        return adapt(cell.shifts[0], BaseShift).axis
    return adapt(cell.intervention, BaseIntervention).axis
