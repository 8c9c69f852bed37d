"""Drawing a chart as SVG and PDF, with matplotlib."""

import io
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
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.ticker import (
    FuncFormatter,
    LogLocator,
    MaxNLocator,
    NullFormatter,
    PercentFormatter,
)

from reasonlab.core import Chart, Link, Point

# The page swaps this colour for its own text colour, so that charts follow light and dark.
_INK = "#1f2329"
# Okabe and Ito's palette, which people with colour blindness can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8c8c8c")
_MARKERS = "os^Dv"
_GREY = "#8c8c8c"
_WIDTH = 5.0
# On a narrow screen a chart shrinks to this share of its size, and beyond that it scrolls.
_MIN_SCALE = 0.8
# A chart with more rows or lines is unreadable, so it is truncated and its note says so.
_MAX_ROWS, _MAX_LINES = 40, 14
_MAX_SIGNIFICANT_ROWS = 200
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
    chart, omitted = _truncated(chart)
    svg, pdf = io.StringIO(), io.BytesIO()
    with matplotlib.rc_context(_STYLE | {"svg.hashsalt": salt}), warnings.catch_warnings():
        # The browser draws the text, so a glyph missing from matplotlib's font is harmless.
        warnings.filterwarnings("ignore", "Glyph")
        figure = _scatter(chart, address) if chart.kind == "scatter" else _KINDS[chart.kind](chart)
        if omitted:
            # It is part of the figure, so that a saved copy says so too.
            left, bottom = (
                figure.dpi_scale_trans.transform(figure.get_tightbbox().p0) / figure.bbox.size
            ).tolist()
            figure.text(left, bottom, f"\n{_text(omitted, 80)}", va="top", fontsize=9)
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
    min_width = f"min-width: {_MIN_SCALE * box.width:.2f}in"
    themed = themed.replace("<svg ", f'<svg style="{min_width}" ', 1)
    if chart.kind == "scatter":
        # Hundreds of points would each be a stop for the Tab key. Their table has the same links.
        themed = themed.replace("<a ", '<a tabindex="-1" ')
    return Drawn(re.sub(r"<a [^>]*>|</a>", "", linked), pdf.getvalue(), themed, chart.note)


_links: WeakKeyDictionary[Artist, Link] = WeakKeyDictionary()


def _link(artist: Artist, points: Sequence[Point]) -> None:
    """Link a mark or a label to its traces, if all its points have the same link."""
    if len(links := {point.link for point in points}) == 1 and (link := links.pop()):
        _links[artist] = link


def _truncated(chart: Chart) -> tuple[Chart, str]:
    """Return the chart cut to a readable number of rows and lines, and what was cut."""
    limits = {"series": _MAX_ROWS if chart.kind == "heat" else _MAX_LINES}
    if chart.kind in ("bar", "forest", "heat"):
        limits["x"] = _MAX_ROWS
    notes = []
    for field, limit in limits.items():
        read = attrgetter(field)
        values = list(dict.fromkeys(map(read, chart.points)))
        kept, which = values[:limit], f"the first {limit}"
        if chart.kind == "forest" and field == "x":
            kept = _clearest_rows(chart.points)
            which = f"the {len(kept)} clearest"
        if len(kept) < len(values):
            chart = attrs.evolve(chart, points=[p for p in chart.points if read(p) in kept])
            noun = "series" if field == "series" else "categories"
            notes.append(f"It shows {which} of {len(values):,} {noun}. The tables have them all.")
    return chart, " ".join(notes)


def _clearest_rows(points: Sequence[Point]) -> list[float | str]:
    """Return every row whose interval excludes zero, and the next largest up to the usual limit."""

    def excludes_zero(point: Point) -> bool:
        return (point.low or 0) > 0 or (point.high or 0) < 0

    ranked = sorted(points, key=lambda point: (not excludes_zero(point), -abs(point.y)))
    significant = len({point.x for point in points if excludes_zero(point)})
    count = min(max(significant, _MAX_ROWS), _MAX_SIGNIFICANT_ROWS)
    return list(dict.fromkeys(point.x for point in ranked))[:count]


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


def _by_line(points: Sequence[Point]) -> dict[tuple[str, str], list[Point]]:
    lines: dict[tuple[str, str], list[Point]] = {}
    for point in points:
        lines.setdefault((point.series, point.group), []).append(point)
    return lines


