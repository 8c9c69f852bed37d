"""Scoring the traces of one run directory into another, without asking their model again."""

import json
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import attrs

from reasonlab.core import answering
from reasonlab.core.cache import CallCache, cache_folder
from reasonlab.core.experiment import Experiment
from reasonlab.core.files import content_hash
from reasonlab.core.options import describe
from reasonlab.core.protocols import Executor, Progress, Scorer
from reasonlab.core.randomness import digest
from reasonlab.core.records import Trace
from reasonlab.core.rehearsal import MOST_PLAYED, Tally, plan_of
from reasonlab.core.results import CellRecord, Run
from reasonlab.core.scheduler import Budget, Job
from reasonlab.core.store import TRACES_FILE, TraceWriter, claim, write_cells
from reasonlab.core.tasks import SCORING, Caller


class Rescoring:
    """Stands in for a `Pipeline`. Its experiment has scorers and analyses, and no cells.

    The new directory holds the new verdicts alone; the source keeps its own.
    """

    def __init__(
        self,
        source: Run,
        experiment: Experiment,
        *,
        reuse_calls: bool = True,
        budget: Budget | None = None,
    ) -> None:
        self.experiment = experiment
        self._source = source
        self._calls = Caller(
            experiment.packages, CallCache(cache_folder()), reuse_calls, budget or Budget()
        )

    def plan(self) -> dict[str, Any]:
        tally, cells = Tally(), []
        for cell in self._source.cells:
            count, scorers = len(self._source.scores(cell.cell_id).rows), self._scorers(cell)
            for trace in islice(self._source.traces(cell.cell_id), MOST_PLAYED):
                tally.score(trace, scorers, count / min(count, MOST_PLAYED))
            cells.append((cell, count))
        return plan_of(cells, tally.models)

    @contextmanager
    def claim(self, path: Path) -> Iterator[None]:
        source, traces = self._source, self._source.path.absolute() / TRACES_FILE
        scorers = self.experiment.labelled_scorers
        asked = [describe(scorer, ("nothing",)) for scorer in scorers.values()]
        spec = {
            **source.spec,
            **self.experiment.spec,
            "inputs": {str(traces): content_hash(traces), **self.experiment.inputs},
            "fingerprint": digest([source.spec["fingerprint"], "rescored", asked]),
        }
        with claim(path, spec):
            cells = [attrs.asdict(cell, recurse=False) for cell in source.cells]
            write_cells(path, cells, scorers)
            yield

    def run(self, path: Path, executor: Executor, progress: Progress) -> None:
        def job(trace: Trace, scorers: Mapping[str, Scorer], seed: int) -> Job:
            if trace.status != "error":
                trace = yield from answering.score(attrs.evolve(trace, verdicts={}), scorers, seed)
            writer.write(json.dumps(trace.to_json()))
            progress.advance(SCORING, 1)

        def jobs() -> Iterator[Job]:
            for cell in self._source.cells:
                scorers = self._scorers(cell)
                for trace in self._source.traces(cell.cell_id):
                    if trace.id not in done[cell.cell_id]:
                        yield job(trace, scorers, cell.seed)

        with closing(TraceWriter(path)) as writer:
            saved = Run(path)
            done = {cell.cell_id: saved.scores(cell.cell_id).done for cell in saved.cells}
            progress.start(
                SCORING, sum(len(self._source.scores(c).rows) - len(d) for c, d in done.items())
            )
            self._calls.drive(jobs())
            progress.finish(SCORING)

    def _scorers(self, cell: CellRecord) -> dict[str, Scorer]:
        # The cell is rebuilt only for a scorer that needs it, so most need no plugin of the run.
        return {
            label: answering.bound(one, self._source.components(cell.cell_id))
            if hasattr(one, "for_cell")
            else one
            for label, one in self.experiment.labelled_scorers.items()
        }
