"""Reading a run directory."""

import io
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
    axis: str | None = None
    keeps_answerable: bool = True


@attrs.frozen(kw_only=True)
class Traits:
    """What a cell's components declare of themselves, as in their base classes."""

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
            # An option may also be called `axis`, and then is seldom text.
            shifts=tuple(
                ShiftTraits(one.axis if isinstance(one.axis, str) else None, one.keeps_answerable)
                for one in shifts
            ),
            shows_factors=adapt(cell.generator, BaseGenerator).shows_factors,
            asks_plainly=intervention.asks_plainly,
            asks_model=intervention.asks_model,
            shown_metrics={
                **intervention.shown_metrics,
                **{name: kind for one in shifts for name, kind in one.shown_metrics.items()},
            },
            confidence_metric=intervention.confidence_metric,
            intervention_axis=intervention.axis if isinstance(intervention.axis, str) else None,
        )


@attrs.frozen(kw_only=True)
class CellRecord:
    """A cell as a run directory stores it.

    `cell` describes each axis, `labels` names each for people, and `planned` counts problems.
    `reasoning` says whether its intervention asks for steps.
    `origins` holds, for each shift, the value of its graded option that stands for no shift.
    `training` has a record for each stage that has been trained. `skipped` counts the planned
    problems that a shift could not edit safely. Where more were planned to make up for those,
    `asked` is the number that the user wanted.
    `train_level` is the swept option of its training, as [name, value], and the cells of that
    sweep share a `train_family`. `trains_on_generator` says that it is trained on its own
    generator alone. Read its `traits` through `Run.traits`.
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
FirstErrors = tuple[int | None, tuple[tuple[str, int | None, bool], ...]]
"""A trace's labelled first error, then each scorer's label, first error, and whether it checked."""
_MOST_VALUES = 500


class Scores:
    """The numbers of one cell's traces, a column to a metric, with NaN where there is none."""

    def __init__(self) -> None:
        self.rows: dict[str, int] = {}
        self.sources: list[str] = []
        """For each row, the id of its unshifted problem: the key for pairing cells."""
        self.statuses: list[str] = []
        self.offsets = array("q")
        self.questions, self.golds = array("q"), array("q")
        """For each row, hashes of its question and its gold, which hold within one process."""
        self.answerable = bytearray()
        """For each row, whether its gold follows from its question."""
        self.failures: dict[str, str] = {}
        """The message of each trace's failed call, whether to the model or to a judge."""
        self.factors: list[Factors] = []
        """For each row, its factors as text, of which each stops at its 501st value."""
        self.first_errors: list[FirstErrors | None] = []
        """For each row with a labelled first error, that label beside each scorer's."""
        self.has_votes = False
        """Whether any verdict is a panel's."""
        self._shared_errors: dict[FirstErrors, FirstErrors] = {}
        self._columns: dict[str, array[float]] = {}
        self._factor_values: dict[str, set[str]] = defaultdict(set)
        self._shared: dict[Factors, Factors] = {}

    def add(self, row: Mapping[str, Any], offset: int) -> None:
        place = self.rows.setdefault(row["id"], len(self.rows))
        if place == len(self.sources):
            self.sources.append(row["source_id"] or row["id"])
            self.statuses.append("")
            self.factors.append(self._factors(row["factors"]))
            self.offsets.append(0)
            self.questions.append(hash(row["question"]))
            self.golds.append(hash(row["gold"]))
            self.answerable.append(bool(row.get("gold_follows", True)))
            self.first_errors.append(None)
        else:
            for name in self._columns:
                self.column(name)[place] = math.nan
        self.statuses[place], self.offsets[place] = sys.intern(row["status"]), offset
        self.first_errors[place] = self._first_errors(row)
        self.has_votes |= any(one["details"].get("votes") for one in row["verdicts"].values())
        self.failures.pop(row["id"], None)
        if failure := _failure(row):
            self.failures[row["id"]] = failure
        if row["status"] != "error":
            for name, value in _numbers(row).items():
                column = self._columns.get(name)
                if column is not None and len(column) == place:
                    column.append(value)
                else:
                    self._columns.setdefault(name, array("d"))
                    self.column(name)[place] = value

    def _first_errors(self, row: Mapping[str, Any]) -> FirstErrors | None:
        if "first_error" not in row["labels"]:
            return None
        found = tuple(
            (label, verdict["first_error"], verdict["status"] == "ok")
            for label, verdict in row["verdicts"].items()
        )
        errors = row["labels"]["first_error"], found
        return self._shared_errors.setdefault(errors, errors)

    def _factors(self, given: Mapping[str, Any]) -> Factors:
        kept = []
        for name, value in given.items():
            if (
                not isinstance(value, list | dict)
                and len(seen := self._factor_values[name]) <= _MOST_VALUES
            ):
                seen.add(text := str(value))
                kept.append((name, text))
        # Rows with the same factors share one tuple, which keeps a large run small.
        factors = tuple(kept)
        return (
            self._shared.setdefault(factors, factors)
            if len(self._shared) < 10_000
            else self._shared.get(factors, factors)
        )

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
        counted = Counter(self.statuses)
        return {status: counted[status] for status in ("ok", "truncated", "no_answer", "error")}


