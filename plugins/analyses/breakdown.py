"""Results by the values of a factor, such as a column of the user's file."""

import math
from array import array
from collections.abc import Iterator, Sequence
from typing import Any

import attrs

from reasonlab.core import (
    BaseAnalysis,
    Chart,
    Column,
    Estimate,
    InputError,
    Link,
    Run,
    Scores,
    Section,
    Table,
    about,
    suggest,
)
from reasonlab.plugins.analyses.groups import Group, groups_of
from reasonlab.plugins.toolkit.stats import Condition, conditions, point

_MAX_VALUES = 20
_MAX_REQUESTED_VALUES = 500
_MAX_FACTORS = 6
_NONE = "(none)"
_PERCENT = Column("", percent=True)


@attrs.frozen
class Breakdown(BaseAnalysis):
    """Accuracy and flagged steps by the values of a factor.

    The extra columns of your own file are factors. Those with few values are shown by default.
    """

    name = "breakdown"
    automatic = True
    rank = 6

    by: tuple[str, ...] = attrs.field(
        default=(), metadata=about("The factors to break results down by.")
    )

    def analyse(self, run: Run) -> Section | None:
        selected = [c for c in conditions(run) if self.by or c.traits.shows_factors]
        factors = self._factors(run, selected)
        groups = [group for condition in selected if factors for group in groups_of(condition)]
        has_variants = any(group.variant for group in groups)
        model_count = len({group.model for group in groups})
        tables, charts, data, scopes = [], [], {}, {}
        for factor, (values, codes) in factors.items():
            scope = []
            if has_variants and not self.by:
                # The accuracy analysis gives each sort of variant, for each model.
                if factor in ("shift", "axis", "source_id", "shortcut"):
                    continue
                codes = _without_variants(codes, groups)
                scope.append("the original questions")
            elif has_variants and factor not in ("shift", "axis"):
                scope.append("originals and variants together")
            if model_count > 1 and factor != "model":
                scope.append(f"all {model_count} models together")
            scopes[factor] = f"This is over {', and '.join(scope)}." if scope else ""
            rows = [row for c in selected for row in _rows(c, values, codes)]
            measures = [
                name for name in _titles(run) if any(row["metrics"][name].n for row in rows)
            ]
            if not measures:
                continue
            several_conditions = len(selected) > 1
            columns = [Column("Condition")] if several_conditions else []
            columns += [Column(factor), Column("n")]
            columns += [Column(_titles(run)[name], percent=True) for name in measures]
            body = [
                [
                    *([row["condition"]] if several_conditions else []),
                    row["value"],
                    row["n"],
                    *(row["metrics"][name] for name in measures),
                ]
                for row in rows
            ]
            cells = {condition.label: condition.link.cell_ids for condition in selected}
            links = [
                Link(cells[row["condition"]], factor=f"{factor}={row['value']}")
                if row["value"] != _NONE and len(values) <= _MAX_VALUES + 1
                else None
                for row in rows
            ]
            tables.append(Table(f"By {factor}", columns, body, scopes[factor], links=links))
            bars = [
                mark
                for row, link in zip(rows, links, strict=True)
                for mark in point(
                    row["value"],
                    row["metrics"][measures[0]],
                    row["condition"] if several_conditions else "",
                    link,
                )
            ]
            title = f"{_titles(run)[measures[0]]} by {factor}"
            charts.append(Chart(title, "bar", bars, percent=True))
            data[factor] = rows
        if not data:
            return None
        # A mean over models or variants is nobody's accuracy, so it gets no headline.
        first = next(iter(data))
        pooled = (model_count > 1 and first != "model") or (has_variants and bool(self.by))
        finding = "" if pooled else _finding(data, has_variants)
        return Section("Breakdown", {"factors": data}, finding, tables=tables, charts=charts)

    def _factors(
        self, run: Run, conditions: Sequence[Condition]
    ) -> dict[str, tuple[list[str], dict[str, "array[int]"]]]:
        """Return each factor's values and, for each cell, the index of each trace's value."""
        values: dict[str, dict[str, int]] = {}
        codes: dict[str, dict[str, array[int]]] = {}
        known: set[str] = set()
        limit = _MAX_REQUESTED_VALUES if self.by else _MAX_VALUES
        cells = [cell.cell_id for condition in conditions for cell in condition.cells]
        for cell_id in cells:
            for row, factors in enumerate(run.scores(cell_id).factors):
                for name, value in factors:
                    known.add(name)
                    seen = values.setdefault(name, {_NONE: 0})
                    if (name in self.by or not self.by) and len(seen) <= limit + 1:
                        by_cell = codes.setdefault(name, {})
                        if cell_id not in by_cell:
                            by_cell[cell_id] = array("h", [0]) * len(run.scores(cell_id).rows)
                        by_cell[cell_id][row] = seen.setdefault(value, len(seen))
        for name in self.by:
            if name not in known:
                raise InputError(f"No trace has the factor {name!r}. {suggest(name, known)}")
            if len(values[name]) > limit + 1:
                raise InputError(f"The factor {name!r} has more than {limit} values.")
        total = max((len(run.scores(cell_id).rows) for cell_id in cells), default=0)
        useful = [name for name in codes if 2 < len(values[name]) <= min(limit, total / 2) + 1]
        return {
            name: (list(values[name]), codes[name]) for name in self.by or useful[:_MAX_FACTORS]
        }


