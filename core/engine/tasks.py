"""The two sorts of work that an executor runs, and the events they send back."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any, NamedTuple, Protocol

import attrs

from reasonlab.core.api.faults import FailureGuard, PluginFailure
from reasonlab.core.api.messages import Backend
from reasonlab.core.api.protocols import Emit, Scorer
from reasonlab.core.api.traces import Trace
from reasonlab.core.engine import answering
from reasonlab.core.engine.scheduler import Budget, Job, Scheduler
from reasonlab.core.engine.training import Checkpoint
from reasonlab.core.store.cache import CallCache
from reasonlab.core.store.calls import CachedCalls

TRAINING = "Training"
ANSWERING = "Answering"
SCORING = "Scoring"
SKIPPED = "skipped"
BROKEN = "broken"

Event = tuple[str, float, str | None]
"""An activity, how far it has advanced, and a finished line of traces.jsonl if there is one.

With `SKIPPED`, it is the number of problems that a shift skipped, and the id of their cell.
With `BROKEN`, a cell's generator has failed, and the text is JSON: the message and the traceback.
"""


class Ordered(NamedTuple):
    """An event of the task at this place, or None once that task has ended."""

    place: int
    event: Event | None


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
    """Makes the model calls of some jobs, through the cache if it is to be reused."""

    packages: Mapping[type, tuple[str, str]]
    cache: CallCache
    reuse: bool
    budget: Budget = attrs.field(factory=Budget)

    def drive(self, jobs: Iterable[Job]) -> None:
        with closing(self.cache):
            Scheduler(jobs, CachedCalls(self.cache, self.packages, self.reuse), self.budget).run()


class Assignment(Protocol):
    """The traces that one cell still lacks, and the way to get them."""

    @property
    def seed(self) -> int: ...

    @property
    def count(self) -> int:
        """How many traces the whole cell lacks."""

    @property
    def finished(self) -> int:
        """How many traces the whole cell had before."""

    @property
    def size(self) -> int:
        """How many problems it goes through, some of which may be done."""

    @property
    def asks_model(self) -> bool:
        """False if its replies are already there, as in an audit."""

    def split(self, size: int) -> Sequence["Assignment"]:
        """The same work in consecutive parts of this size, which give the same traces."""

    @property
    def model(self) -> Backend | None:
        """The model that answers, if one does."""

    @property
    def checkpoints(self) -> tuple[Checkpoint, ...]:
        """What must be trained first."""

    @property
    def components(self) -> object:
        """Whatever else may call a model, such as an intervention or a format."""

    def bind(self, scorer: Scorer) -> Scorer:
        """The scorer as it applies to this cell."""

    def traces(
        self, emit: Emit, shared: dict[Any, Backend]
    ) -> Iterator[answering.Calls[Trace | None]]:
        """A coroutine for each trace, which gives None if a shift skips its problem after all.

        `shared` holds the trained models of the task's cells.
        """

    def with_ideal_replies(self) -> Iterator[tuple[answering.Calls[Trace | None], str]]:
        """The same for a dry run, each with the reply that stands in for the model's."""


@attrs.frozen
class Evaluate:
    """Get and score the traces of some cells, which share batches wherever they share a model."""

    assignments: tuple[Assignment, ...]
    scorers: Mapping[str, Scorer]
    calls: Caller
    single_core: bool
    place: int | None = None
    """Its place among tasks whose traces are written in order. It then sends `Ordered` events."""

    def __call__(self, emit: Emit) -> None:
        if (place := self.place) is None:
            self.calls.drive(self._jobs(emit))
        else:
            self.calls.drive(self._jobs(lambda event: emit(Ordered(place, event))))
            emit(Ordered(place, None))

    def _jobs(self, emit: Emit) -> Iterator[Job]:
        shared: dict[Any, Backend] = {}
        for assignment in self.assignments:
            scorers = {label: assignment.bind(one) for label, one in self.scorers.items()}
            guard = FailureGuard(assignment.finished)
            try:
                for source in assignment.traces(emit, shared):
                    guard.started += 1
                    yield _job(source, scorers, assignment.seed, guard, emit)
            except PluginFailure as failure:
                emit((BROKEN, 0, json.dumps([str(failure), failure.traceback])))


def _job(
    source: answering.Calls[Trace | None],
    scorers: Mapping[str, Scorer],
    seed: int,
    guard: FailureGuard,
    emit: Emit,
) -> Job:
    trace = yield from source
    if trace is None:
        return
    if scorers:
        emit((ANSWERING, 1, None))
        if trace.status != "error":
            trace = yield from answering.score(trace, scorers, seed)
    emit((SCORING if scorers else ANSWERING, 1, json.dumps(trace.to_json())))
    for failure in answering.failures_of(trace):
        guard.add(failure)