def _failure(row: Mapping[str, Any]) -> str | None:
    # A log may record an error that was never a call of ours, and so cannot be tried again.
    if row["status"] == "error" and (
        row["usage"].get("calls") or "failed_plugin" in row["details"]
    ):
        return str(row["error"] or "the call failed")
    failed = (verdict["details"].get("failed_call") for verdict in row["verdicts"].values())
    return next(filter(None, failed), None)


def _numbers(row: Mapping[str, Any]) -> dict[str, float]:
    numbers = {
        **row["metrics"],
        "truncated": row["status"] == "truncated",
        "no_answer": row["status"] == "no_answer",
        "steps": len(row["steps"]),
        "completion_tokens": row["usage"].get("completion_tokens", 0),
    }
    if "thinking" in row.get("channels", ()):
        numbers["thinking_steps"] = row["channels"].count("thinking")
    if row["correct"] is not None:
        numbers["accuracy"] = row["correct"]
    if row.get("graded_by") and (row["correct"] is not None or row["guessed"]):
        numbers["guessed"] = row["guessed"]
    if "first_error" in row["labels"]:
        numbers["labelled_wrong"] = row["labels"]["first_error"] is not None
    for label, verdict in row["verdicts"].items():
        numbers[f"{label}.failed"] = verdict["status"] == "error"
        numbers[f"{label}.checked"] = verdict["status"] == "ok"
        if verdict["status"] == "ok":
            numbers[f"{label}.any_error"] = verdict["first_error"] is not None
            if verdict["first_error"] is not None and row["steps"]:
                place = (verdict["first_error"] + 0.5) / len(row["steps"])
                numbers[f"{label}.error_position"] = place
            if known := [score for score in verdict["scores"] if score is not None]:
                numbers[f"{label}.min_score"] = min(known)
            if verdict["score"] is not None:
                numbers[f"{label}.score"] = verdict["score"]
            numbers |= {f"{label}.{name}": value for name, value in verdict["metrics"].items()}
    return numbers


_BAD_LINE = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)


