"""The data behind the report's trace browser and threshold slider."""

from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import Any

from reasonlab.core import Run, Trace, clusters, outcomes, visible
from reasonlab.plugins.toolkit.answers import is_prose
from reasonlab.plugins.toolkit.graph import NOTES, read

_MOST_TRACES = 1500
_MOST_CHARACTERS = 5_000_000
_LONGEST_TEXT = 6000
_MOST_STEPS = 200
_MOST_NODES = 80
_DRAWS_GRAPHS = ("graph", "gnn")


def page_data(run: Run) -> dict[str, Any]:
    members = clusters(run)
    places = {cell.cell_id: place for place, cell in enumerate(run.cells)}
    drawn = any(one["name"] in _DRAWS_GRAPHS for one in run.spec["verifier"])
    baselines = _baselines(run)
    traces: list[dict[str, Any]] = []
    size = 0
    for cell_id, name, tags in islice(_sample(run, members), _MOST_TRACES):
        trace = run.trace(cell_id, name)
        row = _row(trace, drawn) | {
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
    keys = {
        cell.cell_id: str([v for axis, v in cell.cell.items() if axis != "shift"])
        for cell in run.cells
    }
    plain = {
        keys[cell.cell_id]: cell.cell_id
        for cell in run.cells
        if cell.cell["shift"]["name"] == "none"
    }
    return {
        cell_id: plain[key] for cell_id, key in keys.items() if plain.get(key, cell_id) != cell_id
    }


def _cut(text: str | None) -> str | None:
    return text and visible(text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…")


def _row(trace: Trace, drawn: bool) -> dict[str, Any]:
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
                "reason": _cut(str(verdict.details.get("reason", ""))),
            }
            for label, verdict in trace.verdicts.items()
        },
        "graph": _graph(trace) if drawn and is_prose(trace) else None,
    }


def _graph(trace: Trace) -> list[list[Any]] | None:
    """Each node as [id, step, text, state, the ids that it rests on]."""
    reading = read(trace.question, trace.steps, trace.context)
    states = {f.node.id: "idle" if f.kind in NOTES else "faulty" for f in reading.findings}
    used = {
        source.id for node in reading.nodes if node.kind != "mention" for source, _ in node.uses
    }
    nodes = [
        n
        for n in reading.nodes
        if n.id in used or n.id in states or (n.uses and n.kind != "mention")
    ]
    return [
        [
            n.id,
            n.step,
            visible(f"answer {n.text}" if n.kind == "answer" else n.text)[:60],
            states.get(n.id, ""),
            [s.id for s, _ in n.uses],
        ]
        for n in nodes[:_MOST_NODES]
    ] or None


def _thresholds(run: Run) -> Iterator[dict[str, Any]]:
    """For each score and each thing that it might foretell, counts in 101 bins over all traces."""
    scores = {f"{label}.score": f"RIS by {label}" for label in run.scorers}
    scores |= {"confidence": "confidence", "vote_share": "vote share"}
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
