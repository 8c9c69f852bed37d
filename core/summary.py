"""Describing cells, running analyses and writing summary.json."""

import json
import logging
import math
from collections.abc import Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

import attrs

from reasonlab.core.bases import BaseAnalysis, BaseIntervention, BaseShift, adapt
from reasonlab.core.cells import AXES, Cell, Source, Stage
from reasonlab.core.drawing import count_problems
from reasonlab.core.errors import ReasonlabError
from reasonlab.core.experiment import Analysis, label_by_name
from reasonlab.core.files import write_json, write_text
from reasonlab.core.migrations import cluster_tags
from reasonlab.core.results import CellRecord, Run, Traits
from reasonlab.core.sections import Section
from reasonlab.core.store import FORMAT, SUMMARY_FILE, TAGS_FILE

log = logging.getLogger("reasonlab")


def varying_axes(labels: Sequence[Mapping[str, str]]) -> list[str]:
    """The fewest axes that tell these cells apart."""
    axes = [axis for axis in AXES if len({label[axis] for label in labels}) > 1]

    def distinct(chosen: Sequence[str]) -> int:
        return len({tuple(label[axis] for axis in chosen) for label in labels})

    own = all(label["train"] == label["generator"] for label in labels)
    for axis in ("train", "generator") if own else ("generator", "train"):
        rest = [other for other in axes if other != axis]
        if distinct(rest) == distinct(axes):
            axes = rest
    return axes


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
    """Each analysis's section, or else its error. Each sees the tags of those before it."""
    run.tags.clear()
    sections: dict[str, Section] = {}
    errors: dict[str, str] = {}
    for label, analysis in label_by_name(analyses).items():
        try:
            section = analysis.analyse(run)
        except Exception as error:
            errors[label] = str(error) if isinstance(error, ReasonlabError) else repr(error)
            log.warning("Analysis %r failed: %s", label, errors[label])
            log.debug("Its traceback:", exc_info=True)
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


def summarise(run: Run, analyses: Sequence[Analysis]) -> dict[str, Section]:
    """Run the analyses, and write summary.json and tags.json."""
    sections, errors = analyse(run, analyses)
    summary = {
        "format": FORMAT,
        "cells": [_summarise_cell(run, cell, sections) for cell in run.cells],
        "analyses": {label: section.data for label, section in sections.items()},
        "warnings": [warning for section in sections.values() for warning in section.warnings],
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


@runtime_checkable
class _Array(Protocol):
    """An array or a scalar of numpy or torch."""

    def tolist(self) -> Any: ...


def as_json(value: Any) -> Any:
    """`value` as strict JSON: records become objects, and NaN becomes null."""
    if value is None or type(value) in (str, int, bool):
        return value
    if type(value) is float:
        return value if math.isfinite(value) else None
    if attrs.has(type(value)):
        return as_json(attrs.asdict(value, recurse=False))
    if isinstance(value, Mapping):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [as_json(item) for item in value]
    if isinstance(value, _Array):
        return as_json(value.tolist())
    return value
