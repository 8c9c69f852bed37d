"""Opening a run directory, and analysing it."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs

from reasonlab.cli.workflows.label import GivenLabel, attach
from reasonlab.core.errors import RunStopped
from reasonlab.core.experiment import Experiment
from reasonlab.core.results import Run
from reasonlab.core.sections import Section
from reasonlab.core.store import hold
from reasonlab.core.summary import summarise
from reasonlab.registry.building import Builder
from reasonlab.registry.discovery import Registry
from reasonlab.registry.resolving import build_analyses, resolve
from reasonlab.registry.specs import as_list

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
        return resolve(run.spec, {}, registry)

    run = Run(Path(path).expanduser(), rebuild)
    return run


def report(
    path: PathLike, registry: Registry, analysis: Any = None, labels: list[GivenLabel] | None = None
) -> Result:
    """Analyse a run directory again, from its records alone, and rewrite its reports."""
    run = open_run(path, registry)
    analyses = build_analyses([*run.spec["analysis"], *as_list(analysis or ())], Builder(registry))
    with hold(run.path):
        if labels:
            attach(run, labels)
        return Result(run, write_reports(run, analyses, registry))


def write_reports(run: Run, analyses: Any, registry: Registry) -> dict[str, Section]:
    sections = summarise(run, analyses)
    registry.manager.hook.reasonlab_report(run=run, sections=sections)
    return sections


def compare(first: PathLike, second: PathLike, registry: Registry) -> Section:
    (analysis,) = Builder(registry).build(
        "analysis", {"name": "compare", "against": first}, Path.cwd()
    )
    section: Section = analysis.analyse(open_run(second, registry))
    return section
