"""The two sources of a run's traces: an experiment's cells, or the traces of another run."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

import attrs

from reasonlab.core.api.bases import BaseAnalysis, BaseIntervention, BaseScorer, adapt
from reasonlab.core.api.cells import Cell, bind, needs_cell
from reasonlab.core.api.errors import ReasonlabError
from reasonlab.core.api.faults import Blame, PluginFailure
from reasonlab.core.api.messages import Backend
from reasonlab.core.api.options import describe, is_component, walk
from reasonlab.core.api.problems import AnswerFormat, Problem
from reasonlab.core.api.protocols import Emit, Scorer
from reasonlab.core.api.randomness import digest
from reasonlab.core.api.traces import Trace
from reasonlab.core.api.training import question_hash
from reasonlab.core.engine import answering
from reasonlab.core.engine.experiment import Experiment
from reasonlab.core.engine.sampling import as_posed, excerpt_of, planned_counts, sources_of
from reasonlab.core.engine.summary import cell_records
from reasonlab.core.engine.tasks import SKIPPED, Assignment
from reasonlab.core.engine.training import Checkpoint, plan_checkpoints
from reasonlab.core.store.cache import cache_folder
from reasonlab.core.store.directory import TRACES_FILE
from reasonlab.core.store.files import content_hash
from reasonlab.core.store.results import CellRecord, Run, read_traces

MAX_SAMPLES = 16
"""The maximum number of other replies to the same question that a trace is given."""

_Pool = Mapping[str, Sequence[tuple[str, str]]]
"""The (id, text) of each recorded reply, by the `_pool_key` of its problem."""


class TraceSource(Protocol):
    """Where a run's traces come from. A cell is identified by its index in `records`."""

    @property
    def records(self) -> Sequence[CellRecord]: ...

    @property
    def glossary(self) -> Mapping[str, Any]:
        """The descriptions of its components, in the form of `Experiment.glossary`."""

    def spec(self) -> dict[str, Any]:
        """Return the contents of spec.json. Runs with equal `fingerprint` may share a folder."""

    def checkpoints(self, index: int) -> tuple[Checkpoint, ...]:
        """Return the checkpoint of each of the cell's training stages."""

    def assign(self, index: int, done: frozenset[str], limit: int | None = None) -> Assignment:
        """Return the work for the cell's first `limit` traces (or all), except those `done`."""


def _pools_samples(experiment: Experiment) -> bool:
    """Return whether any scorer reads the other replies to a trace's question."""
    parts = (part for part in walk(experiment.scorers) if is_component(part))
    return any(adapt(part, BaseScorer).reads_samples for part in parts)


def _pool_key(problem: Problem) -> str:
    """Return a key that is equal for problems with the same question, context and options."""
    context = problem.recorded.context if problem.recorded else ()
    history = [turn.content for turn in problem.history]
    return digest([problem.question, history, context, list(problem.choices.items())])


def _pool_key_of_trace(trace: Trace) -> int:
    """Like `_pool_key`. An intervention's system prompt is only in the trace's turns."""
    system = {str(turn.get("content")) for turn in trace.turns if turn.get("role") == "system"}
    # The results of a trace's own tool calls are in its context too, but were not given to it.
    results = [
        step
        for step, kind in zip(trace.steps, trace.channels, strict=True)
        if kind == "tool_result"
    ]
    context = tuple(text for text in trace.context if text not in results)
    return hash((trace.question, context, tuple(trace.choices.items()), frozenset(system)))


def _prompt_hash(trace: Trace) -> int:
    """Return a hash of the first message that holds the question, with any words around it."""
    prompts = (str(turn.get("content")) for turn in trace.turns if turn.get("role") == "user")
    return hash(next((prompt for prompt in prompts if trace.question in prompt), ""))


def _split_by_prompt(group: Sequence[tuple[str, int, int]]) -> Iterable[list[int]]:
    """Return the offsets of (cell id, prompt hash, offset) entries, as groups of like traces.

    Cells word their instructions differently, which does not matter. But if one cell has two
    prompts for a question, its template adds facts of each row, so the prompts must be equal.
    """
    cells = {cell_id for cell_id, _, _ in group}
    differs = len({(cell_id, prompt) for cell_id, prompt, _ in group}) > len(cells)
    parts: dict[int, list[int]] = {}
    for _, prompt, offset in group:
        parts.setdefault(prompt if differs else 0, []).append(offset)
    return parts.values()


