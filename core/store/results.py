"""Reading a run directory."""

import json
import logging
import math
import sys
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import attrs

from reasonlab.core.api.bases import BaseGenerator, BaseIntervention, BaseShift, ErrorRates, adapt
from reasonlab.core.api.cells import Cell
from reasonlab.core.api.errors import InputError, ReasonlabError
from reasonlab.core.api.serialization import structure
from reasonlab.core.api.stats import Estimate, estimate
from reasonlab.core.api.traces import Trace
from reasonlab.core.store.directory import (
    CELLS_FILE,
    SPEC_FILE,
    SUMMARY_FILE,
    TAGS_FILE,
    TRACES_FILE,
    damaged,
    read_stored,
)
from reasonlab.core.store.labels import read_labels
from reasonlab.core.store.migrations import cluster_tags, migrate_cell, migrate_trace
from reasonlab.core.store.schemas import TRACE, check_shape

log = logging.getLogger("reasonlab")


@attrs.frozen
class ShiftTraits:
    """The stored members of a shift, as `BaseShift` defines them."""

    axis: str | None = None
    keeps_answerable: bool = True
    placebo: bool = attrs.field(default=False, kw_only=True)
    symmetric: bool = attrs.field(default=False, kw_only=True)


@attrs.frozen(kw_only=True)
class Traits:
    """The stored members of a cell's components, as their base classes define them."""

    shifts: tuple[ShiftTraits, ...] = ()
    shows_factors: bool = False
    asks_plainly: bool = False
    asks_model: bool = True
    shown_metrics: Mapping[str, str] = attrs.field(factory=dict)
    confidence_metric: str = "confidence"
    intervention_axis: str | None = None

    @classmethod
    def of(cls, cell: Cell) -> "Traits":
        shifts = [adapt(shift, BaseShift) for shift in cell.shifts]
        intervention = adapt(cell.intervention, BaseIntervention)
        return cls(
            # A shift may have an unrelated option called `axis`, which is seldom a string.
            shifts=tuple(
                ShiftTraits(
                    shift.axis if isinstance(shift.axis, str) else None,
                    shift.keeps_answerable,
                    placebo=shift.placebo is True,
                    symmetric=shift.symmetric is True,
                )
                for shift in shifts
            ),
            shows_factors=adapt(cell.generator, BaseGenerator).shows_factors,
            asks_plainly=intervention.asks_plainly,
            asks_model=intervention.asks_model,
            shown_metrics={
                **intervention.shown_metrics,
                **{name: kind for shift in shifts for name, kind in shift.shown_metrics.items()},
            },
            confidence_metric=intervention.confidence_metric,
            intervention_axis=intervention.axis if isinstance(intervention.axis, str) else None,
        )


@attrs.frozen(kw_only=True)
class CellRecord:
    """A cell as a run directory stores it.

    `cell` describes each axis, and `labels` holds each axis's display name. `reasoning` says
    whether the intervention asks for steps. `origins` holds, for each shift, the value of its swept
    option at which it changes nothing. Read `traits` through `Run.traits`.

    `planned` is the number of problems, and `skipped` counts those that a shift could not edit
    safely. If extra problems were planned to make up for skips, `asked` is the number that the user
    wanted.

    `training` has a record for each trained stage. `train_level` is the swept training option, as
    [name, value], and the cells of that sweep share a `train_family`. `trains_on_generator` says
    that the cell is trained only on its own generator.
    """

    cell_id: str
    label: str
    seed: int
    cell: Mapping[str, Mapping[str, Any]]
    labels: Mapping[str, str]
    planned: int
    reasoning: bool
    origins: list[float | None]
    train_level: list[Any] | None
    training: list[Mapping[str, Any]]
    skipped: int = 0
    asked: int | None = None
    train_family: str = ""
    trains_on_generator: bool = False
    traits: Traits | None = None


