"""The two kinds of task that an executor runs, and the events that they send back."""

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
GENERATOR_FAILED = "generator_failed"

Event = tuple[str, float, str | None]
"""An activity, how far it has advanced, and a finished line of traces.jsonl if there is one.

For `SKIPPED`, the amount is the number of problems that a shift skipped, and the text is the id of
their cell. For `GENERATOR_FAILED`, the text is a JSON list of the message and the traceback.
"""


class Ordered(NamedTuple):
    """An event from the task at this position. `event` is None once that task has ended."""

    position: int
    event: Event | None


@attrs.frozen
class Train:
    """The task that trains one checkpoint."""

    checkpoint: Checkpoint
    single_core: bool

    def __call__(self, emit: Emit) -> None:
        reported = 0.0

        def progress(fraction: float) -> None:
            nonlocal reported
            if (fraction := min(fraction, 1.0)) > reported:
                emit((TRAINING, fraction - reported, None))
                reported = fraction

        self.checkpoint.train(progress)
        progress(1.0)


@attrs.frozen
class Caller:
    """Makes the model calls of jobs, through the cache if `reuse` is set."""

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
        """How many traces the whole cell already has."""

    @property
    def size(self) -> int:
        """How many problems it covers, including any that are already done."""

    @property
    def asks_model(self) -> bool:
        """False if its replies are already recorded, as in an audit."""

    def split(self, size: int) -> Sequence["Assignment"]:
        """Split the work into consecutive parts of this size, which give the same traces."""

    @property
    def model(self) -> Backend | None:
        """The model that answers, if one does."""

    @property
    def checkpoints(self) -> tuple[Checkpoint, ...]:
        """The checkpoints that must be trained first."""

    @property
    def components(self) -> object:
        """The other components that may call a model, such as an intervention or a format."""

    def bind(self, scorer: Scorer) -> Scorer:
        """Return the scorer to use in this cell."""

    def traces(
        self, emit: Emit, trained_models: dict[Any, Backend]
    ) -> Iterator[answering.Calls[Trace | None]]:
        """Yield a coroutine for each trace. It returns None if a shift skips its problem.

        `trained_models` caches the models that the task's cells share.
        """

    def with_ideal_replies(self) -> Iterator[tuple[answering.Calls[Trace | None], str]]:
        """Like `traces`, for a dry run: each coroutine comes with a stand-in for the reply."""


@attrs.frozen
class Evaluate:
    """The task that gets and scores some cells' traces. Cells with the same model share batches."""

    assignments: tuple[Assignment, ...]
    scorers: Mapping[str, Scorer]
    calls: Caller
    single_core: bool
    position: int | None = None
    """Its position among tasks whose traces are written in order. If set, it sends `Ordered`."""

    def __call__(self, emit: Emit) -> None:
        if (position := self.position) is None:
            self.calls.drive(self._jobs(emit))
        else:
            self.calls.drive(self._jobs(lambda event: emit(Ordered(position, event))))
            emit(Ordered(position, None))

    def _jobs(self, emit: Emit) -> Iterator[Job]:
        trained_models: dict[Any, Backend] = {}
        for assignment in self.assignments:
            scorers = {label: assignment.bind(scorer) for label, scorer in self.scorers.items()}
            guard = FailureGuard(assignment.finished)
            try:
                for source in assignment.traces(emit, trained_models):
                    guard.started += 1
                    yield _job(source, scorers, assignment.seed, guard, emit)
            except PluginFailure as failure:
                emit((GENERATOR_FAILED, 0, json.dumps([str(failure), failure.traceback])))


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
