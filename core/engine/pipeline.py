"""Running an experiment: train what is missing, then get and score the traces that are missing."""

import json
import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import attrs

from reasonlab.core.api.bases import BaseExecutor, adapt
from reasonlab.core.api.errors import InputError
from reasonlab.core.api.faults import PluginFailure
from reasonlab.core.api.options import models_in
from reasonlab.core.api.protocols import Executor, Progress
from reasonlab.core.api.sections import counted
from reasonlab.core.engine.chunking import OrderedWriter, evaluation_tasks, is_served, single_core
from reasonlab.core.engine.dry_run import plan
from reasonlab.core.engine.experiment import Experiment
from reasonlab.core.engine.machine_settings import resolve_machine_settings
from reasonlab.core.engine.scheduler import Budget
from reasonlab.core.engine.sources import TraceSource
from reasonlab.core.engine.tasks import (
    ANSWERING,
    GENERATOR_FAILED,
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

_LINES_PER_INDEX_UPDATE = 256


class Pipeline:
    """Gets the traces of one source, scores them, and writes them to one run directory."""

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
        """Return what a run would do, for a dry run."""
        return plan(self._source, self.experiment.labelled_scorers)

    @contextmanager
    def claim(self, path: Path) -> Iterator[None]:
        """Lock `path` as this run's directory. A directory that holds another run is refused."""
        spec = {
            **self._source.spec(),
            **resolve_machine_settings(self.experiment, path),
            "format": FORMAT,
        }
        with claim(path, spec):
            self._write_cells(path)
            yield

    def run(
        self,
        path: Path,
        executor: Executor,
        progress: Progress,
        index: TraceIndex | None = None,
        retry: Mapping[str, Collection[str]] | None = None,
    ) -> None:
        """Add the missing traces. `index` is kept current, so analyses need not parse them.

        Failed calls are made again. With `retry`, only the ids that it lists by cell are, and
        nothing is logged: that is one round of a run that grows.
        """
        run = Run(path, index=index)
        distributed = adapt(executor, BaseExecutor).distributed
        skipped = Counter[str]()
        generator_failures: list[PluginFailure] = []
        with closing(TraceWriter(path)) as writer, executor:
            if not (assignments := self._assign(run, retry)):
                if retry is None:
                    log.info("Every problem is already answered.")
                return
            activities = []
            if any(assignment.asks_model for assignment in assignments):
                activities.append(ANSWERING)
            if self.experiment.scorers:
                activities.append(SCORING)
            guarded_cells = () if self._calls.budget.allow_truncated else self.experiment.cells
            guard = TruncationGuard(guarded_cells, run)
            line_numbers = count(1)

            def write(line: str) -> None:
                writer.write(line)
                guard.add(line)
                # Index lines as they arrive, while the workers are still busy, and not at the end.
                if next(line_numbers) % _LINES_PER_INDEX_UPDATE == 0:
                    run.index.catch_up()

            ordered_writer = OrderedWriter(write)

            def handle(message: Event | Ordered) -> None:
                position, event = message if isinstance(message, Ordered) else (None, message)
                if event is None:
                    ordered_writer.end(position or 0)
                    return
                activity, amount, text = event
                if activity == SKIPPED:
                    skipped[text or ""] += int(amount)
                elif activity == GENERATOR_FAILED:
                    error, traceback = json.loads(text or "")
                    generator_failures.append(PluginFailure(error, traceback=traceback))
                elif text is not None and position is not None:
                    ordered_writer.add(position, text)
                elif text is not None:
                    write(text)
                if activity in (TRAINING, *activities):
                    progress.advance(activity, amount)

            def run_tasks(tasks: Sequence[Train | Evaluate]) -> None:
                remote, local = [], []
                for task in tasks:
                    if self._runs_on_executor(task, distributed):
                        remote.append(task)
                    else:
                        local.append(task)
                executor.run(remote, handle)
                for task in local:
                    task(handle)

            if waves := _training_waves(assignments):
                progress.start(TRAINING, sum(map(len, waves)))
                for wave in waves:
                    run_tasks(
                        [Train(checkpoint, single_core(checkpoint.backend)) for checkpoint in wave]
                    )
                progress.finish(TRAINING)
                self._write_cells(path)
            for activity in activities:
                progress.start(activity, sum(assignment.count for assignment in assignments))
            try:
                scorers = self.experiment.labelled_scorers
                run_tasks(evaluation_tasks(assignments, scorers, self._calls, distributed))
            finally:
                if skipped:
                    self._write_cells(path, skipped)
            for activity in activities:
                progress.finish(activity)
            if generator_failures:
                raise generator_failures[0]
            guard.check_all()

    def write_cells(self, path: Path) -> None:
        """Store the source's current counts of planned and skipped problems."""
        skipped = {record.cell_id: record.skipped for record in self._source.records}
        self._write_cells(path, skipped)

    def _runs_on_executor(self, task: Train | Evaluate, distributed: bool) -> bool:
        """Return False for a task that must run in this process.

        That includes tasks whose calls count against a budget, or only wait for a server.
        """
        if isinstance(task, Evaluate):
            first = task.assignments[0]
            models = [first.model] if first.model else models_in([*task.scorers.values()])
            if self._calls.budget.is_set or any(map(is_served, models)):
                return False
        return task.single_core or distributed

    def _assign(self, run: Run, retry: Mapping[str, Collection[str]] | None) -> list[Assignment]:
        assignments = []
        saved = 0
        for index, record in enumerate(run.cells):
            scores = run.scores(record.cell_id)
            done = scores.done
            if retry is not None:
                done = frozenset(scores.rows).difference(retry.get(record.cell_id, ()))
            saved += len(done)
            if len(done) < record.planned - record.skipped:
                assignments.append(self._source.assign(index, done))
        if saved and assignments and retry is None:
            log.info("Resuming: %s traces are already saved.", f"{saved:,}")
        return [assignment for assignment in assignments if assignment.count]

    def _write_cells(self, path: Path, skipped: Mapping[str, int] = {}) -> None:
        """Store each cell with its training records, which are kept if the cache is cleared."""
        records = self._source.records
        stored = records
        # If the file is damaged, this run's own records replace it.
        with suppress(InputError):
            if len(on_disk := Run(path).cells) == len(records):
                stored = on_disk
        cells = []
        for index, (record, previous) in enumerate(zip(records, stored, strict=True)):
            trained: list[Mapping[str, Any]] = [
                checkpoint.record()
                for checkpoint in self._source.checkpoints(index)
                if checkpoint.exists
            ]
            if len(trained) < len(previous.training):
                trained = previous.training
            cell = attrs.evolve(
                record,
                training=trained,
                skipped=skipped.get(record.cell_id, previous.skipped),
            )
            cells.append(attrs.asdict(cell))
        write_cells(path, cells, self.experiment.labelled_scorers, self._source.glossary)


def _training_waves(assignments: Sequence[Assignment]) -> list[list[Checkpoint]]:
    """Return the checkpoints still to train, in groups that depend only on earlier groups."""
    waves: dict[int, dict[Path, Checkpoint]] = defaultdict(dict)
    cached = set()
    for assignment in assignments:
        for depth, checkpoint in enumerate(assignment.checkpoints):
            if checkpoint.exists:
                cached.add(checkpoint.folder)
            else:
                waves[depth][checkpoint.folder] = checkpoint
    if cached:
        log.info("Reusing %s from the cache.", counted(len(cached), "trained model"))
    return [list(waves[depth].values()) for depth in sorted(waves)]