class CellSource:
    """Traces that come from putting each cell's problems through its intervention."""

    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        self.records: list[CellRecord] = []
        records, counts = cell_records(experiment.cells), planned_counts(experiment.cells)
        for record, count in zip(records, counts, strict=True):
            if count != record.planned:
                record = attrs.evolve(record, planned=count, asked=record.planned)
            self.records.append(record)
        self.glossary = experiment.glossary
        cache = cache_folder()
        self._checkpoints = [plan_checkpoints(cell, experiment, cache) for cell in experiment.cells]

    def spec(self) -> dict[str, Any]:
        experiment = self._experiment
        requested = [
            analysis
            for analysis in experiment.analyses
            if not adapt(analysis, BaseAnalysis).automatic
        ]
        descriptions = [
            describe(component, ("nothing",)) for component in (*experiment.scorers, *requested)
        ]
        return {
            **experiment.spec,
            "inputs": experiment.inputs,
            "fingerprint": digest([[cell.id for cell in experiment.cells], descriptions]),
        }

    def checkpoints(self, index: int) -> tuple[Checkpoint, ...]:
        return self._checkpoints[index]

    def assign(self, index: int, done: frozenset[str], limit: int | None = None) -> Assignment:
        planned = self.records[index].planned
        cell = self._experiment.cells[index]
        return AnswerAssignment(
            cell,
            min(planned, limit or planned),
            done,
            self._checkpoints[index],
            _pools_samples(self._experiment),
        )


