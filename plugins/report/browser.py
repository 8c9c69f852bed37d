"""The traces that the report's browser holds.

An index of all of them is read when the page opens. Their texts lie in gzipped chunks, each of
which is unpacked when it is first shown, searched or exported.
"""

import base64
import gzip
import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, zip_longest
from typing import Any

import attrs

from reasonlab.core import CellRecord, Run, outcomes, visible
from reasonlab.plugins.report.conversations import conversation_fields
from reasonlab.plugins.report.maths import Typesetter
from reasonlab.plugins.toolkit.backtracking import has_backtrack
from reasonlab.plugins.toolkit.graph import NOTES, drawing, read
from reasonlab.plugins.toolkit.presenting import model_of
from reasonlab.plugins.toolkit.stats import baseline_of, conditions

MAX_TRACES = 200_000
MAX_BYTES = 800_000_000
"""The limit on the size of traces.jsonl. A larger run is sampled, so that its page still opens."""
CHUNK_SIZE = 500
_MAX_FACTOR_VALUES = 20
_LONG_TRACE = 12


@attrs.frozen
class Packed:
    """`index` and each of the `chunks` is gzipped JSON in base64.

    The page includes `included` of the run's `saved` traces.
    """

    index: str
    chunks: Sequence[str]
    included: int
    saved: int


