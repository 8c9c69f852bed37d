"""Describing cells, running analyses and writing summary.json."""

import json
import logging
from collections.abc import Mapping, Sequence
from typing import Any

from reasonlab.core.api.bases import BaseAnalysis, BaseIntervention, BaseShift, adapt
from reasonlab.core.api.cells import Cell, Source, Stage, varying_axes
from reasonlab.core.api.errors import ReasonlabError
from reasonlab.core.api.faults import BadResult
from reasonlab.core.api.sections import Section
from reasonlab.core.api.serialization import as_json
from reasonlab.core.api.validation import expect
from reasonlab.core.engine.experiment import label_by_name
from reasonlab.core.engine.sampling import count_problems
from reasonlab.core.store.analysis import Analysis
from reasonlab.core.store.directory import FORMAT, SUMMARY_FILE, TAGS_FILE
from reasonlab.core.store.files import write_json, write_text
from reasonlab.core.store.migrations import cluster_tags
from reasonlab.core.store.results import CellRecord, Run, Traits

log = logging.getLogger("reasonlab")


def cell_records(cells: Sequence[Cell]) -> list[CellRecord]:
    axes = varying_axes([cell.labels for cell in cells])
    if axes in ([], ["seed"]):
        axes = ["generator", "model", *axes]
    return [
        CellRecord(
            cell_id=cell.id,
            label=" · ".join(cell.labels[axis] for axis in axes),
            seed=cell.seed,
            cell=cell.describe(),
            labels=cell.labels,
            planned=count_problems(cell.generator, cell.shifts, cell.n),
            reasoning=adapt(cell.intervention, BaseIntervention).reasoning,
            origins=[adapt(shift, BaseShift).origin(cell.generator) for shift in cell.shifts],
            train_level=list(cell.train_level) if cell.train_level else None,
            training=[],
            train_family=cell.train_family,
            trains_on_generator=cell.train == (Stage((Source(cell.generator),)),),
            traits=Traits.of(cell),
        )
        for cell in cells
    ]


def analyse(run: Run, analyses: Sequence[Analysis]) -> tuple[dict[str, Section], dict[str, str]]:
    """Return the analyses' sections and errors, by label. Each analysis sees earlier tags."""
    run.tags = {}
    sections: dict[str, Section] = {}
    errors: dict[str, str] = {}
    for label, analysis in label_by_name(analyses).items():
        try:
            section = analysis.analyse(run)
            _check_section(section)
        except (Exception, SystemExit) as error:
            errors[label] = (
                str(error) if isinstance(error, ReasonlabError | BadResult) else repr(error)
            )
            log.warning("Analysis %r failed: %s", label, errors[label])
            log.debug("Where %r failed:", label, exc_info=True)
            continue
        if section is not None:
            sections[label] = section
            for tag, traces in section.tags.items():
                cells = run.tags.setdefault(tag, {})
                for cell_id, id in traces:
                    cells.setdefault(cell_id, []).append(id)
        elif not adapt(analysis, BaseAnalysis).automatic:
            log.warning("Analysis %r found nothing in this run to work on.", label)
    return sections, errors


def _check_section(section: object) -> None:
    """Raise if the section cannot be stored or shown, while its analysis can still be named."""
    if section is not None:
        checked = expect(section, Section)
        json.dumps(as_json([checked.data, checked.cell_metrics]))
        for table in checked.tables:
            table.to_csv()


def summarise(run: Run, analyses: Sequence[Analysis]) -> dict[str, Section]:
    """Run the analyses, and write summary.json and tags.json."""
    # Read these first, so that a damaged file gives one error and does not fail every analysis.
    warnings, _ = run.warnings, run.labels
    sections, errors = analyse(run, analyses)
    summary = {
        "format": FORMAT,
        "cells": [_summarise_cell(run, cell, sections) for cell in run.cells],
        "analyses": {label: section.data for label, section in sections.items()},
        "warnings": warnings + [text for section in sections.values() for text in section.warnings],
        "missing_traces": run.missing,
        "failed_calls": sum(run.failures.values()),
        "failed_analyses": errors,
    }
    summary = as_json(summary)
    # An analysis that was written for format 1 lists its clusters in its data.
    run.tags.update(cluster_tags(summary) | run.tags)
    write_text(run.path / TAGS_FILE, json.dumps({"format": FORMAT, "tags": run.tags}) + "\n")
    write_json(run.path / SUMMARY_FILE, summary)
    return sections


def _summarise_cell(run: Run, cell: CellRecord, sections: Mapping[str, Section]) -> dict[str, Any]:
    scores = run.scores(cell.cell_id)
    metrics = dict(scores.metrics)
    for section in sections.values():
        metrics |= section.cell_metrics.get(cell.cell_id, {})
    return {
        "cell_id": cell.cell_id,
        "label": cell.label,
        "seed": cell.seed,
        "cell": cell.cell,
        "metrics": metrics,
        "counts": {"planned": cell.planned, "skipped": cell.skipped, **scores.counts},
    }