@attrs.frozen
class _Key:
    """The colour of each series and the marker of each group. With no groups, series get both."""

    series: list[str]
    groups: list[str]

    @classmethod
    def of(cls, points: Sequence[Point]) -> "_Key":
        return cls(list(_by_series(points)), list(dict.fromkeys(point.group for point in points)))

    def colour(self, series: str) -> str:
        return (
            _COLOURS[self.series.index(series) % len(_COLOURS)] if series in self.series else _GREY
        )

    def marker(self, series: str, group: str) -> dict[str, Any]:
        index = self.groups.index(group) if any(self.groups) else self.series.index(series)
        is_hollow = len(self.groups) == 2 and index == 1
        return {
            "marker": _MARKERS[index % len(_MARKERS)],
            "fillstyle": "none" if is_hollow else "full",
        }

    def add_legend(self, axes: Axes, with_markers: bool = True) -> None:
        entries = []
        for name in self.series if len(self.series) > 1 else ():
            marker = self.marker(name, "") if with_markers and not any(self.groups) else {}
            style = marker or {"linewidth": 5, "linestyle": "-"}
            entries.append((name, {"color": self.colour(name), "linestyle": "", **style}))
        # With both, the series fill one column and the groups another.
        has_both = bool(entries) and len(self.groups) > 1
        if has_both:
            entries += [("", {"linestyle": ""})] * (len(self.groups) - len(entries))
        for name in self.groups if len(self.groups) > 1 else ():
            entries.append((name, {"color": _INK, "linestyle": "", **self.marker("", name)}))
        if has_both:
            entries += [("", {"linestyle": ""})] * (len(self.series) - len(self.groups))
        if entries:
            handles = [Line2D([], [], label=_text(name), **style) for name, style in entries]
            longest = max(len(_text(name)) for name, _ in entries)
            axes.legend(
                handles=handles,
                loc="lower left",
                bbox_to_anchor=(0, 1),
                ncols=2 if has_both else max(1, min(4, 60 // (7 + longest))),
                frameon=False,
                fontsize=9,
                handlelength=1,
                columnspacing=1.2,
                borderaxespad=0.2,
            )


def _draw_guides(axes: Axes, chart: Chart, key: _Key) -> None:
    for guide in chart.guides:
        colour = key.colour(guide.series)
        axes.axvline(guide.position, color=colour, linewidth=1, linestyle="--")
        if guide.low is not None and guide.high is not None:
            axes.axvspan(guide.low, guide.high, color=colour, alpha=0.15, linewidth=0)
        axes.annotate(
            _text(guide.label),
            (guide.position, 0.02),
            (-2, 0),
            xycoords=axes.get_xaxis_transform(),
            textcoords="offset points",
            rotation=90,
            ha="right",
            va="bottom",
            fontsize=9,
        )


def _bars(chart: Chart) -> Figure:
    categories = list(dict.fromkeys(point.x for point in chart.points))
    labels = [_text(category, 30) for category in categories]
    key, lines = _Key.of(chart.points), _by_line(chart.points)
    line_height = 0.09 if chart.kind == "forest" else 0.2
    label_height = 0.17 * max(label.count("\n") + 1 for label in labels)
    row_height = max(line_height * len(lines), label_height) + 0.14
    figure = Figure((_WIDTH - 1, 0.4 + row_height * len(categories)))
    axes = figure.subplots()
    height = 0.75 / len(lines)
    order = sorted(lines, key=lambda line: (key.series.index(line[0]), key.groups.index(line[1])))
    for index, (series, group) in enumerate(order):
        points, offset = lines[series, group], (index - (len(lines) - 1) / 2) * height
        positions = [categories.index(point.x) + offset for point in points]
        values = [point.y for point in points]
        style: Any = {"xerr": _error_bars(points), "color": key.colour(series)}
        if chart.kind == "forest":
            style |= key.marker(series, group)
            is_faint = style["fillstyle"] == "none"
            style |= {"linestyle": "", "markersize": 4.5, "alpha": 0.6 if is_faint else 1}
            axes.errorbar(values, positions, elinewidth=0.8 if is_faint else 1.5, **style)
        else:
            whiskers = {"ecolor": _INK, "elinewidth": 1, "capsize": 2, "clip_on": False}
            bars = axes.barh(positions, values, height, error_kw=whiskers, **style)
            for bar, point in zip(bars, points, strict=True):
                _link(bar, [point])
    if chart.kind == "forest":
        axes.axvline(0, color=_INK, linewidth=0.8, linestyle=":")
        # A guide's label needs room below the last row.
        axes.set_ylim(-0.6, len(categories) - 0.4 + (0.6 / row_height if chart.guides else 0))
    _draw_guides(axes, chart, key)
    axes.set_yticks(range(len(categories)), labels)
    for label, category in zip(axes.get_yticklabels(), categories, strict=True):
        _link(label, [point for point in chart.points if point.x == category])
    axes.invert_yaxis()
    axes.set_xlabel(_text(chart.y_label))
    axes.grid(axis="x")
    if chart.percent:
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        if chart.kind == "bar" and min(point.y for point in chart.points) >= 0:
            axes.set_xlim(0, 1)
    key.add_legend(axes, with_markers=chart.kind == "forest")
    return figure


def _lines(chart: Chart) -> Figure:
    figure = Figure((_WIDTH, 3.2))
    axes, key, fits = figure.subplots(), _Key.of(chart.points), _by_series(chart.fits)
    categories = list(dict.fromkeys(p.x for p in chart.points if isinstance(p.x, str)))

    def xs(points: Sequence[Point]) -> list[float]:
        return [categories.index(p.x) if isinstance(p.x, str) else p.x for p in points]

    is_crowded = len(key.groups) > 1
    for line, points in _by_line(chart.points).items():
        colour = key.colour(line[0])
        _, _, whiskers = axes.errorbar(
            xs(points),
            [point.y for point in points],
            _error_bars(points),
            color=colour,
            markersize=4,
            alpha=0.45 if is_crowded else 1,
            linestyle="" if line[0] in fits else "-",
            linewidth=1.5,
            elinewidth=0.8,
            **(key.marker(*line) if len(points) < 20 or line[0] in fits else {}),
        )
        for whisker in whiskers if line[0] in fits else ():
            whisker.set_alpha(0.15 if is_crowded else 0.4)
    for series, fit in fits.items():
        style = "-" if is_crowded else "--"
        axes.plot(
            xs(fit), [point.y for point in fit], style, color=key.colour(series), linewidth=1.5
        )
    _draw_guides(axes, chart, key)
    levels = sorted(set(xs(chart.points)))
    plain_numbers = FuncFormatter(lambda value, _: f"{value:g}")
    if categories:
        slanted = sum(map(len, categories)) > 40
        slant: Any = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
        axes.set_xticks(range(len(categories)), [_text(name, 30) for name in categories], **slant)
    elif chart.log_x:
        smallest = min(level for level in levels if level > 0)
        if levels[0] > 0:
            axes.set_xscale("log")
            axes.minorticks_off()
        else:
            axes.set_xscale("symlog", linthresh=smallest, linscale=0.5)
        axes.set_xticks(_spaced(levels))
        axes.xaxis.set_major_formatter(plain_numbers)
    elif all(float(level).is_integer() for level in levels):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if chart.log_y:
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter(plain_numbers)
        axes.yaxis.set_minor_formatter(NullFormatter())
    if chart.percent:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        if min(min(point.y, point.low or 0) for point in chart.points) >= 0:
            axes.set_ylim(-0.03, 1.03)
    axes.set(xlabel=_text(chart.x_label), ylabel=_text(chart.y_label))
    axes.grid()
    key.add_legend(axes)
    return figure


def _spaced(levels: Sequence[float]) -> list[float]:
    """Return the levels that are far enough apart to be ticks on a logarithmic axis."""
    smallest = min(level for level in levels if level > 0)
    ratio, ticks = (levels[-1] / smallest) ** (1 / 10), [levels[0]]
    for level in levels[1:]:
        if level >= ratio * ticks[-1]:
            ticks.append(level)
    return ticks


def _heat(chart: Chart) -> Figure:
    columns, rows = (
        list(dict.fromkeys(point.x for point in chart.points)),
        list(_by_series(chart.points)),
    )
    labels = [_text(row, 24) for row in rows]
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
        [_text(column, 60) for column in columns],
        rotation=35,
        ha="right",
        rotation_mode="anchor",
    )
    axes.set_yticks(range(len(rows)), labels)
    axes.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(rows) - 0.5, -0.5), frame_on=False)
    axes.tick_params(length=0)
    return figure


def _scatter(chart: Chart, address: Callable[[Link], str]) -> Figure:
    figure = Figure((_WIDTH, 3.6))
    axes, key = figure.subplots(), _Key.of(chart.points)
    for (series, group), points in _by_line(chart.points).items():
        marks = axes.scatter(
            [float(point.x) for point in points],
            [point.y for point in points],
            s=16,
            color=key.colour(series),
            marker=key.marker(series, group)["marker"],
            alpha=0.7,
            linewidths=0,
        )
        marks.set_urls([address(point.link) if point.link else None for point in points])
    axes.set(xlabel=_text(chart.x_label), ylabel=_text(chart.y_label))
    key.add_legend(axes)
    return figure


_KINDS = {"bar": _bars, "forest": _bars, "line": _lines, "heat": _heat}