def _without_variants(
    codes: dict[str, "array[int]"], groups: Sequence[Group]
) -> dict[str, "array[int]"]:
    """Return the codes with -1, which is the index of no value, for every variant."""
    masked = {cell_id: array("h", column) for cell_id, column in codes.items()}
    for group in groups:
        for cell_id, ids in group.ids.items() if group.variant else ():
            rows = group.condition.run.scores(cell_id).rows
            column = masked.setdefault(cell_id, array("h", [0]) * len(rows))
            for trace_id in ids:
                column[rows[trace_id]] = -1
    return masked


def _titles(run: Run) -> dict[str, str]:
    titles = {"accuracy": "Accuracy"}
    for scorer in run.scorers:
        titles[f"{scorer}.any_error"] = f"Flagged by {scorer}"
        titles[f"{scorer}.right_with_any_error"] = f"Right answers flagged by {scorer}"
    return titles


def _rows(
    condition: Condition, values: Sequence[str], codes: dict[str, "array[int]"]
) -> Iterator[dict[str, Any]]:
    run = condition.run
    codes_by_scores = {
        id(run.scores(cell.cell_id)): codes.get(cell.cell_id) for cell in condition.cells
    }

    def measure(name: str, code: int) -> Estimate:
        only_right = name.endswith(".right_with_any_error")

        def read(scores: Scores) -> Iterator[float]:
            column = scores.column(name.replace(".right_with_", "."))
            trace_codes = codes_by_scores[id(scores)] or [0] * len(column)
            for value, right, trace_code in zip(
                column, scores.column("accuracy"), trace_codes, strict=True
            ):
                yield value if trace_code == code and (right == 1 or not only_right) else math.nan

        return condition.pool(read)

    def sort_key(value: str) -> tuple[int, str]:
        # Comparing lengths first puts whole numbers in numeric order.
        return len(value) if value.isdecimal() else 0, value

    for code, value in sorted(enumerate(values), key=lambda pair: sort_key(pair[1])):
        if n := measure("steps", code).n:
            metrics = {name: measure(name, code) for name in _titles(run)}
            yield {"condition": condition.label, "value": value, "n": n, "metrics": metrics}


def _finding(data: dict[str, list[dict[str, Any]]], originals_only: bool) -> str:
    factor, rows = next(iter(data.items()))
    rows = [
        r for r in rows if r["condition"] == rows[0]["condition"] and r["metrics"]["accuracy"].n
    ]
    if len(rows) < 2 or len({row["condition"] for row in data[factor]}) > 1:
        return ""
    worst, *_, best = sorted(rows, key=lambda row: row["metrics"]["accuracy"].value)
    low, high = (row["metrics"]["accuracy"] for row in (worst, best))
    scope = " on the original questions" if originals_only else ""
    if low.value == high.value:
        return f"Accuracy{scope} is {_PERCENT.show(low)[0]} for every {factor}."
    caveat = ", and their intervals overlap" if high.low <= low.high else ""
    return (
        f"By {factor}, accuracy{scope} runs from {_PERCENT.show(low)[0]} ({worst['value']}) "
        f"to {_PERCENT.show(high)[0]} ({best['value']}){caveat}."
    )
