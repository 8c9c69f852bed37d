"""Opening a run directory, and analysing it."""

import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs

from reasonlab.cli.workflows.consent import announce, explain_missing_plugins
from reasonlab.cli.workflows.label import FileLabel, attach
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
    """An analysed run. `stopped` is what ended it early, if anything did.

    `expected_failures` counts the failed calls by which a probe found how deep a server can go.
    """

    run: Run
    sections: Mapping[str, Section]
    stopped: RunStopped | None = None
    expected_failures: int = 0

    @property
    def has_failures(self) -> bool:
        return self.run.failures.total() > self.expected_failures

    def finished(self) -> Run:
        if self.stopped:
            raise self.stopped
        return self.run


def open_run(path: PathLike, registry: Registry) -> Run:
    def rebuild() -> Experiment:
        with explain_missing_plugins(run.spec, registry):
            # Reading a stored run calls no model, so it needs none of the model's libraries.
            return resolve(run.spec, {}, registry, check_libraries=False)

    run = Run(Path(path).expanduser(), rebuild)
    return run


def open_and_warn(path: PathLike, registry: Registry) -> Run:
    """Open a run and log its warnings, for commands that print no summary containing them."""
    run = open_run(path, registry)
    for warning in run.warnings:
        log.warning("%s", warning)
    return run


def load(path: PathLike, registry: Registry) -> Run:
    """Open a run lazily. It is parsed now, to log warnings, only if it has too few traces."""
    run, lines = open_run(path, registry), 0
    if (run.path / TRACES_FILE).is_file():
        with (run.path / TRACES_FILE).open("rb") as file:
            lines = sum(line.endswith(b"\n") for line in file)
    complete = lines >= sum(cell.planned - cell.skipped for cell in run.cells)
    return run if complete else open_and_warn(path, registry)


def report(
    path: PathLike, registry: Registry, analysis: Any = None, labels: list[FileLabel] | None = None
) -> Result:
    """Analyse a run directory again, from its records alone, and rewrite its reports."""
    run = open_run(path, registry)
    requested = [*run.spec["analysis"], *as_list(analysis or ())]
    with explain_missing_plugins(run.spec, registry):
        analyses = build_analyses(requested, Builder(registry))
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


def write_comparison(second: Run, section: Section, path: Path, registry: Registry) -> bool:
    """Write a comparison's page, with the second run's traces. Return whether a plugin did."""
    for tag, traces in section.tags.items():
        cells = second.tags[tag] = {}
        for cell_id, trace_id in traces:
            cells.setdefault(cell_id, []).append(trace_id)
    hook = registry.manager.hook.reasonlab_page
    return bool(hook(run=second, sections={"compare": section}, path=path))
