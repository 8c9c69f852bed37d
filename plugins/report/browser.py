"""The data behind the report's trace browser and threshold slider."""

from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest
from typing import Any

from reasonlab.core import GraphNode, Run, Trace, clusters, outcomes, visible
from reasonlab.plugins.toolkit.answers import is_prose
from reasonlab.plugins.toolkit.graph import NOTES, drawing, read
from reasonlab.plugins.toolkit.stats import baseline_of, conditions

_MOST_TRACES = 1500
_MOST_CHARACTERS = 5_000_000
_LONGEST_TEXT = 6000
_MOST_STEPS = 200


def page_data(run: Run) -> dict[str, Any]:
    members = clusters(run)
    places = {cell.cell_id: place for place, cell in enumerate(run.cells)}
    # Format 1 stored no graphs, and these two verifiers were the ones that had them.
    verifiers = {one["name"] for one in run.spec["verifier"]}
    redraw = run.spec["format"] == 1 and not verifiers.isdisjoint(("graph", "gnn"))
    baselines = _baselines(run)
    traces: list[dict[str, Any]] = []
    size = 0
    for cell_id, name, tags in islice(_sample(run, members), _MOST_TRACES):
        trace = run.trace(cell_id, name)
        row = _row(trace, redraw) | {
            "cell": places[cell_id],
            "tags": sorted(tags),
            "cluster": members.get((cell_id, name)),
        }
        base = baselines.get(cell_id)
        if base and trace.source_id in run.scores(base).rows:
            source = run.trace(base, trace.source_id or "")
            row["source"] = {
                "question": _cut(source.question),
                "answer": _cut(source.answer),
                "correct": source.correct,
            }
        traces.append(row)
        if (size := size + len(str(row))) > _MOST_CHARACTERS:
            break
    traces.sort(
        key=lambda row: (row["cell"], run.scores(run.cells[row["cell"]].cell_id).rows[row["id"]])
    )
    return {
        "cells": [cell.label for cell in run.cells],
        "traces": traces,
        "thresholds": list(_thresholds(run)),
    }


def _sample(
    run: Run, members: dict[tuple[str, str], int]
) -> Iterator[tuple[str, str, frozenset[str]]]:
    """Traces in turn from each outcome of each cell, so that a rare one is not crowded out."""
    kinds: dict[Any, list[tuple[str, str, frozenset[str]]]] = {}
    for cell in run.cells:
        for name, tags in zip(
            run.scores(cell.cell_id).rows, outcomes(run, cell.cell_id), strict=True
        ):
            kind = kinds.setdefault((cell.cell_id, tags, members.get((cell.cell_id, name))), [])
            if len(kind) < _MOST_TRACES:
                kind.append((cell.cell_id, name, tags))
    return (one for turn in zip_longest(*kinds.values()) for one in turn if one)


def _baselines(run: Run) -> dict[str, str]:
    """For each shifted cell, the unshifted one that it is paired with."""
    found = conditions(run)
    return {
        cell.cell_id: plain.cell_id
        for condition in found
        if condition.shifts and (baseline := baseline_of(condition, found))
        for cell, plain in zip(condition.cells, baseline.cells, strict=True)
    }


def _cut(text: str | None) -> str | None:
    return text and visible(text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…")


def _row(trace: Trace, redraw: bool) -> dict[str, Any]:
    texts = {key: _cut(getattr(trace, key)) for key in ("question", "answer", "gold", "error")}
    return texts | {
        "id": trace.id,
        "status": trace.status,
        "steps": [
            _cut(step) for step in trace.steps[:_MOST_STEPS] or filter(None, [trace.response])
        ],
        "label": trace.labels.get("first_error"),
        "verdicts": {
            label: {
                "status": verdict.status,
                "scores": verdict.scores[:_MOST_STEPS],
                "first": verdict.first_error,
                "reason": _cut(verdict.reason),
            }
            for label, verdict in trace.verdicts.items()
        },
        "graph": _graph(trace, redraw),
    }


def _graph(trace: Trace, redraw: bool) -> list[list[Any]] | None:
    """Each node as [id, step, text, state, the ids that it rests on]."""
    nodes: Sequence[GraphNode] = next((v.graph for v in trace.verdicts.values() if v.graph), ())
    if not nodes and redraw and is_prose(trace):
        reading = read(trace.question, trace.steps, trace.context)
        nodes = drawing(reading, [f.node.id for f in reading.findings if f.kind not in NOTES])
    return [[n.id, n.step, visible(n.text), n.state, n.uses] for n in nodes] or None


def _thresholds(run: Run) -> Iterator[dict[str, Any]]:
    """For each score and each thing that it might foretell, counts in 101 bins over all traces."""
    scores = {f"{label}.score": f"RIS by {label}" for label in run.scorers}
    for cell in run.cells:
        name = run.traits(cell.cell_id).confidence_metric
        scores[name] = name.replace("_", " ")
    truths = {"labelled_wrong": (1, "a labelled error"), "accuracy": (0, "a wrong answer")}
    for column, score in scores.items():
        for truth, (bad, meaning) in truths.items():
            bins = [[0] * 101, [0] * 101]
            for cell in run.cells:
                numbers = run.scores(cell.cell_id)
                pairs = zip(numbers.column(column), numbers.column(truth), strict=True)
                for value, outcome in pairs if {column, truth} <= numbers.metrics.keys() else ():
                    if 0 <= value <= 1 and outcome == outcome:
                        bins[outcome == bad][int(100 * value + 1e-6)] += 1
            if any(map(any, bins)):
                yield {"name": f"{meaning} when {score} is", "good": bins[0], "bad": bins[1]}
