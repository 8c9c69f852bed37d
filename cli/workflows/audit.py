"""Auditing: a run whose replies already exist, in a file or in another run."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from reasonlab.cli.workflows.consent import announce
from reasonlab.cli.workflows.report import PathLike, open_run
from reasonlab.cli.workflows.run import PROFILE, RunJob, build_executor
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
    if not any(str(analysis).partition(":")[0] == "worst" for analysis in flags["analysis"]):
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
            "map": parse_column_map(columns),
            "replies": "require",
            "label": path.name,
        },
        "model": {"name": "none", "label": "as recorded"},
        "intervention": "recorded",
    }
    return RunJob.prepare(
        spec, flags, registry, executor, reuse_calls, budget, profiles_variants=True
    )


def parse_column_map(mapping: Mapping[str, str] | Sequence[str] | None) -> dict[str, str]:
    if isinstance(mapping, Mapping):
        return dict(mapping)
    columns: dict[str, str] = {}
    for pair in as_list(mapping or ()):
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
    builder, cwd = Builder(registry), Path.cwd()
    profiled = any(str(analysis).partition(":")[0] == PROFILE for analysis in flags["analysis"])
    if "variant_shifts" in source.spec and not profiled:
        flags = {**flags, "analysis": [*flags["analysis"], PROFILE]}
    components = {
        kind: [
            component
            for spec_item in as_list(flags[kind] or ())
            for component in builder.build(kind, spec_item, cwd)
        ]
        for kind in ("judge", "verifier", "analysis")
    }
    scorers = (*components["judge"], *components["verifier"])
    format_spec = flags["answer_format"]
    answer_format = builder.build_one("format", format_spec) if format_spec else None
    announce([*components.values(), answer_format])
    check_components([*components.values(), answer_format])
    packages = builder.packages([*components.values(), answer_format])
    spec: dict[str, Any] = {kind: list(map(describe, built)) for kind, built in components.items()}
    spec["versions"] = source.spec["versions"] | dict(packages.values())
    experiment = Experiment(
        cells=(),
        scorers=scorers,
        analyses=tuple(build_analyses(components["analysis"], builder)),
        spec=spec,
        packages=packages,
    )
    traces = RunSource(source, experiment, answer_format)
    pipeline = Pipeline(experiment, traces, reuse_calls=reuse_calls, budget=budget)
    return RunJob(registry, pipeline, build_executor(executor, registry))
