"""What an analysis returns. These records hold data only; the terminal and the report draw them."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import attrs

from reasonlab.core.api.stats import Estimate

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

Value = str | int | float | Estimate | None


@attrs.frozen
class Column:
    """A table's column. A `percent` column holds shares from 0 to 1, and one titled "p" holds
    p-values."""

    title: str
    percent: bool = False

    def show(self, value: Value) -> tuple[str, str]:
        """A value as text, and its interval as text if it has one."""
        if isinstance(value, Estimate):
            if value.low is None or value.high is None:
                return self.show(value.value)
            low, high = self._number(value.low).rstrip("%"), self._number(value.high).rstrip("%")
            return self.show(value.value)[0], f"[{low}, {high}]"
        if isinstance(value, float):
            return self._number(value), ""
        return "-" if value is None else str(value), ""

    def _number(self, value: float) -> str:
        if not self.percent:
            return "<0.001" if self.title == "p" and value < 0.001 else f"{value:.3f}"
        # A rate that is short of 0% or 100% must not be rounded onto it.
        near_an_end = 0 < abs(value) < 0.0005 or 0.9995 <= value < 1
        return f"{value:.3%}" if near_an_end else f"{value:.1%}"


@attrs.frozen
class Link:
    """The traces behind a row or a mark: those of these cells, or of all, that have this `tag`,
    this `factor` ("name=value") or this `id`."""

    cell_ids: tuple[str, ...] = ()
    tag: str = attrs.field(default="", kw_only=True)
    factor: str = attrs.field(default="", kw_only=True)
    id: str = attrs.field(default="", kw_only=True)


@attrs.frozen
class Table:
    """`links` has an entry for each row. A `leading` table is shown at once, as the first is."""

    title: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[Any]]
    note: str = ""
    links: Sequence[Link | None] = attrs.field(default=(), kw_only=True)
    leading: bool = attrs.field(default=False, kw_only=True)

    def to_csv(self) -> str:
        """Numbers at full precision, with each interval in two columns of its own."""
        wide = [
            any(isinstance(row[at], Estimate) for row in self.rows)
            for at in range(len(self.columns))
        ]
        header = [
            f"{column.title}{end}"
            for column, three in zip(self.columns, wide, strict=True)
            for end in ("", " low", " high")[: 1 + 2 * three]
        ]
        rows = (
            [
                part
                for value, three in zip(row, wide, strict=True)
                for part in (
                    attrs.astuple(value) if isinstance(value, Estimate) else (value, None, None)
                )[: 1 + 2 * three]
            ]
            for row in self.rows
        )
        return "".join(map(csv_line, (header, *rows)))


def visible(text: object) -> str:
    """Text with its control characters spelled out, so that no terminal acts on them."""
    return _CONTROL.sub(_spelled, str(text))


def _spelled(found: re.Match[str]) -> str:
    return ascii(found[0])[1:-1]


def counted(count: int, noun: str) -> str:
    """A count with its noun, as in "1 model" and "2,000 models"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def csv_line(values: Iterable[Any]) -> str:
    """Text that a spreadsheet would take for a formula gets an apostrophe before it."""

    def guarded(text: str) -> str:
        formula = text.lstrip()[:1] in tuple("=+-@") and not re.fullmatch(r"-\d+(\.\d+)?", text)
        return f"'{text}" if formula else text

    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(
        guarded(visible(v)) if isinstance(v, str) else v for v in values
    )
    return line.getvalue()


@attrs.frozen
class Point:
    """A mark in a chart. Points with one `series` share a colour, and a line if there is one."""

    x: float | str
    y: float
    low: float | None = None
    high: float | None = None
    series: str = ""
    link: Link | None = attrs.field(default=None, kw_only=True)


@attrs.frozen
class Chart:
    """`bar` and `forest` run over named categories, and `line` and `scatter` over numbers. A `heat`
    map has a column for each x and a row for each series. `fits` are drawn as dashed curves."""

    title: str
    kind: Literal["bar", "line", "forest", "heat", "scatter"]
    points: Sequence[Point]
    x_label: str = ""
    y_label: str = ""
    percent: bool = False
    log_x: bool = False
    log_y: bool = False
    fits: Sequence[Point] = ()
    note: str = attrs.field(default="", kw_only=True)


@attrs.frozen
class Excerpt:
    """A trace to show in full, with one step `marked` and a `note` beside it."""

    title: str
    question: str
    steps: Sequence[str]
    marked: int | None = None
    note: str = ""
    link: Link | None = attrs.field(default=None, kw_only=True)


@attrs.frozen
class Section:
    """One analysis's result. `data` goes into summary.json; the rest is shown.

    The terminal prints the finding, the warnings and, unless it is `brief`, the first table and
    the excerpts. `tags` names sets of traces, each as (cell_id, id), which `show --only` and the
    report's trace browser can then select. `cell_metrics` joins each cell's `metrics` in
    summary.json.
    """

    title: str
    data: Mapping[str, Any]
    finding: str = ""
    warnings: Sequence[str] = ()
    tables: Sequence[Table] = ()
    charts: Sequence[Chart] = ()
    excerpts: Sequence[Excerpt] = ()
    brief: bool = False
    tags: Mapping[str, Iterable[tuple[str, str]]] = attrs.field(factory=dict, kw_only=True)
    cell_metrics: Mapping[str, Mapping[str, Estimate]] = attrs.field(factory=dict, kw_only=True)
