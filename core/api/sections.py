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
    """A table's column.

    A `percent` column holds proportions from 0 to 1, and a column titled "p" holds p-values. The
    terminal leaves out a column that is `page_only`.
    """

    title: str
    percent: bool = False
    page_only: bool = attrs.field(default=False, kw_only=True)

    def show(self, value: Value) -> tuple[str, str]:
        """Return a value as text, and its interval as text ("" if it has none)."""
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
        # A rate that is not exactly 0% or 100% must not be rounded to either.
        needs_more_digits = 0 < abs(value) < 0.0005 or 0.9995 <= value < 1
        return f"{value:.3%}" if needs_more_digits else f"{value:.1%}"


@attrs.frozen
class Link:
    """Selects the traces behind a table row or a chart mark.

    They are the traces of `cell_ids` (or of all cells) that have this `tag`, this `factor`
    ("name=value") or this `id`. With a `scorer`, a tag such as "flagged" goes by that one alone.
    """

    cell_ids: tuple[str, ...] = ()
    tag: str = attrs.field(default="", kw_only=True)
    factor: str = attrs.field(default="", kw_only=True)
    id: str = attrs.field(default="", kw_only=True)
    scorer: str = attrs.field(default="", kw_only=True)


@attrs.frozen
class Table:
    """`links` has an entry for each row. A `leading` table is shown up front, like the first.

    The terminal leaves out a table that is `page_only`.
    """

    title: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[Any]]
    note: str = ""
    links: Sequence[Link | None] = attrs.field(default=(), kw_only=True)
    leading: bool = attrs.field(default=False, kw_only=True)
    page_only: bool = attrs.field(default=False, kw_only=True)

    def to_csv(self) -> str:
        """Return CSV at full precision, with two extra columns for each interval."""
        has_interval = [
            any(isinstance(row[index], Estimate) for row in self.rows)
            for index in range(len(self.columns))
        ]
        header = []
        for column, with_interval in zip(self.columns, has_interval, strict=True):
            header.append(f"{column.title}")
            if with_interval:
                header += [f"{column.title} low", f"{column.title} high"]
        lines = [csv_line(header)]
        for row in self.rows:
            fields: list[Any] = []
            for value, with_interval in zip(row, has_interval, strict=True):
                if isinstance(value, Estimate):
                    fields += [value.value, value.low, value.high]
                elif with_interval:
                    fields += [value, None, None]
                else:
                    fields.append(value)
            lines.append(csv_line(fields))
        return "".join(lines)


def visible(text: object) -> str:
    """Return text with its control characters escaped, so that no terminal acts on them."""
    return _CONTROL.sub(_escape_match, str(text))


def _escape_match(match: re.Match[str]) -> str:
    return ascii(match[0])[1:-1]


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, as in "1 model" and "2,000 models"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def csv_line(values: Iterable[Any]) -> str:
    """Return a line of CSV. Text that a spreadsheet would run as a formula gets a leading `'`."""

    def escape_formula(text: str) -> str:
        formula = text.lstrip()[:1] in tuple("=+-@") and not re.fullmatch(r"-\d+(\.\d+)?", text)
        return f"'{text}" if formula else text

    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(
        escape_formula(visible(value)) if isinstance(value, str) else value for value in values
    )
    return line.getvalue()


@attrs.frozen
class Point:
    """A mark in a chart. Points with one `series` share a colour, and a line if there is one.

    Within a series, each `group` gets a marker and a line of its own.
    """

    x: float | str
    y: float
    low: float | None = None
    high: float | None = None
    series: str = ""
    link: Link | None = attrs.field(default=None, kw_only=True)
    group: str = attrs.field(default="", kw_only=True)


@attrs.frozen
class Guide:
    """A labelled vertical line in a chart, with a band from `low` to `high` in a series' colour."""

    position: float
    label: str
    low: float | None = None
    high: float | None = None
    series: str = ""


@attrs.frozen
class Chart:
    """A chart of `points`, with `fits` drawn as dashed curves.

    In `bar` and `forest` charts x is a category, and in `scatter` charts it is a number. In `line`
    charts it may be either. A `heat` map has a column for each x and a row for each series.
    """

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
    guides: Sequence[Guide] = attrs.field(default=(), kw_only=True)


@attrs.frozen
class Version:
    """One version of a problem, and a sentence on how it was answered."""

    title: str
    question: str
    outcome: str


@attrs.frozen
class Excerpt:
    """A trace to show in full, with one step `marked` and a `note` beside it.

    The page shows two `versions` side by side instead, with their differences marked. `evidence`
    selects all the traces that this one stands for. The terminal prints only the title of a
    `brief` one.
    """

    title: str
    question: str
    steps: Sequence[str]
    marked: int | None = None
    note: str = ""
    link: Link | None = attrs.field(default=None, kw_only=True)
    versions: Sequence[Version] = attrs.field(default=(), kw_only=True)
    evidence: Link | None = attrs.field(default=None, kw_only=True)
    brief: bool = attrs.field(default=False, kw_only=True)


@attrs.frozen
class Section:
    """One analysis's result. `data` goes into summary.json; the rest is shown.

    The terminal prints the finding, the warnings and, unless it is `brief`, the first table and
    the excerpts. `tags` names sets of traces, each as (cell_id, id), which `show --only` and the
    report's trace browser can then select. `cell_metrics` is added to each cell's `metrics` in
    summary.json.

    If it is the first section, its `headlines` head the page. With `charts_first`, its charts
    follow them at once. The page also defines its `terms`.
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
    headlines: Sequence[str] = attrs.field(default=(), kw_only=True)
    charts_first: bool = attrs.field(default=False, kw_only=True)
    terms: Mapping[str, str] = attrs.field(factory=dict, kw_only=True)
