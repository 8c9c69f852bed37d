"""Running an experiment: train what is missing, then get and score the traces that are missing."""

import json
import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import compress, count
from pathlib import Path
from typing import Any

import attrs

from reasonlab.core.api.bases import BaseExecutor, adapt
from reasonlab.core.api.errors import InputError
from reasonlab.core.api.faults import PluginFailure
from reasonlab.core.api.options import models_in
from reasonlab.core.api.protocols import Executor, Progress
from reasonlab.core.api.sections import counted
from reasonlab.core.engine.chunking import InOrder, evaluations, is_served, single_core
from reasonlab.core.engine.dry_run import plan
from reasonlab.core.engine.experiment import Experiment
from reasonlab.core.engine.machine_settings import settle
from reasonlab.core.engine.scheduler import Budget
from reasonlab.core.engine.sources import TraceSource
from reasonlab.core.engine.tasks import (
    ANSWERING,
    BROKEN,
    SCORING,
    SKIPPED,
    TRAINING,
    Assignment,
    Caller,
    Evaluate,
    Event,
    Ordered,
    Train,
)
from reasonlab.core.engine.training import Checkpoint
from reasonlab.core.engine.truncation import TruncationGuard
from reasonlab.core.store.cache import CallCache, cache_folder
from reasonlab.core.store.directory import FORMAT, TraceWriter, claim, write_cells
from reasonlab.core.store.results import Run, TraceIndex

log = logging.getLogger("reasonlab")

_INDEX_EVERY = 256


