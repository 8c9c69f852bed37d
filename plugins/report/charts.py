"""Drawing a chart as SVG and PDF, with matplotlib."""

import io
import math
import re
import textwrap
import warnings
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any
from weakref import WeakKeyDictionary

import attrs
import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter, PercentFormatter

from reasonlab.core import Chart, Link, Point

# The page swaps this colour for its own text colour, so that charts follow light and dark.
_INK = "#1f2329"
# Okabe and Ito's palette, which people with colour blindness can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8c8c8c")
_MARKERS = "os^Dv"
_WIDTH = 6.0
# A chart with more rows or lines is unreadable, so it is truncated and its note says so.
_MAX_ROWS, _MAX_LINES = 40, 14
_STYLE: Any = {
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.alpha": 0.15,
    **dict.fromkeys(("text.color", "axes.labelcolor", "axes.edgecolor", "grid.color"), _INK),
    **dict.fromkeys(("xtick.color", "ytick.color"), _INK),
}


@attrs.frozen
class Drawn:
    """`svg` and `pdf` are standalone files. `inline` has the page's theme and links to traces."""

    svg: str
    pdf: bytes
    inline: str
    note: str


def draw(chart: Chart, salt: str, address: Callable[[Link], str]) -> Drawn:
    """Draw a chart. `salt` keeps the SVG's ids distinct from those of the page's other charts."""
    chart = _truncated(chart)
    svg, pdf = io.StringIO(), io.BytesIO()
    with matplotlib.rc_context(_STYLE | {"svg.hashsalt": salt}), warnings.catch_warnings():
        # The browser draws the text, so a glyph missing from matplotlib's font is harmless.
        warnings.filterwarnings("ignore", "Glyph")
        figure = _KINDS[chart.kind](chart)
        box = figure.get_tightbbox().padded(0.1)
        no_metadata = dict.fromkeys(("Creator", "Producer", "CreationDate"))
        figure.savefig(pdf, format="pdf", bbox_inches=box, metadata=no_metadata)
        for artist in figure.findobj(lambda candidate: candidate in _links):
            artist.set_url(address(_links[artist]))
        no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(svg, format="svg", transparent=True, bbox_inches=box, metadata=no_metadata)
    linked = svg.getvalue().replace(' target="_blank"', "")
    inline = re.sub(r' xmlns(:\w+)?="[^"]*"', "", linked[linked.index("<svg") :], count=2)
    themed = inline.replace(f": {_INK}", ": currentColor")
    return Drawn(re.sub(r"<a [^>]*>|</a>", "", linked), pdf.getvalue(), themed, chart.note)


_links: WeakKeyDictionary[Artist, Link] = WeakKeyDictionary()


def _link(artist: Artist, points: Sequence[Point]) -> None:
    """Link a mark or a label to its traces, if all its points have the same link."""
    if len(links := {point.link for point in points}) == 1 and (link := links.pop()):
        _links[artist] = link


def _truncated(chart: Chart) -> Chart:
    """Return the chart cut to a readable number of rows and lines, with a note of what was cut."""
    limits = {"series": _MAX_ROWS if chart.kind == "heat" else _MAX_LINES}
    if chart.kind in ("bar", "forest", "heat"):
        limits["x"] = _MAX_ROWS
    for field, limit in limits.items():
        read = attrgetter(field)
        if len(values := list(dict.fromkeys(map(read, chart.points)))) > limit:
            points = [point for point in chart.points if read(point) in values[:limit]]
            noun = "series" if field == "series" else "categories"
            note = (
                f"It shows the first {limit} of {len(values):,} {noun}. The tables have them all."
            )
            chart = attrs.evolve(chart, points=points, note=f"{chart.note} {note}".strip())
    return chart


def _text(label: object, width: int = 44) -> str:
    printable = "".join(char if char.isprintable() else " " for char in str(label))
    return textwrap.fill(printable, width, max_lines=3, placeholder="…")


def _by_series(points: Sequence[Point]) -> dict[str, list[Point]]:
    series: dict[str, list[Point]] = {}
    for point in points:
        series.setdefault(point.series, []).append(point)
    return series


def _error_bars(points: Sequence[Point]) -> list[list[float]] | None:
    if all(point.low is None for point in points):
        return None
    return [
        [0 if p.low is None else max(0, p.y - p.low) for p in points],
        [0 if p.high is None else max(0, p.high - p.y) for p in points],
    ]


def _bars(chart: Chart) -> Figure:
    categories = list(dict.fromkeys(point.x for point in chart.points))
    labels = [_text(category) for category in categories]
    series = _by_series(chart.points)
    row_height = (
        max(0.2 * len(series), 0.17 * max(label.count("\n") + 1 for label in labels)) + 0.16
    )
    figure = Figure((_WIDTH - 1.5, 0.4 + row_height * len(categories)))
    axes = figure.subplots()
    height = 0.75 / len(series)
    for index, (name, points) in enumerate(series.items()):
        offset = (index - (len(series) - 1) / 2) * height
        positions = [categories.index(point.x) + offset for point in points]
        values = [point.y for point in points]
        style: Any = {
            "xerr": _error_bars(points),
            "color": _COLOURS[index % len(_COLOURS)],
            "label": _text(name),
        }
        if chart.kind == "forest":
            axes.errorbar(values, positions, fmt="s", markersize=5, capsize=2, **style)
            axes.axvline(0, color=_INK, linewidth=0.8, linestyle=":")
            axes.set_ylim(-0.6, len(categories) - 0.4)
        else:
            whiskers = {"ecolor": _INK, "elinewidth": 1, "capsize": 2, "clip_on": False}
            bars = axes.barh(positions, values, height, error_kw=whiskers, **style)
            for bar, point in zip(bars, points, strict=True):
                _link(bar, [point])
    axes.set_yticks(range(len(categories)), labels)
    for label, category in zip(axes.get_yticklabels(), categories, strict=True):
        _link(label, [point for point in chart.points if point.x == category])
    axes.invert_yaxis()
    axes.set_xlabel(_text(chart.y_label))
    axes.grid(axis="x")
    if chart.percent:
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        if chart.kind == "bar" and min(point.y for point in chart.points) >= 0:
            axes.set_xlim(0, 1)
    _legend(axes, len(series))
    return figure


