"""Running an experiment: train what is missing, then answer what is missing."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import compress
from pathlib import Path
from typing import Any

import attrs

from reasonlab.core.cache import CallCache, cache_folder
from reasonlab.core.experiment import Experiment
from reasonlab.core.options import describe, models_in
from reasonlab.core.protocols import Edit, Executor, Progress
from reasonlab.core.randomness import digest
from reasonlab.core.rehearsal import plan_of, rehearse
from reasonlab.core.results import Run
from reasonlab.core.scheduler import Budget
from reasonlab.core.store import CELLS_FILE, FORMAT, TraceWriter, claim, write_cells
from reasonlab.core.summary import cell_records
from reasonlab.core.tasks import (
    ANSWERING,
    SCORING,
    TRAINING,
    Assignment,
    Caller,
    Evaluate,
    Event,
    Train,
)
from reasonlab.core.training import Checkpoint, plan_checkpoints

log = logging.getLogger("reasonlab")

# Single-core cells go to workers in parcels of about this many problems.
_PARCEL = 4000
_HEAVY_PARCEL = 500


class Pipeline:
    """One experiment on its way into one run directory. It has passed `preflight`."""

    def __init__(
        self, experiment: Experiment, *, reuse_calls: bool = True, budget: Budget | None = None
    ) -> None:
        self.experiment = experiment
        self.records = cell_records(experiment.cells)
        self._cache = cache_folder()
        self._calls = Caller(
            experiment.packages, CallCache(self._cache), reuse_calls, budget or Budget()
        )
        self._chains = {
            cell.id: plan_checkpoints(cell, experiment, self._cache) for cell in experiment.cells
        }

    @property
    def checkpoints(self) -> dict[Path, Checkpoint]:
        return {point.folder: point for chain in self._chains.values() for point in chain}

    def plan(self) -> dict[str, Any]:
        """What a run would do, for a dry run."""
        counts = [record.planned for record in self.records]
        cells = list(zip(self.records, counts, strict=True))
        trained = [point.exists for point in self.checkpoints.values()]
        return plan_of(cells, rehearse(self.experiment, counts), trained)

    @contextmanager
    def claim(self, path: Path) -> Iterator[None]:
        """Hold `path` as this run's directory. A different run's is refused."""
        experiment = self.experiment
        others = (*experiment.scorers, *experiment.analyses)
        asked = [describe(c, ("nothing",)) for c in others if not getattr(c, "automatic", False)]
        spec = {
            "format": FORMAT,
            **experiment.spec,
            "inputs": experiment.inputs,
            "fingerprint": digest([[cell.id for cell in experiment.cells], asked]),
        }
        with claim(path, spec):
            if not (path / CELLS_FILE).exists():
                self._write_cells(path)
            yield

    def run(self, path: Path, executor: Executor, progress: Progress) -> None:
        with closing(TraceWriter(path)) as writer, executor:

            def handle(event: Event) -> None:
                activity, amount, line = event
                if line is not None:
                    writer.write(line)
                progress.advance(activity, amount)

            def run_tasks(tasks: Sequence[Train | Evaluate]) -> None:
                sent = [self._can_send(task, executor) for task in tasks]
                executor.run(list(compress(tasks, sent)), handle)
                for task, gone in zip(tasks, sent, strict=True):
                    if not gone:
                        task(handle)

            if not (assignments := self._assign(Run(path))):
                log.info("Every problem is already answered.")
                return
            if waves := self._training_waves(assignments):
                progress.start(TRAINING, sum(map(len, waves)))
                for wave in waves:
                    run_tasks([Train(point, _single_core(point.backend)) for point in wave])
                progress.finish(TRAINING)
            self._write_cells(path)
            activities = [ANSWERING, SCORING] if self.experiment.scorers else [ANSWERING]
            for activity in activities:
                progress.start(activity, sum(item.n - len(item.done) for item in assignments))
            run_tasks(self._evaluations(assignments, _is_cluster(executor)))
            for activity in activities:
                progress.finish(activity)
            if any(isinstance(shift, Edit) for item in assignments for shift in item.cell.shifts):
                self._write_cells(path, finished=True)

    def _can_send(self, task: Train | Evaluate, executor: Executor) -> bool:
        """Calls stay here if they are counted against a limit, or only wait for a server."""
        if isinstance(task, Evaluate) and (
            self._calls.budget.is_set or _is_served(task.assignments[0].cell.model)
        ):
            return False
        return task.single_core or _is_cluster(executor)

    def _assign(self, run: Run) -> list[Assignment]:
        assignments = []
        kept = 0
        for cell, record in zip(self.experiment.cells, run.cells, strict=True):
            done = run.scores(cell.id).done
            kept += len(done)
            if len(done) < record.planned - record.skipped:
                assignments.append(Assignment(cell, record.planned, done, self._chains[cell.id]))
        if kept and assignments:
            log.info("Resuming: %s traces are already saved.", f"{kept:,}")
        return assignments

    def _training_waves(self, assignments: Sequence[Assignment]) -> list[list[Checkpoint]]:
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
            log.info("Reusing %d trained model(s) from the cache.", len(cached))
        return [list(waves[depth].values()) for depth in sorted(waves)]

    def _evaluations(self, assignments: Sequence[Assignment], spread: bool) -> list[Evaluate]:
        scorers = self.experiment.labelled_scorers
        by_model: Mapping[object, list[Assignment]] = defaultdict(list)
        for item in assignments:
            by_model[id(item.cell.model), *(p.folder for p in item.checkpoints)].append(item)
        tasks = []
        for group in by_model.values():
            models = models_in([*scorers.values(), *(item.cell.intervention for item in group)])
            single_core = all(map(_single_core, [group[0].cell.model, *models]))
            size = max(1, _PARCEL // group[0].n) if single_core else len(group)
            if spread and not single_core and not _is_served(group[0].cell.model):
                size = max(1, _HEAVY_PARCEL // group[0].n)
            for start in range(0, len(group), size):
                parcel = tuple(group[start : start + size])
                tasks.append(Evaluate(parcel, scorers, self._calls, single_core))
        return tasks

    def _write_cells(self, path: Path, finished: bool = False) -> None:
        """Store each cell with the records of its training, which outlive the cache.

        Once the run has `finished`, any problem that it lacks is one that a shift skipped.
        """
        run = Run(path)
        trained = {folder: p.record() for folder, p in self.checkpoints.items() if p.exists}
        cells = []
        for record in run.cells if (path / CELLS_FILE).exists() else self.records:
            cell = attrs.asdict(record, recurse=False)
            chain = [trained[p.folder] for p in self._chains[record.cell_id] if p.folder in trained]
            if len(chain) >= len(record.training):
                cell["training"] = chain
            if finished:
                cell["skipped"] = record.planned - len(run.scores(record.cell_id).rows)
            cells.append(cell)
        write_cells(path, cells, self.experiment.labelled_scorers)


def _single_core(backend: object) -> bool:
    return bool(getattr(backend, "single_core", False))


def _is_served(backend: object) -> bool:
    return bool(getattr(backend, "served", False))


def _is_cluster(executor: Executor) -> bool:
    return bool(getattr(executor, "distributed", False))