class Pipeline:
    """The traces of one source, on their way through the scorers into one run directory."""

    def __init__(
        self,
        experiment: Experiment,
        source: TraceSource,
        *,
        reuse_calls: bool = True,
        budget: Budget | None = None,
    ) -> None:
        self.experiment, self._source = experiment, source
        cache = CallCache(cache_folder())
        self._calls = Caller(experiment.packages, cache, reuse_calls, budget or Budget())

    def plan(self) -> dict[str, Any]:
        """What a run would do, for a dry run."""
        return plan(self._source, self.experiment.labelled_scorers)

    @contextmanager
    def claim(self, path: Path) -> Iterator[None]:
        """Hold `path` as this run's directory. A different run's is refused."""
        spec = {**self._source.spec(), **settle(self.experiment, path), "format": FORMAT}
        with claim(path, spec):
            self._write_cells(path)
            yield

    def run(
        self,
        path: Path,
        executor: Executor,
        progress: Progress,
        index: TraceIndex | None = None,
        quiet: bool = False,
    ) -> None:
        """Add the missing traces. `index` follows them, so the analyses need not parse them."""
        run = Run(path, index=index)
        distributed = adapt(executor, BaseExecutor).distributed
        skipped = Counter[str]()
        broken: list[PluginFailure] = []
        with closing(TraceWriter(path)) as writer, executor:
            if not (assignments := self._assign(run, quiet)):
                if not quiet:
                    log.info("Every problem is already answered.")
                return
            activities = [ANSWERING] * any(item.asks_model for item in assignments)
            activities += [SCORING] * bool(self.experiment.scorers)
            guarded = () if self._calls.budget.allow_truncated else self.experiment.cells
            guard = TruncationGuard(guarded, run)

            def write(line: str) -> None:
                writer.write(line)
                guard.add(line)
                # Indexing as lines come keeps that work beside the workers', and not after it.
                if next(written) % _INDEX_EVERY == 0:
                    run.index.catch_up()

            written, in_order = count(1), InOrder(write)

            def handle(message: Event | Ordered) -> None:
                place, event = message if isinstance(message, Ordered) else (None, message)
                if event is None:
                    in_order.end(place or 0)
                    return
                activity, amount, text = event
                if activity == SKIPPED:
                    skipped[text or ""] += int(amount)
                elif activity == BROKEN:
                    said, where = json.loads(text or "")
                    broken.append(PluginFailure(said, traceback=where))
                elif text is not None and place is not None:
                    in_order.add(place, text)
                elif text is not None:
                    write(text)
                if activity in (TRAINING, *activities):
                    progress.advance(activity, amount)

            def run_tasks(tasks: Sequence[Train | Evaluate]) -> None:
                sent = [self._can_send(task, distributed) for task in tasks]
                executor.run(list(compress(tasks, sent)), handle)
                for task, gone in zip(tasks, sent, strict=True):
                    if not gone:
                        task(handle)

            if waves := _training_waves(assignments):
                progress.start(TRAINING, sum(map(len, waves)))
                for wave in waves:
                    run_tasks([Train(point, single_core(point.backend)) for point in wave])
                progress.finish(TRAINING)
                self._write_cells(path)
            for activity in activities:
                progress.start(activity, sum(item.count for item in assignments))
            try:
                scorers = self.experiment.labelled_scorers
                run_tasks(evaluations(assignments, scorers, self._calls, distributed))
            finally:
                if skipped:
                    self._write_cells(path, skipped)
            for activity in activities:
                progress.finish(activity)
            if broken:
                raise broken[0]
            guard.check_all()

    def run_round(
        self, path: Path, executor: Executor, progress: Progress, index: TraceIndex
    ) -> None:
        """Add the traces that the source has planned since the last round, and log nothing."""
        self.write_cells(path)
        self.run(path, executor, progress, index, quiet=True)

    def write_cells(self, path: Path) -> None:
        """Store what the source now plans, and what it has skipped."""
        self._write_cells(path, {one.cell_id: one.skipped for one in self._source.records})

    def _can_send(self, task: Train | Evaluate, distributed: bool) -> bool:
        """Calls stay here if they are counted against a limit, or only wait for a server."""
        if isinstance(task, Evaluate):
            first = task.assignments[0]
            asked = [first.model] if first.model else models_in([*task.scorers.values()])
            if self._calls.budget.is_set or any(map(is_served, asked)):
                return False
        return task.single_core or distributed

    def _assign(self, run: Run, quiet: bool) -> list[Assignment]:
        assignments = []
        kept = 0
        for place, record in enumerate(run.cells):
            done = run.scores(record.cell_id).done
            kept += len(done)
            if len(done) < record.planned - record.skipped:
                assignments.append(self._source.assign(place, done))
        if kept and assignments and not quiet:
            log.info("Resuming: %s traces are already saved.", f"{kept:,}")
        return [item for item in assignments if item.count]

    def _write_cells(self, path: Path, skipped: Mapping[str, int] = {}) -> None:
        """Store each cell with the records of its training, which outlive the cache."""
        records = self._source.records
        stored = records
        # If the file is damaged, this run's own records replace it.
        with suppress(InputError):
            if len(found := Run(path).cells) == len(records):
                stored = found
        cells = []
        for place, (record, before) in enumerate(zip(records, stored, strict=True)):
            trained = [point.record() for point in self._source.checkpoints(place) if point.exists]
            cell = attrs.evolve(
                record,
                training=[*trained] if len(trained) >= len(before.training) else before.training,
                skipped=skipped.get(record.cell_id, before.skipped),
            )
            cells.append(attrs.asdict(cell))
        write_cells(path, cells, self.experiment.labelled_scorers, self._source.glossary)


def _training_waves(assignments: Sequence[Assignment]) -> list[list[Checkpoint]]:
    """The checkpoints still to train, in waves that depend only on earlier waves."""
    waves: dict[int, dict[Path, Checkpoint]] = defaultdict(dict)
    cached = set()
    for assignment in assignments:
        for depth, point in enumerate(assignment.checkpoints):
            if point.exists:
                cached.add(point.folder)
            else:
                waves[depth][point.folder] = point
    if cached:
        log.info("Reusing %s from the cache.", counted(len(cached), "trained model"))
    return [list(waves[depth].values()) for depth in sorted(waves)]
