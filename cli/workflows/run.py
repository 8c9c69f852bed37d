"""Preparing and executing a run, from component names to finished files."""

import logging
from collections.abc import Mapping
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import attrs

from reasonlab.cli.workflows.consent import (
    Confirm,
    announce,
    explain_missing_plugins,
    flag_accesses,
)
from reasonlab.cli.workflows.label import FileLabel, attach
from reasonlab.cli.workflows.report import PathLike, Result, open_run, write_reports
from reasonlab.cli.workflows.variants import variant_shifts
from reasonlab.core.api.errors import InputError, RunStopped
from reasonlab.core.api.options import describe
from reasonlab.core.api.protocols import Executor, Progress
from reasonlab.core.engine.experiment import Experiment
from reasonlab.core.engine.pipeline import Pipeline
from reasonlab.core.engine.preflight import check_components, preflight
from reasonlab.core.engine.scheduler import Budget
from reasonlab.core.engine.sources import CellSource
from reasonlab.core.store.results import Run, TraceIndex
from reasonlab.registry.building import Builder
from reasonlab.registry.discovery import RECIPE, Registry
from reasonlab.registry.resolving import resolve
from reasonlab.registry.specs import SpecSource, read_spec, whole_number

log = logging.getLogger("reasonlab")

DEFAULT_EXECUTOR = "local"
PROFILE = "profile"
DEFAULT_RECIPE = "mirage"
_DEFAULTS = {"intervention": "cot"}


@attrs.frozen
class RunJob:
    """A run that has passed every check and has not yet touched the disk."""

    registry: Registry
    pipeline: Pipeline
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
        confirm: Confirm | None = None,
        profiles_variants: bool = False,
    ) -> "RunJob":
        """Check everything. With `profiles_variants`, a file that has variants gets a profile."""
        experiment = resolve_run(spec, flags, registry)
        accesses = announce(experiment.components)
        if confirm and _is_spec_file(spec, registry):
            from_flags = flag_accesses(flags, registry)
            if risky := [
                access for access in accesses if access.risky and access not in from_flags
            ]:
                confirm(risky)
        built_executor = build_executor(executor, registry)
        preflight(experiment)
        experiment = _with_variants(experiment, profiles_variants, registry)
        experiment = _with_input_warnings(experiment)
        source = CellSource(experiment)
        pipeline = Pipeline(experiment, source, reuse_calls=reuse_calls, budget=budget)
        return cls(registry, pipeline, built_executor)

    def execute(
        self, path: Path, progress: Progress, labels: list[FileLabel] | None = None
    ) -> Result:
        experiment = self.pipeline.experiment
        stopped, index = None, TraceIndex(path)
        with self.pipeline.claim(path):
            log.info("Run directory: %s", path)
            try:
                self.pipeline.run(path, self.executor, progress, index)
            except RunStopped as error:
                stopped = error
            run = (
                Run(path, lambda: experiment) if experiment.cells else open_run(path, self.registry)
            )
            run.index = index
            if labels and not stopped:
                attach(run, labels)
            return Result(run, write_reports(run, experiment.analyses, self.registry), stopped)


@runtime_checkable
class _LeavesRowsOut(Protocol):
    def input_warnings(self) -> list[str]:
        """Return what the generator left out of its file."""


def before_and_after(training_set: PathLike | None) -> list[dict[str, Any]] | None:
    """Return the train axis that tests a model before and after it is tuned on a file."""
    if training_set is None:
        return None
    rows = {"name": "file", "path": training_set, "train_path": training_set, "shuffle": True}
    return [{"label": "before", "stages": []}, {"label": "after", "mix": {"generator": rows}}]


def _with_input_warnings(experiment: Experiment) -> Experiment:
    """Record what the generators left out of their files, for the summary to repeat."""
    warnings = dict.fromkeys(
        warning
        for cell in experiment.cells
        if isinstance(cell.generator, _LeavesRowsOut)
        for warning in cell.generator.input_warnings()
    )
    spec = {**experiment.spec, "input_warnings": list(warnings)}
    return attrs.evolve(experiment, spec=spec) if warnings else experiment


def _with_variants(experiment: Experiment, unasked: bool, registry: Registry) -> Experiment:
    """Record the axis of each sort of variant, if the run has an analysis that pairs them."""
    names = [other.name for other in experiment.analyses]
    if not unasked and PROFILE not in names:
        return experiment
    generators = {id(cell.generator): cell.generator for cell in experiment.cells}
    if not (shifts := variant_shifts(generators.values(), registry)):
        return experiment
    spec, analyses = {**experiment.spec, "variant_shifts": shifts}, experiment.analyses
    if PROFILE not in names:
        profile = Builder(registry).build_one("analysis", PROFILE)
        spec["analysis"], analyses = [*spec["analysis"], describe(profile)], (profile, *analyses)
    return attrs.evolve(experiment, spec=spec, analyses=analyses)


def resolve_run(
    spec: SpecSource | None, flags: Mapping[str, Any], registry: Registry
) -> Experiment:
    if spec is None:
        spec = {} if flags.get("generator") else DEFAULT_RECIPE
    stored = read_spec(spec, registry)[0]
    with explain_missing_plugins(stored, registry):
        experiment = resolve(spec, flags, registry, _DEFAULTS)
    if changed := _changed_inputs(stored, experiment):
        log.warning("Changed since the run that this spec is from: %s", ", ".join(changed))
        return attrs.evolve(experiment, spec={**experiment.spec, "changed_inputs": changed})
    return experiment


def _changed_inputs(stored: Mapping[str, Any], experiment: Experiment) -> list[str]:
    """Return the data and plugin files whose contents differ from the stored spec's record."""
    if not isinstance(hashes := stored.get("inputs"), dict):
        return []
    plugins = {
        name: version
        for name, version in experiment.spec["versions"].items()
        if name.endswith(".py")
    }
    recorded = hashes | (versions if isinstance(versions := stored.get("versions"), dict) else {})
    return [
        name
        for name, current in (experiment.inputs | plugins).items()
        if recorded.get(name, current) != current
    ]


def _is_spec_file(spec: SpecSource | None, registry: Registry) -> bool:
    recipes = [entry.name for entry in registry.entries(RECIPE)]
    return not (spec is None or isinstance(spec, Mapping) or spec in recipes)


def build_executor(shorthand: str | None, registry: Registry) -> Executor:
    executor: Executor = Builder(registry).build_one("executor", shorthand or DEFAULT_EXECUTOR)
    check_components(executor)
    return executor


def budget(calls: int | None, tokens: int | None, allow_truncated: bool = False) -> Budget:
    for limit, what in ((calls, "calls"), (tokens, "tokens")):
        if limit is not None:
            whole_number(limit, f"The limit on {what}", 0)
    return Budget(calls, tokens, allow_truncated=allow_truncated)


def run_directory(out: PathLike | None) -> Path:
    """Return `out` as a path, or else create and return a dated folder under runs/."""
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