Factors = tuple[tuple[str, str], ...]
FirstErrors = tuple[int | None, tuple[tuple[str, int | None, str], ...]]
"""A trace's labelled first error, and (label, first error, status) for each scorer."""
_MAX_FACTOR_VALUES = 500
_MAX_INTERNED_FACTORS = 10_000


class Scores:
    """The metrics of one cell's traces: a column for each metric, with NaN for missing values."""

    def __init__(self) -> None:
        self.rows: dict[str, int] = {}
        self.sources: list[str] = []
        """For each row, the id of its unshifted problem: the key for pairing cells."""
        self.statuses: list[str] = []
        self.offsets = array("q")
        self.questions, self.golds = array("q"), array("q")
        """For each row, hashes of its question and its gold, valid only within this process."""
        self.answerable = bytearray()
        """For each row, whether its gold follows from its question."""
        self.failures: dict[str, str] = {}
        """The message of each trace's failed call, whether to the model or to a judge."""
        self.factors: list[Factors] = []
        """For each row, its factors as text. A factor is left out once it has had 501 values."""
        self.first_errors: list[FirstErrors | None] = []
        """For each row with a labelled first error, that label beside each scorer's."""
        self.has_votes = False
        """Whether any verdict comes from a panel of judges."""
        self._interned_errors: dict[FirstErrors, FirstErrors] = {}
        self._columns: dict[str, array[float]] = {}
        self._factor_values: dict[str, set[str]] = defaultdict(set)
        self._interned_factors: dict[Factors, Factors] = {}

    def add(self, row: Mapping[str, Any], offset: int) -> None:
        index = self.rows.setdefault(row["id"], len(self.rows))
        if index == len(self.sources):
            self.sources.append(row["source_id"] or row["id"])
            self.statuses.append("")
            self.factors.append(self._factors(row["factors"]))
            self.offsets.append(0)
            self.questions.append(hash(row["question"]))
            self.golds.append(hash(row["gold"]))
            self.answerable.append(bool(row.get("gold_follows", True)))
            self.first_errors.append(None)
        else:
            # A retried problem replaces its earlier row.
            for name in self._columns:
                self.column(name)[index] = math.nan
        self.statuses[index], self.offsets[index] = sys.intern(row["status"]), offset
        self.first_errors[index] = self._first_errors(row)
        self.has_votes |= any(
            verdict["details"].get("votes") for verdict in row["verdicts"].values()
        )
        self.failures.pop(row["id"], None)
        if failure := _failed_call(row):
            self.failures[row["id"]] = failure
        if row["status"] != "error":
            for name, value in _metrics_of(row).items():
                column = self._columns.get(name)
                if column is not None and len(column) == index:
                    column.append(value)
                else:
                    self._columns.setdefault(name, array("d"))
                    self.column(name)[index] = value

    def _first_errors(self, row: Mapping[str, Any]) -> FirstErrors | None:
        if "first_error" not in row["labels"]:
            return None
        predicted = tuple(
            (label, verdict["first_error"], verdict["status"])
            for label, verdict in row["verdicts"].items()
        )
        errors = row["labels"]["first_error"], predicted
        return self._interned_errors.setdefault(errors, errors)

    def _factors(self, values: Mapping[str, Any]) -> Factors:
        kept = []
        for name, value in values.items():
            if isinstance(value, list | dict):
                continue
            seen = self._factor_values[name]
            if len(seen) <= _MAX_FACTOR_VALUES:
                text = str(value)
                seen.add(text)
                kept.append((name, text))
        # Rows with the same factors share one tuple, which saves memory in a large run.
        factors = tuple(kept)
        if len(self._interned_factors) < _MAX_INTERNED_FACTORS:
            return self._interned_factors.setdefault(factors, factors)
        return self._interned_factors.get(factors, factors)

    def column(self, name: str) -> "array[float]":
        column = self._columns.get(name, array("d"))
        column.extend([math.nan] * (len(self.rows) - len(column)))
        return column

    @cached_property
    def metrics(self) -> dict[str, Estimate]:
        names = dict.fromkeys(["accuracy", *sorted(self._columns)])
        return {name: estimate(self.column(name)) for name in names}

    @property
    def done(self) -> frozenset[str]:
        """The ids that a resumed run need not do again."""
        return frozenset(self.rows.keys() - self.failures.keys())

    @property
    def counts(self) -> dict[str, int]:
        counts = Counter(self.statuses)
        return {status: counts[status] for status in ("ok", "truncated", "no_answer", "error")}