def pack(run: Run, typesetter: Typesetter) -> Packed:
    saved = sum(len(run.scores(cell.cell_id).rows) for cell in run.cells)
    size = (run.path / "traces.jsonl").stat().st_size if saved else 0
    chosen = _sample(run, min(MAX_TRACES, saved * MAX_BYTES // max(size, 1)), saved)
    kinds: dict[Any, int] = {}
    ids: list[str] = []
    codes: list[int] = []

    def rows() -> Iterator[dict[str, Any]]:
        baselines = _baselines(run)
        for cell_index, cell in enumerate(run.cells):
            scores, baseline_id = run.scores(cell.cell_id), baselines.get(cell.cell_id)
            wanted = chosen[cell.cell_id]
            trace_ids = list(scores.rows)
            cell_kinds, cell_model = _kinds(run, cell), model_of(run, cell)
            records = run.records(cell.cell_id, [trace_ids[i] for i in wanted])
            for i, record in zip(wanted, records, strict=True):
                ids.append(visible(trace_ids[i]))
                codes.append(kinds.setdefault((cell_index, *cell_kinds[i]), len(kinds)))
                try:
                    row = _row(record, typesetter, _needs_graphs_rebuilt(run))
                except (LookupError, TypeError, AttributeError, ValueError):
                    # Reading a damaged line in full raises the error that names it.
                    run.trace(cell.cell_id, trace_ids[i])
                    raise
                if (model := record["factors"].get("model") or cell_model) != cell_model:
                    row["model"] = visible(model)
                if baseline_id and record["source_id"] in run.scores(baseline_id).rows:
                    (source,) = run.records(baseline_id, [record["source_id"]])
                    question = typesetter.rich(source["question"])
                    row["source"] = [question, _text(source["answer"]), source["correct"]]
                yield row

    all_rows, chunks = rows(), []
    while chunk := list(islice(all_rows, CHUNK_SIZE)):
        chunks.append(_compress(chunk))
    return Packed(
        _compress({"ids": ids, "codes": codes, "kinds": list(kinds)}), chunks, len(ids), saved
    )


def _compress(value: Any) -> str:
    text = json.dumps(value, separators=(",", ":"))
    return base64.b64encode(gzip.compress(text.encode(), 3, mtime=0)).decode()


def _kinds(run: Run, cell: CellRecord) -> list[tuple[Any, ...]]:
    """Return what the filters select each trace by: its tags, verdicts and factors."""
    scores = run.scores(cell.cell_id)
    views = [
        [{1.0: "flagged", 0.0: "passed"}.get(flag, "unchecked") for flag in column]
        for column in (scores.column(f"{label}.any_error") for label in run.scorers)
    ]
    values: dict[str, set[str]] = {}
    for name, value in (pair for factors in set(scores.factors) for pair in factors):
        values.setdefault(name, set()).add(value)
    filterable = {name for name, seen in values.items() if len(seen) <= _MAX_FACTOR_VALUES}
    return [
        (
            tuple(sorted(tags)),
            tuple(verdicts),
            tuple(f"{n}={v}" for n, v in factors if n in filterable),
        )
        for tags, factors, *verdicts in zip(
            outcomes(run, cell.cell_id), scores.factors, *views, strict=True
        )
    ]


def _sample(run: Run, limit: int, saved: int) -> Mapping[str, Sequence[int]]:
    """Return the rows of each cell to include, up to `limit` in all.

    If not all fit, they are taken round-robin from each outcome of each cell, so that a rare
    outcome is not crowded out.
    """
    if limit >= saved:
        return {cell.cell_id: range(len(run.scores(cell.cell_id).rows)) for cell in run.cells}
    groups: dict[Any, list[tuple[str, int]]] = {}
    for cell in run.cells:
        for row, tags in enumerate(outcomes(run, cell.cell_id)):
            groups.setdefault((cell.cell_id, tags), []).append((cell.cell_id, row))
    round_robin = (entry for turn in zip_longest(*groups.values()) for entry in turn if entry)
    chosen: dict[str, list[int]] = {cell.cell_id: [] for cell in run.cells}
    for cell_id, row in sorted(islice(round_robin, limit)):
        chosen[cell_id].append(row)
    return chosen


def _baselines(run: Run) -> dict[str, str]:
    """Return the id of the unshifted cell that each shifted cell is paired with."""
    all_conditions = conditions(run)
    return {
        cell.cell_id: unshifted.cell_id
        for condition in all_conditions
        if condition.shifts and (baseline := baseline_of(condition, all_conditions))
        for cell, unshifted in zip(condition.cells, baseline.cells, strict=False)
    }


def _needs_graphs_rebuilt(run: Run) -> bool:
    """Return whether the run used a graph verifier in format 1, which stored no graphs."""
    return run.spec["format"] == 1 and any(
        v["name"] in ("graph", "gnn") for v in run.spec["verifier"]
    )


def _text(value: object) -> str | None:
    return None if value is None else visible(value)


def _row(record: Mapping[str, Any], typesetter: Typesetter, redraw: bool) -> dict[str, Any]:
    """Return the fields that the page shows of a trace, without the empty ones."""
    rich = typesetter.rich
    steps = record["steps"] or ([record["response"]] if record["response"] else [])
    channels = record["channels"] if set(record["channels"]) - {"reply"} else None
    has_overview = channels or len(steps) >= _LONG_TRACE
    row = {
        "question": rich(record["question"]),
        "steps": list(map(rich, steps)),
        "channels": channels,
        "backtracks": [i for i, step in enumerate(steps) if has_backtrack(step)]
        if has_overview
        else None,
        **{key: _text(record[key]) for key in ("answer", "gold", "error")},
        "golds": list(map(visible, record.get("other_golds", ()))),
        "how": _text(record.get("graded_by")),
        "status": record["status"],
        "choices": [[visible(key), rich(text)] for key, text in record["choices"].items()],
        "context": list(map(rich, record["context"])),
        "expected": list(map(rich, record["gold_steps"])) if record["correct"] is False else None,
        **conversation_fields(record, typesetter),
        "label": record["labels"].get("first_error"),
        "verdicts": {
            label: {
                "status": verdict["status"],
                "score": verdict["score"],
                "scores": verdict["scores"],
                "first": verdict["first_error"],
                "reason": visible(details.get("reason") or details.get("failed_call") or ""),
                "faults": list(_faults(details)),
            }
            for label, verdict in record["verdicts"].items()
            for details in [verdict["details"]]
        },
        "graph": _graph(record, redraw),
    }
    return {key: value for key, value in row.items() if value or value == 0}


def _faults(details: Mapping[str, Any]) -> Iterator[list[Any]]:
    """Yield [step, reason, source] for each finding that names the step which it contradicts."""
    findings = details.get("findings")
    for finding in findings if isinstance(findings, list) else ():
        if isinstance(finding, dict) and isinstance(finding.get("source"), int):
            yield [finding.get("step"), visible(finding.get("reason", "")), finding["source"]]


def _graph(record: Mapping[str, Any], redraw: bool) -> list[list[Any]]:
    """Return each node as [id, step, text, state, the ids that it depends on]."""
    with_graphs = [verdict for verdict in record["verdicts"].values() if verdict.get("graph")]
    # A long trace's graph is cut around its scorer's first error.
    nodes = (
        min(with_graphs, key=lambda verdict: verdict["first_error"] is None)["graph"]
        if with_graphs
        else []
    )
    if not nodes and redraw and record["prose"]:
        reading = read(record["question"], record["steps"], record["context"])
        faulty = [finding.node.id for finding in reading.findings if finding.kind not in NOTES]
        nodes = list(map(attrs.asdict, drawing(reading, faulty)))
    return [[n["id"], n["step"], visible(n["text"]), n["state"], n["uses"]] for n in nodes]
