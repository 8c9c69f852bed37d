"""What an analysis returns. These records hold data only; the terminal and the report draw them."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import attrs

from reasonlab.core.stats import Estimate

Value = str | int | float | Estimate | None


@attrs.frozen
class Column:
    """A table's column. A `percent` column holds shares from 0 to 1."""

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
            return f"{value:.3f}"
        # A rate that is short of 0% or 100% must not be rounded onto it.
        near_an_end = 0 < abs(value) < 0.0005 or 0.9995 <= value < 1
        return f"{value:.3%}" if near_an_end else f"{value:.1%}"


@attrs.frozen
class Table:
    title: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[Any]]
    note: str = ""


@attrs.frozen
class Point:
    """A mark in a chart. Points with one `series` share a colour, and a line if there is one."""

    x: float | str
    y: float
    low: float | None = None
    high: float | None = None
    series: str = ""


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


@attrs.frozen
class Excerpt:
    """A trace to show in full, with one step `marked` and a `note` beside it."""

    title: str
    question: str
    steps: Sequence[str]
    marked: int | None = None
    note: str = ""


@attrs.frozen
class Section:
    """One analysis's result. `data` goes into summary.json; the rest is shown.

    The terminal prints the finding, the warnings and, unless it is `brief`, the first table and
    the excerpts.
    """

    title: str
    data: Mapping[str, Any]
    finding: str = ""
    warnings: Sequence[str] = ()
    tables: Sequence[Table] = ()
    charts: Sequence[Chart] = ()
    excerpts: Sequence[Excerpt] = ()
    brief: bool = False
