"""Whole jobs, from names to finished files. The command line and the Python API both call these."""

import logging
import os
from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import attrs

from reasonlab.core.errors import InputError, RunStopped
from reasonlab.core.experiment import Experiment
from reasonlab.core.pipeline import Pipeline
from reasonlab.core.preflight import check_components, preflight, sample_problems
from reasonlab.core.problems import count_problems, draw
from reasonlab.core.protocols import Executor, Progress, Split
from reasonlab.core.records import Problem
from reasonlab.core.rescoring import Rescoring
from reasonlab.core.results import Run
from reasonlab.core.scheduler import Budget
from reasonlab.core.sections import Section
from reasonlab.core.store import hold
from reasonlab.core.summary import summarise
from reasonlab.registry.building import Builder
from reasonlab.registry.discovery import Registry
from reasonlab.registry.resolving import build_analyses, resolve
from reasonlab.registry.specs import SpecSource, as_list, whole_number

log = logging.getLogger("reasonlab")

DEFAULT_EXECUTOR = "local"
PathLike = str | os.PathLike[str]


@attrs.frozen
class Result:
    """An analysed run. `stopped` is what ended it early, if anything did."""

    run: Run
    sections: Mapping[str, Section]
    stopped: RunStopped | None = None

    def finished(self) -> Run:
        if self.stopped:
            raise self.stopped
        return self.run


@attrs.frozen
class RunJob:
    """A run that has passed every check and has not yet touched the disk."""

    registry: Registry
    pipeline: Pipeline | Rescoring
    executor: Executor

    @classmethod
    def prepare(
        cls,
        spec: SpecSource | None,
        flags: Mapping[str, Any],
        registry: Registry,
        executor: str | None = None,
        reuse_calls: bool = True,
        budget: Budget | None = None,
    ) -> "RunJob":
        experiment = resolve(spec, flags, registry)
        executors = Builder(registry).build("executor", executor or DEFAULT_EXECUTOR, Path.cwd())
        if len(executors) > 1:
            raise InputError("A run has one executor, so its options cannot be swept.")
        check_components(executors[0])
        preflight(experiment)
        return cls(
            registry, Pipeline(experiment, reuse_calls=reuse_calls, budget=budget), executors[0]
        )

    def execute(self, path: Path, progress: Progress) -> Result:
        experiment = self.pipeline.experiment
        stopped = None
        with self.pipeline.claim(path):
            log.info("Run directory: %s", path)
            try:
                self.pipeline.run(path, self.executor, progress)
            except RunStopped as error:
                stopped = error
            run = (
                Run(path, lambda: experiment) if experiment.cells else open_run(path, self.registry)
            )
            return Result(run, _analyse(run, experiment.analyses, self.registry), stopped)


def budget(calls: int | None, tokens: int | None) -> Budget:
    for limit, what in ((calls, "calls"), (tokens, "tokens")):
        if limit is not None:
            whole_number(limit, f"The limit on {what}", 0)
    return Budget(calls, tokens)


def compare(first: PathLike, second: PathLike, registry: Registry) -> Section:
    (analysis,) = Builder(registry).build(
        "analysis", {"name": "compare", "against": first}, Path.cwd()
    )
    section: Section = analysis.analyse(open_run(second, registry))
    return section


def run_directory(out: PathLike | None) -> Path:
    """`out`, or else a new dated folder under runs/."""
    if out is not None:
        return Path(out).expanduser()
    stamp = datetime.now().strftime("%Y-%m-%d_%H%M%S")
    for number in count(1):
        path = Path("runs", stamp if number == 1 else f"{stamp}-{number}")
        try:
            path.mkdir(parents=True)
            break
        except FileExistsError:
            continue
        except OSError as error:
            raise InputError(
                f"Cannot make {path}: {error.strerror}. Choose a folder with --out."
            ) from error
    return path


def open_run(path: PathLike, registry: Registry) -> Run:
    def rebuild() -> Experiment:
        return resolve(run.spec, {}, registry)

    run = Run(Path(path).expanduser(), rebuild)
    return run


def report(path: PathLike, registry: Registry, analysis: Any = None) -> Result:
    """Analyse a run directory again, from its records alone, and rewrite its reports."""
    run = open_run(path, registry)
    analyses = build_analyses([*run.spec["analysis"], *as_list(analysis or ())], Builder(registry))
    with hold(run.path):
        return Result(run, _analyse(run, analyses, registry))


def _analyse(run: Run, analyses: Any, registry: Registry) -> dict[str, Section]:
    sections = summarise(run, analyses)
    registry.manager.hook.reasonlab_report(run=run, sections=sections)
    return sections


def generate(
    generator: Any, shift: Any, n: int | None, seed: int, split: Split, registry: Registry
) -> Iterator[Problem]:
    """The problems of every generator under every stack of shifts. All are checked first."""
    builder = Builder(registry)
    whole_number(seed, "A seed", 0)
    if n is not None:
        whole_number(n, "n, the number of problems,", 1)
    here = Path.cwd()
    generators = [g for one in as_list(generator) for g in builder.build("generator", one, here)]
    stacks = [s for one in as_list(shift or [None]) for s in builder.build_stacks(one, here)]
    pairs = [(one, stack) for one in generators for stack in stacks]
    for pair in pairs:
        sample_problems(*pair, n, split)
    return (problem for pair in pairs for problem in _counted(*pair, n, seed, split))


def _counted(
    generator: Any, stack: Any, n: int | None, seed: int, split: Split
) -> Iterator[Problem]:
    planned, given = count_problems(generator, stack, n, split), 0
    for problem in draw(generator, stack, seed=seed, split=split, n=planned):
        given += 1
        yield problem
    if stack and given < planned:
        log.info(
            "Skipped %d of %d problems, which could not be edited safely.", planned - given, planned
        )