def _bad_line(path: Path, number: int, error: Exception) -> InputError:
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
            except _BAD_LINE as error:
                with path.open("rb") as again:
                    raise _bad_line(path, again.read(offset).count(b"\n") + 1, error) from error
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
                # A last line without its end is a write that was cut short.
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
        except _BAD_LINE as error:
            raise _bad_line(self._path, self._lines + 1, error) from error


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
        """What each scorer that has been measured declares of its own errors."""
        stored = read_stored(self.path, CELLS_FILE).get("error_rates", {})
        return {label: structure(rates, ErrorRates) for label, rates in stored.items()}

    @property
    def terms(self) -> dict[str, str]:
        """What the words mean that its components use in labels and prompts."""
        return dict(self._glossary.get("terms", {}))

    @property
    def about(self) -> dict[str, dict[str, str]]:
        """By kind and name, a sentence on each of its components."""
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
        """How many of the planned traces are not there. A run with any is incomplete."""
        return sum(
            max(0, cell.planned - cell.skipped - len(self.scores(cell.cell_id).rows))
            for cell in self.cells
        )

    @property
    def warnings(self) -> list[str]:
        """What anyone who reads this run's figures must know first."""
        planned = sum(cell.planned - cell.skipped for cell in self.cells)
        incomplete = (
            f"The run {self.path.name} is incomplete: it holds {planned - self.missing:,} of its "
            f"{planned:,} traces, and its figures cover only those. Its own command resumes it."
        )
        return [incomplete] * bool(self.missing) + [
            f"{name} has changed since the run that this one repeats, so their figures may differ."
            for name in self.spec.get("changed_inputs", ())
        ]

    def folder(self, name: str) -> Path:
        """A folder of the run to write in. If a link lies there, a real folder replaces it."""
        path = self.path / name
        if path.resolve() != self.path.resolve() / name:
            log.warning("%s led out of the run directory, and is now a folder of its own.", path)
            path.unlink()
        path.mkdir(exist_ok=True)
        return path

    def traces(self, cell_id: str | None = None) -> Iterator[Trace]:
        """The traces of one cell, or of all. Of a retried problem, only the last is given."""
        for chosen in [cell.cell_id for cell in self.cells] if cell_id is None else [cell_id]:
            if offsets := self.scores(chosen).offsets:
                yield from read_traces(self.path / TRACES_FILE, offsets)

    def records(self, cell_id: str, ids: Sequence[str]) -> Iterator[dict[str, Any]]:
        """Those traces as their JSON, which is read ten times as fast as a `Trace` is built."""
        scores = self.scores(cell_id)
        with (self.path / TRACES_FILE).open("rb") if ids else io.BytesIO() as file:
            for id in ids:
                file.seek(scores.offsets[scores.rows[id]])
                yield migrate_trace(json.loads(file.readline()))

    def trace(self, cell_id: str, id: str) -> Trace:
        """One trace, read from its own line."""
        scores = self.scores(cell_id)
        (found,) = read_traces(self.path / TRACES_FILE, [scores.offsets[scores.rows[id]]])
        return found

    @cached_property
    def tags(self) -> dict[str, dict[str, list[str]]]:
        """What the analyses have published: for each tag, the ids of its traces by cell."""
        if (self.path / TAGS_FILE).exists():
            return dict(read_stored(self.path, TAGS_FILE)["tags"])
        return cluster_tags(self.summary) if (self.path / SUMMARY_FILE).exists() else {}

    def traits(self, cell_id: str) -> Traits:
        """What a cell's components declare. A format-1 run asks its plugins, if they are there."""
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
        """A flat dict for each trace, with its cell's labels and its metrics, ready for pandas."""
        plain = ("id", "source_id", "question", "gold", "response", "answer", "correct", "status")
        return [
            {"cell_id": cell.cell_id, **cell.labels, "seed": cell.seed}
            | {name: getattr(trace, name) for name in plain}
            | {f"factors.{name}": value for name, value in trace.factors.items()}
            | (_numbers(trace.to_json()) if trace.status != "error" else {})
            for cell in self.cells
            for trace in self.traces(cell.cell_id)
        ]

    def components(self, cell_id: str) -> Cell:
        """A cell with its live components, for an analysis that must draw problems again."""
        return self._live_cells[cell_id]

    @cached_property
    def _live_cells(self) -> dict[str, Cell]:
        if self._rebuild is None:
            raise ReasonlabError("Open the run with reasonlab.load to reach its components.")
        # By position, since a later release may add options and so give a cell another id.
        if len(cells := self._rebuild().cells) != len(self.cells):
            raise damaged(self.path, SPEC_FILE, ValueError("its cells are not those of cells.json"))
        return {record.cell_id: cell for record, cell in zip(self.cells, cells, strict=True)}

    @cached_property
    def _scores(self) -> dict[str, Scores]:
        self.index.catch_up()
        return self.index.scores
