"""An audit is a run whose replies are already there: in a file, or in another run."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from reasonlab.cli.workflows.consent import announce
from reasonlab.cli.workflows.report import PathLike, open_run
from reasonlab.cli.workflows.run import RunJob, build_executor
from reasonlab.core.api.errors import InputError
from reasonlab.core.api.options import describe
from reasonlab.core.engine.experiment import Experiment
from reasonlab.core.engine.pipeline import Pipeline
from reasonlab.core.engine.preflight import check_components
from reasonlab.core.engine.scheduler import Budget
from reasonlab.core.engine.sources import RunSource
from reasonlab.core.store.results import Run
from reasonlab.registry.building import Builder
from reasonlab.registry.discovery import Registry
from reasonlab.registry.resolving import build_analyses
from reasonlab.registry.specs import as_list

DEFAULT_VERIFIER = "graph"


def prepare(
    source: PathLike,
    columns: Mapping[str, str] | Sequence[str] | None,
    flags: Mapping[str, Any],
    registry: Registry,
    reuse_calls: bool,
    budget: Budget | None = None,
    executor: str | None = None,
) -> RunJob:
    path = Path(source).expanduser()
    flags = {**flags, "analysis": as_list(flags["analysis"] or ())}
    if not (flags["judge"] or flags["verifier"]):
        flags["verifier"] = DEFAULT_VERIFIER
    if not any(str(given).partition(":")[0] == "worst" for given in flags["analysis"]):
        flags["analysis"].append("worst")
    if path.is_dir():
        if columns or flags["n"] is not None:
            raise InputError("--map and -n apply to a file. A run directory is rescored whole.")
        return _rescore(open_run(path, registry), flags, registry, reuse_calls, budget, executor)
    spec = {
        "description": f"An audit of {path.name}.",
        "generator": {
            "name": "file",
            "path": path,
            "map": _columns(columns),
            "replies": "require",
            "label": path.name,
        },
        "model": {"name": "none", "label": "as recorded"},
        "intervention": "recorded",
    }
    return RunJob.prepare(spec, flags, registry, executor, reuse_calls, budget)


def _columns(given: Mapping[str, str] | Sequence[str] | None) -> dict[str, str]:
    if isinstance(given, Mapping):
        return dict(given)
    columns: dict[str, str] = {}
    for pair in as_list(given or ()):
        field, _, column = (part.strip() for part in pair.partition("="))
        if not column or field in columns:
            raise InputError(
                f"Cannot use --map {pair!r}. Give each field once, as in --map response=output."
            )
        columns[field] = column
    return columns


def _rescore(
    source: Run,
    flags: Mapping[str, Any],
    registry: Registry,
    reuse_calls: bool,
    budget: Budget | None,
    executor: str | None,
) -> RunJob:
    if not any(source.scores(cell.cell_id).rows for cell in source.cells):
        raise InputError(f"{source.path} holds no traces yet. Finish that run first.")
    builder, here = Builder(registry), Path.cwd()
    chosen = {
        kind: [
            one for given in as_list(flags[kind] or ()) for one in builder.build(kind, given, here)
        ]
        for kind in ("judge", "verifier", "analysis")
    }
    scorers = (*chosen["judge"], *chosen["verifier"])
    form = flags["answer_format"] and builder.build_one("format", flags["answer_format"])
    announce([*chosen.values(), form])
    check_components([*chosen.values(), form])
    packages = builder.packages([*chosen.values(), form])
    spec: dict[str, Any] = {kind: list(map(describe, some)) for kind, some in chosen.items()}
    spec["versions"] = source.spec["versions"] | dict(packages.values())
    experiment = Experiment(
        cells=(),
        scorers=scorers,
        analyses=tuple(build_analyses(chosen["analysis"], builder)),
        spec=spec,
        packages=packages,
    )
    traces = RunSource(source, experiment, form)
    pipeline = Pipeline(experiment, traces, reuse_calls=reuse_calls, budget=budget)
    return RunJob(registry, pipeline, build_executor(executor, registry))
