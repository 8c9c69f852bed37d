"""Opening a run directory, and analysing it."""

import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs

from reasonlab.cli.workflows.consent import announce, naming_plugins
from reasonlab.cli.workflows.label import GivenLabel, attach
from reasonlab.core.api.errors import RunStopped
from reasonlab.core.api.sections import Section
from reasonlab.core.engine.experiment import Experiment
from reasonlab.core.engine.summary import summarise
from reasonlab.core.store.directory import TRACES_FILE, hold
from reasonlab.core.store.results import Run
from reasonlab.registry.building import Builder
from reasonlab.registry.discovery import Registry
from reasonlab.registry.resolving import build_analyses, resolve
from reasonlab.registry.specs import as_list

log = logging.getLogger("reasonlab")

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


def open_run(path: PathLike, registry: Registry) -> Run:
    def rebuild() -> Experiment:
        with naming_plugins(run.spec, registry):
            return resolve(run.spec, {}, registry)

    run = Run(Path(path).expanduser(), rebuild)
    return run


def open_and_warn(path: PathLike, registry: Registry) -> Run:
    """`open_run`, for a command that shows no summary with the run's warnings in it."""
    run = open_run(path, registry)
    for warning in run.warnings:
        log.warning("%s", warning)
    return run


def load(path: PathLike, registry: Registry) -> Run:
    """`open_and_warn`, except that a run with enough lines is not parsed until it is read."""
    run, lines = open_run(path, registry), 0
    if (run.path / TRACES_FILE).is_file():
        with (run.path / TRACES_FILE).open("rb") as file:
            lines = sum(line.endswith(b"\n") for line in file)
    whole = lines >= sum(cell.planned - cell.skipped for cell in run.cells)
    return run if whole else open_and_warn(path, registry)


def report(
    path: PathLike, registry: Registry, analysis: Any = None, labels: list[GivenLabel] | None = None
) -> Result:
    """Analyse a run directory again, from its records alone, and rewrite its reports."""
    run = open_run(path, registry)
    asked = [*run.spec["analysis"], *as_list(analysis or ())]
    with naming_plugins(run.spec, registry):
        analyses = build_analyses(asked, Builder(registry))
    announce(analyses)
    with hold(run.path):
        if labels:
            attach(run, labels)
        return Result(run, write_reports(run, analyses, registry))


def write_reports(run: Run, analyses: Any, registry: Registry) -> dict[str, Section]:
    sections = summarise(run, analyses)
    registry.manager.hook.reasonlab_report(run=run, sections=sections)
    return sections


def compare(first: PathLike, second: Run, registry: Registry) -> Section:
    (analysis,) = Builder(registry).build(
        "analysis", {"name": "compare", "against": first}, Path.cwd()
    )
    section: Section = analysis.analyse(second)
    return section
