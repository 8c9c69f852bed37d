"""Filling the report's template."""

import re
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from reasonlab.core import Run, Section, Trace, write_text
from reasonlab.plugins.report.charts import draw, themed

_EXAMPLE_CELLS = 24
_EXAMPLES_SCANNED = 200


def write_report(run: Run, sections: Mapping[str, Section]) -> None:
    folder = run.path / "figures"
    figures: dict[str, list[dict[str, Any]]] = {}
    for label, section in sections.items():
        figures[label] = []
        for number, chart in enumerate((c for c in section.charts if c.points), 1):
            stem = re.sub(r"[^a-z0-9]+", "-", f"{label} {number} {chart.title}".lower())[:80]
            svg = draw(chart, salt=stem)
            folder.mkdir(exist_ok=True)
            write_text(folder / f"{stem}.svg", svg)
            figures[label].append({"title": chart.title, "svg": Markup(themed(svg))})
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    saved = sum(len(run.scores(cell.cell_id).rows) for cell in run.cells)
    page = environment.get_template("report.jinja").render(
        run=run,
        name=run.path.resolve().name,
        sections=sections,
        figures=figures,
        saved=saved,
        planned=sum(cell.planned - cell.skipped for cell in run.cells),
        examples=_examples(run),
    )
    write_text(run.path / "report.html", page)


def _examples(run: Run) -> list[tuple[str, list[Trace]]]:
    """For each cell of the first seed, its first trace of each outcome."""
    cells = [cell for cell in run.cells if cell.seed == run.cells[0].seed][:_EXAMPLE_CELLS]
    examples = []
    for cell in cells:
        firsts: dict[object, Trace] = {}
        for trace in islice(run.traces(cell.cell_id), _EXAMPLES_SCANNED):
            firsts.setdefault((trace.status, trace.correct), trace)
        if firsts:
            examples.append((cell.label, list(firsts.values())))
    return examples
