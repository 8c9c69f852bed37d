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

MOST_SAMPLES = 16
"""Other replies to its question that a trace is given."""

_Pool = Mapping[bytes, Sequence[tuple[str, str]]]
"""The ids and texts of the recorded replies to each question, by its hash."""


class TraceSource(Protocol):
    @property
    def records(self) -> Sequence[CellRecord]: ...

    @property
    def glossary(self) -> Mapping[str, Any]:
        """What a reader must be told of its components, as `Experiment.glossary` gives it."""

    def spec(self) -> dict[str, Any]:
        """What spec.json holds. Runs with one `fingerprint` may share a directory."""

    def checkpoints(self, place: int) -> tuple[Checkpoint, ...]:
        """The models that the cell at this place among the records is trained through."""

    def assign(self, place: int, done: frozenset[str], limit: int | None = None) -> Assignment:
        """The first `limit` traces of that cell, or all, less those that are `done`."""


def _pools_samples(experiment: Experiment) -> bool:
    parts = (part for part in walk(experiment.scorers) if is_component(part))
    return any(adapt(part, BaseScorer).reads_samples for part in parts)


class CellSource:
    """Traces that come from putting each cell's problems through its intervention."""

    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        self.records = [
            record
            if count == record.planned
            else attrs.evolve(record, planned=count, asked=record.planned)
            for record, count in zip(
                cell_records(experiment.cells), planned_counts(experiment.cells), strict=True
            )
        ]
        self.glossary = experiment.glossary
        cache = cache_folder()
        self._chains = [plan_checkpoints(cell, experiment, cache) for cell in experiment.cells]

    def spec(self) -> dict[str, Any]:
        experiment = self._experiment
        chosen = [one for one in experiment.analyses if not adapt(one, BaseAnalysis).automatic]
        asked = [describe(one, ("nothing",)) for one in (*experiment.scorers, *chosen)]
        return {
            **experiment.spec,
            "inputs": experiment.inputs,
            "fingerprint": digest([[cell.id for cell in experiment.cells], asked]),
        }

    def checkpoints(self, place: int) -> tuple[Checkpoint, ...]:
        return self._chains[place]

    def assign(self, place: int, done: frozenset[str], limit: int | None = None) -> Assignment:
        planned = self.records[place].planned
        cell = self._experiment.cells[place]
        return _Answer(
            cell,
            min(planned, limit or planned),
            done,
            self._chains[place],
            _pools_samples(self._experiment),
        )


