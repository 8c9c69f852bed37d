"""The two sorts of work that an executor runs, and the events they send back."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import attrs

from reasonlab.core import answering
from reasonlab.core.cache import CallCache
from reasonlab.core.errors import ReasonlabError
from reasonlab.core.experiment import Cell
from reasonlab.core.problems import draw
from reasonlab.core.protocols import Backend, Emit, Scorer
from reasonlab.core.randomness import digest
from reasonlab.core.records import Request, Trace
from reasonlab.core.scheduler import Budget, Job, Scheduler
from reasonlab.core.training import Checkpoint, mark

TRAINING = "Training"
ANSWERING = "Answering"
SCORING = "Scoring"

Event = tuple[str, float, str | None]
"""An activity, how far it has advanced, and a finished line of traces.jsonl if there is one."""


@attrs.frozen
class Train:
    checkpoint: Checkpoint
    single_core: bool

    def __call__(self, emit: Emit) -> None:
        reported = 0.0

        def progress(share: float) -> None:
            nonlocal reported
            if (share := min(share, 1.0)) > reported:
                emit((TRAINING, share - reported, None))
                reported = share

        self.checkpoint.train(progress)
        progress(1.0)


@attrs.frozen
class Caller:
    """Makes the model calls of some jobs, through the cache if it is to be `reused`."""

    packages: Mapping[type, tuple[str, str]]
    cache: CallCache
    reuse: bool
    budget: Budget = attrs.field(factory=Budget)

    def drive(self, jobs: Iterable[Job]) -> None:
        with closing(self.cache):
            Scheduler(jobs, self.cache, self._key, self.budget).run()

    def _key(self, backend: Any, request: Request) -> str | None:
        if not self.reuse or not hasattr(backend, "cache_key"):
            return None
        package = self.packages.get(type(backend))
        return digest([backend.name, package, request.sample, backend.cache_key(request)])


@attrs.frozen
class Assignment:
    """A cell's share of the work: `n` problems, less the ids that are `done`."""

    cell: Cell
    n: int
    done: frozenset[str]
    checkpoints: tuple[Checkpoint, ...]


@attrs.frozen
class Evaluate:
    """Answer and score some cells. Their problems share batches wherever they share a model."""

    assignments: tuple[Assignment, ...]
    scorers: Mapping[str, Scorer]
    calls: Caller
    single_core: bool

    def __call__(self, emit: Emit) -> None:
        self.calls.drive(self._jobs(emit))

    def _jobs(self, emit: Emit) -> Iterator[Job]:
        trained: dict[tuple[int, Path], Backend] = {}
        for assignment in self.assignments:
            cell, model, seen = assignment.cell, assignment.cell.model, None
            if assignment.checkpoints:
                folder = assignment.checkpoints[-1].folder
                model = trained.setdefault((id(model), folder), model.trained(folder))  # type: ignore[attr-defined]
                seen = set[bytes]().union(*(point.seen() for point in assignment.checkpoints))
            intervention = answering.bound(cell.intervention, cell)
            scorers = {label: answering.bound(one, cell) for label, one in self.scorers.items()}
            ids: set[str] = set()
            for problem in draw(cell.generator, cell.shifts, seed=cell.seed, n=assignment.n):
                if problem.id in ids:
                    raise ReasonlabError(
                        f"Generator {cell.generator.name!r} gave the id {problem.id!r} twice."
                    )
                ids.add(problem.id)
                if problem.id not in assignment.done:
                    extra = {} if seen is None else {"seen_in_training": mark(problem) in seen}
                    yield _job(
                        answering.answer(cell, intervention, model, problem, extra),
                        scorers,
                        cell.seed,
                        emit,
                    )


def _job(
    answer: answering.Calls[Trace], scorers: Mapping[str, Scorer], seed: int, emit: Emit
) -> Job:
    trace = yield from answer
    if scorers:
        emit((ANSWERING, 1, None))
        if trace.status != "error":
            trace = yield from answering.score(trace, scorers, seed)
    emit((SCORING if scorers else ANSWERING, 1, json.dumps(trace.to_json())))