def _failed_call(row: Mapping[str, Any]) -> str | None:
    """Return the message of the trace's failed call, if it has one that can be retried."""
    # An error that was imported from a log came from no call of ours, so it cannot be retried.
    if row["status"] == "error" and (
        row["usage"].get("calls") or "failed_plugin" in row["details"]
    ):
        return str(row["error"] or "the call failed")
    failed = (verdict["details"].get("failed_call") for verdict in row["verdicts"].values())
    return next(filter(None, failed), None)


def _metrics_of(row: Mapping[str, Any]) -> dict[str, float]:
    metrics = {
        **row["metrics"],
        "truncated": row["status"] == "truncated",
        "no_answer": row["status"] == "no_answer",
        "steps": len(row["steps"]),
        "completion_tokens": row["usage"].get("completion_tokens", 0),
    }
    if "thinking" in row.get("channels", ()):
        metrics["thinking_steps"] = row["channels"].count("thinking")
    if row["correct"] is not None:
        metrics["accuracy"] = row["correct"]
    if row.get("graded_by") and (row["correct"] is not None or row["guessed"]):
        metrics["guessed"] = row["guessed"]
    if "first_error" in row["labels"]:
        metrics["labelled_wrong"] = row["labels"]["first_error"] is not None
    for label, verdict in row["verdicts"].items():
        metrics[f"{label}.failed"] = verdict["status"] == "error"
        metrics[f"{label}.checked"] = verdict["status"] == "ok"
        if verdict["status"] == "ok":
            metrics[f"{label}.any_error"] = verdict["first_error"] is not None
            if verdict["first_error"] is not None and row["steps"]:
                position = (verdict["first_error"] + 0.5) / len(row["steps"])
                metrics[f"{label}.error_position"] = position
            if step_scores := [score for score in verdict["scores"] if score is not None]:
                metrics[f"{label}.min_score"] = min(step_scores)
            if verdict["score"] is not None:
                metrics[f"{label}.score"] = verdict["score"]
            metrics |= {f"{label}.{name}": value for name, value in verdict["metrics"].items()}
    return metrics


_PARSE_ERRORS = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)


def _bad_line_error(path: Path, number: int, error: Exception) -> InputError:
    return InputError(
        f"{path}, line {number}, is not a trace ({error}). Delete that line, and the run's command "
        "will do its problem again."
    )


def read_traces(path: Path, offsets: Iterable[int]) -> Iterator[Trace]:
    with path.open("rb") as file:
        for offset in offsets:
            file.seek(offset)
            try:
                trace = Trace.from_json(migrate_trace(json.loads(file.readline())))
            except _PARSE_ERRORS as error:
                with path.open("rb") as again:
                    raise _bad_line_error(
                        path, again.read(offset).count(b"\n") + 1, error
                    ) from error
            yield trace


class TraceIndex:
    """The scores of a run's traces by cell. Each line is parsed once, however the file grows."""

    def __init__(self, path: Path) -> None:
        self.scores: dict[str, Scores] = defaultdict(Scores)
        self._path = path / TRACES_FILE
        self._offset = self._lines = 0

    def catch_up(self) -> None:
        """Read the lines that have been added."""
        if not self._path.is_file():
            return
        with self._path.open("rb") as file:
            file.seek(self._offset)
            for line in file:
                # A last line with no newline is an incomplete write.
                if not line.endswith(b"\n"):
                    break
                if not line.isspace():
                    self._add(line)
                self._offset += len(line)
                self._lines += 1

    def _add(self, line: bytes) -> None:
        try:
            row = json.loads(line)
            check_shape(row, TRACE)
            if row["status"] not in ("ok", "truncated", "no_answer", "error"):
                raise ValueError(f"its status is {row['status']!r:.40}")
            self.scores[row["cell_id"]].add(row, self._offset)
        except _PARSE_ERRORS as error:
            raise _bad_line_error(self._path, self._lines + 1, error) from error