@attrs.frozen
class AnswerAssignment:
    """Answers a cell's problems from `start` up to `n`.

    After a split, each part may carry its problems in `excerpt`, and its samples in `pool`.
    """

    cell: Cell
    n: int
    done: frozenset[str]
    checkpoints: tuple[Checkpoint, ...]
    pools_samples: bool
    start: int = 0
    excerpt: Iterable[Problem] | None = None
    pool: _Pool | None = None

    @property
    def seed(self) -> int:
        return self.cell.seed

    @property
    def count(self) -> int:
        return self.n - len(self.done)

    @property
    def finished(self) -> int:
        return len(self.done)

    @property
    def size(self) -> int:
        return self.n - self.start

    @property
    def asks_model(self) -> bool:
        return adapt(self.cell.intervention, BaseIntervention).asks_model

    def split(self, size: int) -> list["AnswerAssignment"]:
        spans = [(start, min(start + size, self.n)) for start in range(0, self.n, size)]
        parts = [
            attrs.evolve(self, start=start, n=stop, excerpt=excerpt_of(self.cell, start, stop))
            for start, stop in spans
        ]
        if not self.pools_samples:
            return parts
        # A question's other replies may lie in any part, so they are gathered here, once.
        pool, keyed_indices = self._gather_samples()
        part_pools: list[dict[str, Sequence[tuple[str, str]]]] = [{} for _ in parts]
        for index, key in keyed_indices:
            if pool[key]:
                part_pools[index // size][key] = pool[key]
        return [
            attrs.evolve(part, pool=part_pool)
            for part, part_pool in zip(parts, part_pools, strict=True)
        ]

    @property
    def model(self) -> Backend:
        return self.cell.model

    @property
    def components(self) -> object:
        return self.cell.intervention, self.cell.format, self.cell.generator, self.cell.shifts

    def bind(self, scorer: Scorer) -> Scorer:
        return bind(scorer, self.cell)

    def traces(
        self, emit: Emit, trained_models: dict[Any, Backend]
    ) -> Iterator[answering.Calls[Trace | None]]:
        cell, model, seen = self.cell, self.cell.model, None
        if self.checkpoints:
            last = self.checkpoints[-1]
            trained = model.trained(last.folder)  # type: ignore[attr-defined]
            model = trained_models.setdefault((id(model), last.folder), trained)
            seen = set[bytes]().union(*(checkpoint.seen() for checkpoint in self.checkpoints))
        intervention = bind(cell.intervention, cell)
        ids: set[str] = set()
        for problem in self._problems():
            if problem.id in ids:
                raise self._duplicate_id_error(problem)
            ids.add(problem.id)
            if problem.id not in self.done:
                extra = {} if seen is None else {"seen_in_training": question_hash(problem) in seen}
                calls = answering.rewrite_and_answer(cell, intervention, model, problem, extra)
                yield self._report_if_skipped(calls, emit)
        if len(ids) < self.size:
            emit((SKIPPED, self.size - len(ids), cell.id))

    def _report_if_skipped(
        self, calls: answering.Calls[Trace | None], emit: Emit
    ) -> answering.Calls[Trace | None]:
        if (trace := (yield from calls)) is None:
            emit((SKIPPED, 1, self.cell.id))
        return trace

    def _duplicate_id_error(self, problem: Problem) -> ReasonlabError:
        name = self.cell.generator.name
        return ReasonlabError(f"Generator {name!r} gave the id {problem.id!r} twice.")

    def _sources(self) -> Iterator[Problem]:
        if self.excerpt is not None:
            yield from self.excerpt
            return
        sources = islice(sources_of(self.cell), self.n)
        earlier = {problem.id for problem in islice(sources, self.start)}
        for problem in sources:
            if problem.id in earlier:
                raise self._duplicate_id_error(problem)
            yield problem

    def _gather_samples(self) -> tuple[_Pool, list[tuple[int, str]]]:
        """Return the pool, and each problem's (index among the sources, key in the pool)."""
        pool: dict[str, list[tuple[str, str]]] = {}
        keyed_indices: list[tuple[int, str]] = []
        for index, source in enumerate(self._sources()):
            for problem in as_posed(self.cell, [source]):
                if problem.recorded is None:
                    return pool, keyed_indices
                replies = pool.setdefault(key := _pool_key(problem), [])
                keyed_indices.append((index, key))
                if len(replies) <= MAX_SAMPLES and problem.recorded.reply.full_text:
                    replies.append((problem.id, problem.recorded.reply.full_text))
        return pool, keyed_indices

    def _problems(self) -> Iterator[Problem]:
        pool = self.pool
        if pool is None and self.pools_samples:
            pool, _ = self._gather_samples()
        for problem in as_posed(self.cell, self._sources()):
            if pool and problem.recorded and not problem.recorded.samples:
                replies = pool.get(_pool_key(problem), ())
                others = [text for id, text in replies if id != problem.id]
                recorded = attrs.evolve(problem.recorded, samples=tuple(others[:MAX_SAMPLES]))
                problem = attrs.evolve(problem, recorded=recorded)
            yield problem

    def with_ideal_replies(self) -> Iterator[tuple[answering.Calls[Trace | None], str]]:
        cell = self.cell
        intervention = bind(cell.intervention, cell)
        reasoning = adapt(intervention, BaseIntervention).reasoning
        for problem in self._problems():
            ideal = ""
            with suppress(PluginFailure), Blame("Format", problem.format):
                ideal = problem.format.completion(problem, reasoning)
            yield answering.rewrite_and_answer(cell, intervention, cell.model, problem, {}), ideal


class RunSource:
    """The stored traces of another run, without their verdicts. Their model is not asked again.

    The experiment has scorers and analyses, and no cells. With a `format`, traces are regraded.
    """

    def __init__(self, run: Run, experiment: Experiment, format: AnswerFormat | None) -> None:
        self._run, self._experiment, self._format = run, experiment, format
        self.records = [attrs.evolve(cell, traits=run.traits(cell.cell_id)) for cell in run.cells]
        scorers = experiment.glossary["about"].get("scorer", {})
        self.glossary = {"terms": run.terms, "about": run.about | {"scorer": scorers}}

    def spec(self) -> dict[str, Any]:
        traces = self._run.path.absolute() / TRACES_FILE
        components: list[Any] = list(self._experiment.scorers)
        if self._format:
            components.append(self._format)
        descriptions = [describe(component, ("nothing",)) for component in components]
        return {
            **self._run.spec,
            **self._experiment.spec,
            "inputs": {str(traces): content_hash(traces), **self._experiment.inputs},
            "fingerprint": digest([self._run.spec["fingerprint"], "rescored", descriptions]),
        }

    def checkpoints(self, index: int) -> tuple[Checkpoint, ...]:
        return ()

    def assign(self, index: int, done: frozenset[str], limit: int | None = None) -> Assignment:
        record, run = self.records[index], self._run
        scores = run.scores(record.cell_id)
        offsets = [
            offset for id, offset in zip(scores.rows, scores.offsets, strict=True) if id not in done
        ]
        # The cell is rebuilt only if a scorer needs it, so the original run's plugins usually need
        # not be installed.
        cell = run.components(record.cell_id) if needs_cell(self._experiment.scorers) else None
        return _ReplayAssignment(
            run.path.absolute() / TRACES_FILE,
            offsets[:limit],
            record.seed,
            record.reasoning,
            cell,
            self._format,
            {
                offset: self._siblings[offset]
                for offset in offsets[:limit]
                if offset in self._siblings
            },
            len(done),
        )

    @cached_property
    def _siblings(self) -> dict[int, list[int]]:
        """Map each trace's offset to the offsets of other replies to its question, in any cell."""
        if not _pools_samples(self._experiment):
            return {}
        groups: dict[int, list[tuple[str, int, int]]] = {}
        for cell in self._run.cells:
            offsets = self._run.scores(cell.cell_id).offsets
            for offset, trace in zip(offsets, self._run.traces(cell.cell_id), strict=True):
                if trace.status != "error":
                    entry = (cell.cell_id, _prompt_hash(trace), offset)
                    groups.setdefault(_pool_key_of_trace(trace), []).append(entry)
        return {
            offset: [other for other in group[: MAX_SAMPLES + 1] if other != offset][:MAX_SAMPLES]
            for entries in groups.values()
            for group in _split_by_prompt(entries)
            for offset in group
        }


@attrs.frozen
class _ReplayAssignment:
    """Reads a cell's stored traces. If `components` is an answer format, it regrades them."""

    file: Path
    offsets: Sequence[int]
    seed: int
    reasoning: bool
    cell: Cell | None
    components: AnswerFormat | None
    siblings: Mapping[int, Sequence[int]]
    finished: int

    model = None
    asks_model = False
    checkpoints = ()

    @property
    def count(self) -> int:
        return len(self.offsets)

    @property
    def size(self) -> int:
        return len(self.offsets)

    def split(self, size: int) -> list["_ReplayAssignment"]:
        parts = []
        for start in range(0, self.size, size):
            offsets = self.offsets[start : start + size]
            siblings = {
                offset: self.siblings[offset] for offset in offsets if offset in self.siblings
            }
            parts.append(attrs.evolve(self, offsets=offsets, siblings=siblings))
        return parts

    def bind(self, scorer: Scorer) -> Scorer:
        return bind(scorer, self.cell) if self.cell else scorer

    def traces(
        self, emit: Emit, trained_models: dict[Any, Backend]
    ) -> Iterator[answering.Calls[Trace]]:
        return map(self._replay, self._read())

    def with_ideal_replies(self) -> Iterator[tuple[answering.Calls[Trace], str]]:
        return ((self._replay(trace), "") for trace in self._read())

    def _read(self) -> Iterator[Trace]:
        for offset, trace in zip(self.offsets, read_traces(self.file, self.offsets), strict=True):
            if self.siblings.get(offset) and not trace.samples:
                others = read_traces(self.file, self.siblings[offset])
                trace = attrs.evolve(trace, samples=[other.response for other in others])
            yield trace

    def _replay(self, trace: Trace) -> answering.Calls[Trace]:
        if trace.status == "error" and "failed_plugin" in trace.details:
            # The plugin that failed is not used in this run, so its failure must not stop it.
            trace = attrs.evolve(trace, details={}, usage={**trace.usage, "calls": 1})
        if self.components and trace.status != "error":
            return (yield from answering.regrade(trace, self.components, self.reasoning, self.seed))
        return attrs.evolve(trace, verdicts={})
