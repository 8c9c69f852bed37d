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
from reasonlab.plugins.report.maths import Typesetter
from reasonlab.plugins.toolkit.backtracking import has_backtrack
from reasonlab.plugins.toolkit.graph import NOTES, drawing, read
from reasonlab.plugins.toolkit.stats import baseline_of, conditions

MOST_TRACES = 200_000
MOST_BYTES = 800_000_000
"""Of traces.jsonl. A larger run is sampled, so that its page still opens."""
CHUNK_SIZE = 500
_MOST_VALUES = 20
_LONG_TRACE = 12


@attrs.frozen
class Packed:
    """`index` and each of the `chunks` is gzipped JSON in base64."""

    index: str
    chunks: Sequence[str]
    held: int
    saved: int


def pack(run: Run, typesetter: Typesetter) -> Packed:
    saved = sum(len(run.scores(cell.cell_id).rows) for cell in run.cells)
    size = (run.path / "traces.jsonl").stat().st_size if saved else 0
    chosen = _sample(run, min(MOST_TRACES, saved * MOST_BYTES // max(size, 1)), saved)
    kinds: dict[Any, int] = {}
    ids: list[str] = []
    codes: list[int] = []

    def rows() -> Iterator[dict[str, Any]]:
        baselines = _baselines(run)
        for place, cell in enumerate(run.cells):
            scores, base = run.scores(cell.cell_id), baselines.get(cell.cell_id)
            wanted = chosen[cell.cell_id]
            names = list(scores.rows)
            described = _kinds(run, cell)
            records = run.records(cell.cell_id, [names[at] for at in wanted])
            for at, record in zip(wanted, records, strict=True):
                ids.append(visible(names[at]))
                codes.append(kinds.setdefault((place, *described[at]), len(kinds)))
                try:
                    row = _row(record, typesetter, _redraws(run))
                except (LookupError, TypeError, AttributeError, ValueError):
                    # Reading a damaged line in full raises the error that names it.
                    run.trace(cell.cell_id, names[at])
                    raise
                if base and record["source_id"] in run.scores(base).rows:
                    (source,) = run.records(base, [record["source_id"]])
                    question = typesetter.rich(source["question"])
                    row["source"] = [question, _text(source["answer"]), source["correct"]]
                yield row

    every, chunks = rows(), []
    while some := list(islice(every, CHUNK_SIZE)):
        chunks.append(_packed(some))
    return Packed(
        _packed({"ids": ids, "codes": codes, "kinds": list(kinds)}), chunks, len(ids), saved
    )


def _packed(value: Any) -> str:
    text = json.dumps(value, separators=(",", ":"))
    return base64.b64encode(gzip.compress(text.encode(), 3, mtime=0)).decode()


def _kinds(run: Run, cell: CellRecord) -> list[tuple[Any, ...]]:
    """For each trace, what the filters select by: tags, each scorer's view, and factors."""
    scores = run.scores(cell.cell_id)
    views = [
        ["flagged" if one == 1 else "passed" if one == 0 else "unchecked" for one in column]
        for column in (scores.column(f"{label}.any_error") for label in run.scorers)
    ]
    values: dict[str, set[str]] = {}
    for name, value in (pair for factors in set(scores.factors) for pair in factors):
        values.setdefault(name, set()).add(value)
    few = {name for name, seen in values.items() if len(seen) <= _MOST_VALUES}
    return [
        (tuple(sorted(tags)), tuple(said), tuple(f"{n}={v}" for n, v in factors if n in few))
        for tags, factors, *said in zip(
            outcomes(run, cell.cell_id), scores.factors, *views, strict=True
        )
    ]


def _sample(run: Run, most: int, saved: int) -> Mapping[str, Sequence[int]]:
    """The rows of each cell. If not all fit, they are taken in turn from each outcome of each cell,
    so that a rare one is not crowded out."""
    if most >= saved:
        return {cell.cell_id: range(len(run.scores(cell.cell_id).rows)) for cell in run.cells}
    groups: dict[Any, list[tuple[str, int]]] = {}
    for cell in run.cells:
        for at, tags in enumerate(outcomes(run, cell.cell_id)):
            groups.setdefault((cell.cell_id, tags), []).append((cell.cell_id, at))
    in_turn = (one for turn in zip_longest(*groups.values()) for one in turn if one)
    chosen: dict[str, list[int]] = {cell.cell_id: [] for cell in run.cells}
    for cell_id, at in sorted(islice(in_turn, most)):
        chosen[cell_id].append(at)
    return chosen


def _baselines(run: Run) -> dict[str, str]:
    """For each shifted cell, the unshifted one that it is paired with."""
    found = conditions(run)
    return {
        cell.cell_id: plain.cell_id
        for condition in found
        if condition.shifts and (baseline := baseline_of(condition, found))
        for cell, plain in zip(condition.cells, baseline.cells, strict=False)
    }


def _redraws(run: Run) -> bool:
    """Format 1 stored no graphs, and these two verifiers were the ones that had them."""
    return run.spec["format"] == 1 and any(
        v["name"] in ("graph", "gnn") for v in run.spec["verifier"]
    )


def _text(value: object) -> str | None:
    return None if value is None else visible(value)


def _row(record: Mapping[str, Any], typesetter: Typesetter, redraw: bool) -> dict[str, Any]:
    """What the page shows of a trace. What is empty is left out."""
    rich = typesetter.rich
    steps = record["steps"] or [record["response"]] * bool(record["response"])
    channels = record["channels"] if set(record["channels"]) - {"reply"} else None
    long = channels or len(steps) >= _LONG_TRACE
    row = {
        "question": rich(record["question"]),
        "steps": list(map(rich, steps)),
        "channels": channels,
        "backtracks": [at for at, step in enumerate(steps) if has_backtrack(step)]
        if long
        else None,
        **{key: _text(record[key]) for key in ("answer", "gold", "error")},
        "golds": list(map(visible, record.get("other_golds", ()))),
        "how": _text(record.get("graded_by")),
        "status": record["status"],
        "choices": [[visible(key), rich(text)] for key, text in record["choices"].items()],
        "context": list(map(rich, record["context"])),
        "expected": list(map(rich, record["gold_steps"])) if record["correct"] is False else None,
        "calls": None if channels else list(_tool_turns(record["turns"])),
        "label": record["labels"].get("first_error"),
        "verdicts": {
            label: {
                "status": verdict["status"],
                "score": verdict["score"],
                "scores": verdict["scores"],
                "first": verdict["first_error"],
                "reason": visible(details.get("reason") or details.get("failed_call") or ""),
            }
            for label, verdict in record["verdicts"].items()
            for details in [verdict["details"]]
        },
        "graph": _graph(record, redraw),
    }
    return {key: value for key, value in row.items() if value or value == 0}


def _tool_turns(turns: Sequence[Mapping[str, Any]]) -> Iterator[list[str]]:
    for turn in turns:
        for call in turn.get("tool_calls", ()):
            yield ["tool_call", visible(f"{call['name']}({call['arguments']})")]
        if turn.get("role") == "tool":
            yield ["tool_result", visible(turn["content"])]


def _graph(record: Mapping[str, Any], redraw: bool) -> list[list[Any]]:
    """Each node as [id, step, text, state, the ids that it rests on]."""
    drawn = [verdict for verdict in record["verdicts"].values() if verdict.get("graph")]
    # A long trace's graph is cut around its scorer's first error.
    nodes = min(drawn, key=lambda one: one["first_error"] is None)["graph"] if drawn else []
    if not nodes and redraw and record["prose"]:
        reading = read(record["question"], record["steps"], record["context"])
        faulty = [one.node.id for one in reading.findings if one.kind not in NOTES]
        nodes = list(map(attrs.asdict, drawing(reading, faulty)))
    return [[n["id"], n["step"], visible(n["text"]), n["state"], n["uses"]] for n in nodes]