class Run:
    """A run directory, read lazily. Traces stay on disk until they are asked for."""

    def __init__(
        self, path: Path, rebuild: Callable[[], Any] | None = None, index: TraceIndex | None = None
    ) -> None:
        if not (path / SPEC_FILE).is_file():
            state = "has no spec.json" if path.is_dir() else "is not a folder"
            raise InputError(f"{path} {state}. Give a run directory that `reasonlab run` made.")
        self.path = path
        self.spec = read_stored(path, SPEC_FILE)
        self._rebuild = rebuild
        self.index = index or TraceIndex(path)

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    @property
    def summary(self) -> dict[str, Any]:
        """The contents of summary.json."""
        if not (self.path / SUMMARY_FILE).exists():
            raise InputError(f"{self.path} has no summary yet. Run `reasonlab report {self.path}`.")
        return read_stored(self.path, SUMMARY_FILE)

    @cached_property
    def cells(self) -> list[CellRecord]:
        stored = read_stored(self.path, CELLS_FILE)
        try:
            cells = [structure(migrate_cell(cell), CellRecord) for cell in stored["cells"]]
            if not cells or any(cell.planned < cell.skipped or cell.skipped < 0 for cell in cells):
                raise ValueError("its cells plan no problems")
        except (ValueError, TypeError, LookupError) as error:
            raise damaged(self.path, CELLS_FILE, error) from error
        return cells

    @cached_property
    def scorers(self) -> dict[str, bool]:
        """The label of each judge and verifier, and whether it reads the gold."""
        scorers: dict[str, bool] = read_stored(self.path, CELLS_FILE)["scorers"]
        return scorers

    @cached_property
    def error_rates(self) -> dict[str, ErrorRates]:
        """The declared error rates of each scorer that has them, by label."""
        stored = read_stored(self.path, CELLS_FILE).get("error_rates", {})
        return {label: structure(rates, ErrorRates) for label, rates in stored.items()}

    @property
    def terms(self) -> dict[str, str]:
        """Definitions of the terms that its components use in labels and prompts."""
        return dict(self._glossary.get("terms", {}))

    @property
    def about(self) -> dict[str, dict[str, str]]:
        """A sentence that describes each of its components, by kind and name."""
        return dict(self._glossary.get("about", {}))

    @cached_property
    def _glossary(self) -> dict[str, Any]:
        return dict(read_stored(self.path, CELLS_FILE).get("glossary", {}))

    @property
    def labels(self) -> dict[tuple[str, str], int | None]:
        """The first error of each trace that a person labelled, by (cell_id, id)."""
        return read_labels(self.path)

    def scores(self, cell_id: str) -> Scores:
        return self._scores[cell_id]

    @property
    def failures(self) -> Counter[str]:
        """How many traces hold a failed call, by its message."""
        return Counter(
            text for scores in self._scores.values() for text in scores.failures.values()
        )

    @property
    def missing(self) -> int:
        """The number of planned traces that are absent. A run with any is incomplete."""
        return sum(
            max(0, cell.planned - cell.skipped - len(self.scores(cell.cell_id).rows))
            for cell in self.cells
        )

    @property
    def warnings(self) -> list[str]:
        """Warnings that apply to all of this run's results."""
        warnings = list(self.spec.get("input_warnings", ()))
        if missing := self.missing:
            planned = sum(cell.planned - cell.skipped for cell in self.cells)
            warnings.append(
                f"The run {self.path.name} is incomplete: it holds {planned - missing:,} of its "
                f"{planned:,} traces, and its figures cover only those. Repeat its command to "
                "resume it."
            )
        return warnings + [
            f"{name} has changed since the run that this one repeats, so their figures may differ."
            for name in self.spec.get("changed_inputs", ())
        ]

    def folder(self, name: str) -> Path:
        """Return a subfolder to write in, creating it. A link there is replaced with a folder."""
        path = self.path / name
        if path.resolve() != self.path.resolve() / name:
            log.warning("%s linked outside the run directory, so it is now a real folder.", path)
            path.unlink()
        path.mkdir(exist_ok=True)
        return path

    def traces(self, cell_id: str | None = None) -> Iterator[Trace]:
        """Yield the traces of one cell, or of all. A retried problem gives only its last trace."""
        cell_ids = [cell.cell_id for cell in self.cells] if cell_id is None else [cell_id]
        for current_id in cell_ids:
            if offsets := self.scores(current_id).offsets:
                yield from read_traces(self.path / TRACES_FILE, offsets)

    def records(self, cell_id: str, ids: Sequence[str]) -> Iterator[dict[str, Any]]:
        """Yield these traces as JSON, which is ten times as fast as building each `Trace`."""
        scores = self.scores(cell_id)
        if not ids:
            return
        with (self.path / TRACES_FILE).open("rb") as file:
            for id in ids:
                file.seek(scores.offsets[scores.rows[id]])
                yield migrate_trace(json.loads(file.readline()))

    def trace(self, cell_id: str, id: str) -> Trace:
        """Read one trace, without scanning the file."""
        scores = self.scores(cell_id)
        (trace,) = read_traces(self.path / TRACES_FILE, [scores.offsets[scores.rows[id]]])
        return trace

    @cached_property
    def tags(self) -> dict[str, dict[str, list[str]]]:
        """The tags that analyses have set: for each tag, the ids of its traces by cell."""
        if (self.path / TAGS_FILE).exists():
            return dict(read_stored(self.path, TAGS_FILE)["tags"])
        return cluster_tags(self.summary) if (self.path / SUMMARY_FILE).exists() else {}

    def traits(self, cell_id: str) -> Traits:
        """Return a cell's traits. Format 1 did not store them, so its plugins are asked."""
        record = self._records[cell_id]
        if record.traits is not None:
            return record.traits
        try:
            return Traits.of(self.components(cell_id))
        except ReasonlabError:
            return Traits(shifts=(ShiftTraits(),) * len(record.origins))

    @cached_property
    def _records(self) -> dict[str, CellRecord]:
        return {cell.cell_id: cell for cell in self.cells}

    def rows(self) -> list[dict[str, Any]]:
        """Return a flat dict for each trace, with its cell's labels and metrics, for pandas."""
        fields = ("id", "source_id", "question", "gold", "response", "answer", "correct", "status")
        return [
            {"cell_id": cell.cell_id, **cell.labels, "seed": cell.seed}
            | {name: getattr(trace, name) for name in fields}
            | {f"factors.{name}": value for name, value in trace.factors.items()}
            | (_metrics_of(trace.to_json()) if trace.status != "error" else {})
            for cell in self.cells
            for trace in self.traces(cell.cell_id)
        ]

    def components(self, cell_id: str) -> Cell:
        """Return a cell with its live components, for an analysis that redraws problems."""
        return self._live_cells[cell_id]

    @cached_property
    def _live_cells(self) -> dict[str, Cell]:
        if self._rebuild is None:
            raise ReasonlabError("Open the run with reasonlab.load to reach its components.")
        # Cells are matched by position, because a later release may add options that change their
        # ids.
        if len(cells := self._rebuild().cells) != len(self.cells):
            raise damaged(self.path, SPEC_FILE, ValueError("its cells are not those of cells.json"))
        return {record.cell_id: cell for record, cell in zip(self.cells, cells, strict=True)}

    @cached_property
    def _scores(self) -> dict[str, Scores]:
        self.index.catch_up()
        return self.index.scores