def _lines(chart: Chart) -> Figure:
    figure = Figure((_WIDTH, 3.2))
    axes = figure.subplots()
    series, fits = _by_series(chart.points), _by_series(chart.fits)
    for index, (name, points) in enumerate(series.items()):
        colour = _COLOURS[index % len(_COLOURS)]
        axes.errorbar(
            [float(point.x) for point in points],
            [point.y for point in points],
            _error_bars(points),
            color=colour,
            marker=_MARKERS[index % len(_MARKERS)] if len(points) < 20 else "",
            markersize=4,
            linestyle="" if name in fits else "-",
            linewidth=1.5,
            elinewidth=0.8,
            label=_text(name),
        )
        fit = fits.get(name, [])
        axes.plot([float(p.x) for p in fit], [p.y for p in fit], "--", color=colour, linewidth=1)
    levels = sorted({float(point.x) for point in chart.points})
    plain_numbers = FuncFormatter(lambda value, _: f"{value:g}")
    if chart.log_x:
        smallest = min(level for level in levels if level > 0)
        axes.set_xscale("symlog", linthresh=smallest, linscale=0.5)
        axes.set_xticks(levels[:: math.ceil(len(levels) / 9)])
        axes.xaxis.set_major_formatter(plain_numbers)
    elif all(level.is_integer() for level in levels):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if chart.log_y:
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter(plain_numbers)
        axes.yaxis.set_minor_formatter(NullFormatter())
    if chart.percent:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        if min(point.y for point in chart.points) >= 0:
            axes.set_ylim(-0.03, 1.03)
    axes.set(xlabel=_text(chart.x_label), ylabel=_text(chart.y_label))
    axes.grid()
    _legend(axes, len(series))
    return figure


def _heat(chart: Chart) -> Figure:
    columns, rows = (
        list(dict.fromkeys(point.x for point in chart.points)),
        list(_by_series(chart.points)),
    )
    labels = list(map(_text, rows))
    height = 0.12 + 0.18 * max(label.count("\n") + 1 for label in labels)
    width = max(min(_WIDTH, 0.6 + 0.75 * len(columns)), 0.3 * len(columns))
    # The axes fill the figure, so that each row has the height that its label needs.
    figure = Figure((width, height * len(rows)))
    figure.subplots_adjust(0, 0, 1, 1)
    axes = figure.subplots()
    values = [point.y for point in chart.points]
    scale = Normalize(0, 1) if chart.percent else Normalize(min(values), max(values))
    for point in chart.points:
        x, y, level = columns.index(point.x), rows.index(point.series), float(scale(point.y))
        patch = axes.add_patch(
            Rectangle(
                (x - 0.48, y - 0.46),
                0.96,
                0.92,
                color=matplotlib.colormaps["viridis"](level),
                linewidth=0,
            )
        )
        _link(patch, [point])
        if len(columns) <= 14:
            text = f"{point.y:.0%}" if chart.percent else f"{point.y:.2g}"
            number = axes.text(
                x,
                y,
                text,
                ha="center",
                va="center",
                fontsize=9,
                color="black" if level > 0.55 else "white",
            )
            _link(number, [point])
    axes.set_xticks(
        range(len(columns)),
        [_text(column, 200) for column in columns],
        rotation=35,
        ha="right",
        rotation_mode="anchor",
    )
    axes.set_yticks(range(len(rows)), labels)
    axes.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(rows) - 0.5, -0.5), frame_on=False)
    axes.tick_params(length=0)
    return figure


def _scatter(chart: Chart) -> Figure:
    figure = Figure((_WIDTH, 3.6))
    axes, series = figure.subplots(), _by_series(chart.points)
    for index, (name, points) in enumerate(series.items()):
        style: Any = {
            "color": _COLOURS[index % len(_COLOURS)],
            "marker": _MARKERS[index % len(_MARKERS)],
        }
        axes.plot(
            [float(p.x) for p in points],
            [p.y for p in points],
            linestyle="",
            markersize=3.5,
            alpha=0.7,
            label=_text(name),
            **style,
        )
    axes.set(xlabel=_text(chart.x_label), ylabel=_text(chart.y_label))
    _legend(axes, len(series))
    return figure


def _legend(axes: Axes, series: int) -> None:
    if series > 1:
        labels = axes.get_legend_handles_labels()[1]
        columns = max(1, min(4, 70 // (8 + max(map(len, labels), default=0))))
        axes.legend(
            loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, frameon=False, fontsize=9
        )


_KINDS = {"bar": _bars, "forest": _bars, "line": _lines, "heat": _heat, "scatter": _scatter}