@attrs.frozen
class _Answer:
    """A cell's problems from `start` up to `n`. A part may bring its own `excerpt` and `pool`."""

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

    def split(self, size: int) -> list["_Answer"]:
        spans = [(start, min(start + size, self.n)) for start in range(0, self.n, size)]
        parts = [
            attrs.evolve(self, start=start, n=stop, excerpt=excerpt_of(self.cell, start, stop))
            for start, stop in spans
        ]
        if not self.pools_samples:
            return parts
        # A question's other replies may lie in any part, so they are gathered here, once.
        pool, places = self._gather_samples()
        shares: list[dict[bytes, Sequence[tuple[str, str]]]] = [{} for _ in parts]
        for place, key in places:
            if pool[key]:
                shares[place // size][key] = pool[key]
        return [attrs.evolve(part, pool=share) for part, share in zip(parts, shares, strict=True)]

    @property
    def model(self) -> Backend:
        return self.cell.model

    @property
    def components(self) -> object:
        return self.cell.intervention, self.cell.format, self.cell.generator, self.cell.shifts

    def bind(self, scorer: Scorer) -> Scorer:
        return bind(scorer, self.cell)

    def traces(
        self, emit: Emit, shared: dict[Any, Backend]
    ) -> Iterator[answering.Calls[Trace | None]]:
        cell, model, seen = self.cell, self.cell.model, None
        if self.checkpoints:
            last = self.checkpoints[-1]
            model = shared.setdefault((id(model), last.folder), model.trained(last.folder))  # type: ignore[attr-defined]
            seen = set[bytes]().union(*(point.seen() for point in self.checkpoints))
        intervention = bind(cell.intervention, cell)
        ids: set[str] = set()
        for problem in self._problems():
            if problem.id in ids:
                raise self._repeated(problem)
            ids.add(problem.id)
            if problem.id not in self.done:
                extra = {} if seen is None else {"seen_in_training": question_hash(problem) in seen}
                calls = answering.rewrite_and_answer(cell, intervention, model, problem, extra)
                yield self._counted(calls, emit)
        if len(ids) < self.size:
            emit((SKIPPED, self.size - len(ids), cell.id))

    def _counted(
        self, calls: answering.Calls[Trace | None], emit: Emit
    ) -> answering.Calls[Trace | None]:
        if (trace := (yield from calls)) is None:
            emit((SKIPPED, 1, self.cell.id))
        return trace

    def _repeated(self, problem: Problem) -> ReasonlabError:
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
                raise self._repeated(problem)
            yield problem

    def _gather_samples(self) -> tuple[_Pool, list[tuple[int, bytes]]]:
        """The pool, and each problem's place among the sources with its key in the pool."""
        pool: dict[bytes, list[tuple[str, str]]] = {}
        places: list[tuple[int, bytes]] = []
        for place, source in enumerate(self._sources()):
            for problem in as_posed(self.cell, [source]):
                if problem.recorded is None:
                    return pool, places
                replies = pool.setdefault(key := question_hash(problem), [])
                places.append((place, key))
                if len(replies) <= MOST_SAMPLES and problem.recorded.reply.full_text:
                    replies.append((problem.id, problem.recorded.reply.full_text))
        return pool, places

    def _problems(self) -> Iterator[Problem]:
        pool = self._gather_samples()[0] if self.pools_samples and self.pool is None else self.pool
        for problem in as_posed(self.cell, self._sources()):
            if pool and problem.recorded and not problem.recorded.samples:
                replies = pool.get(question_hash(problem), ())
                others = [text for id, text in replies if id != problem.id]
                recorded = attrs.evolve(problem.recorded, samples=tuple(others[:MOST_SAMPLES]))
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
        used = (*self._experiment.scorers, *filter(None, [self._format]))
        asked = [describe(one, ("nothing",)) for one in used]
        return {
            **self._run.spec,
            **self._experiment.spec,
            "inputs": {str(traces): content_hash(traces), **self._experiment.inputs},
            "fingerprint": digest([self._run.spec["fingerprint"], "rescored", asked]),
        }

    def checkpoints(self, place: int) -> tuple[Checkpoint, ...]:
        return ()

    def assign(self, place: int, done: frozenset[str], limit: int | None = None) -> Assignment:
        record, run = self.records[place], self._run
        scores = run.scores(record.cell_id)
        offsets = [at for id, at in zip(scores.rows, scores.offsets, strict=True) if id not in done]
        # The cell is rebuilt only for a scorer that needs it, so most need no plugin of the run.
        cell = run.components(record.cell_id) if needs_cell(self._experiment.scorers) else None
        return _Replay(
            run.path.absolute() / TRACES_FILE,
            offsets[:limit],
            record.seed,
            record.reasoning,
            cell,
            self._format,
            {at: self._siblings[at] for at in offsets[:limit] if at in self._siblings},
            len(done),
        )

    @cached_property
    def _siblings(self) -> dict[int, list[int]]:
        """For each trace's offset, those of the other replies to its question, in any cell."""
        groups: dict[int, list[int]] = {}
        for cell in self._run.cells if _pools_samples(self._experiment) else ():
            offsets = self._run.scores(cell.cell_id).offsets
            for at, trace in zip(offsets, self._run.traces(cell.cell_id), strict=True):
                if trace.status != "error":
                    groups.setdefault(hash(trace.question), []).append(at)
        return {
            at: [other for other in group[: MOST_SAMPLES + 1] if other != at][:MOST_SAMPLES]
            for group in groups.values()
            for at in group
        }


@attrs.frozen
class _Replay:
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

    def split(self, size: int) -> list["_Replay"]:
        siblings = self.siblings
        return [
            attrs.evolve(
                self, offsets=some, siblings={at: siblings[at] for at in some if at in siblings}
            )
            for some in (self.offsets[start : start + size] for start in range(0, self.size, size))
        ]

    def bind(self, scorer: Scorer) -> Scorer:
        return bind(scorer, self.cell) if self.cell else scorer

    def traces(self, emit: Emit, shared: dict[Any, Backend]) -> Iterator[answering.Calls[Trace]]:
        return map(self._replay, self._read())

    def with_ideal_replies(self) -> Iterator[tuple[answering.Calls[Trace], str]]:
        return ((self._replay(trace), "") for trace in self._read())

    def _read(self) -> Iterator[Trace]:
        for at, trace in zip(self.offsets, read_traces(self.file, self.offsets), strict=True):
            if self.siblings.get(at) and not trace.samples:
                others = read_traces(self.file, self.siblings[at])
                trace = attrs.evolve(trace, samples=[other.response for other in others])
            yield trace

    def _replay(self, trace: Trace) -> answering.Calls[Trace]:
        if trace.status == "error" and "failed_plugin" in trace.details:
            # That plugin has no part in this run, and must not be able to stop it.
            trace = attrs.evolve(trace, details={}, usage={**trace.usage, "calls": 1})
        if self.components and trace.status != "error":
            return (yield from answering.regrade(trace, self.components, self.reasoning, self.seed))
        return attrs.evolve(trace, verdicts={})
