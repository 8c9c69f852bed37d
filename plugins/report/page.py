"""Filling the report's template, and writing its figures and tables beside it."""

import base64
import hashlib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
from markupsafe import Markup

from reasonlab.core import Run, Section, write_text
from reasonlab.plugins.report.browser import page_data
from reasonlab.plugins.toolkit.answers import split_sentences

_HERE = Path(__file__).parent


def write_report(run: Run, sections: Mapping[str, Section]) -> None:
    figures: dict[str, list[dict[str, Any]]] = {}
    tables: dict[str, list[Any]] = {}
    for label, section in sections.items():
        figures[label], tables[label] = _figures(run, label, section), []
        for number, table in enumerate((t for t in section.tables if t.rows), 1):
            stem = _stem(label, number, table.title)
            _save(run.folder("tables") / f"{stem}.csv", table.to_csv())
            tables[label].append((table, stem))

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters["encoded"] = lambda text: quote(text, errors="backslashreplace")
    script = "".join(
        (_HERE / f"{name}.js").read_text(encoding="utf-8")
        for name in ("saving", "threshold", "graph", "traces")
    )
    page = environment.get_template("report.jinja").render(
        run=run,
        name=run.path.resolve().name,
        lead=_lead(sections),
        sections=sections,
        figures=figures,
        tables=tables,
        saved=sum(len(run.scores(cell.cell_id).rows) for cell in run.cells),
        data=page_data(run),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    write_text(run.path / "report.html", page)


def _figures(run: Run, label: str, section: Section) -> list[dict[str, Any]]:
    figures = []
    for number, chart in enumerate((c for c in section.charts if c.points), 1):
        from reasonlab.plugins.report.charts import draw, themed

        stem = _stem(label, number, chart.title)
        svg = draw(chart, salt=stem)
        _save(run.folder("figures") / f"{stem}.svg", svg)
        figures.append({"title": chart.title, "stem": stem, "svg": Markup(themed(svg))})
    return figures


def _stem(label: str, number: int, title: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", f"{label} {number} {title}".lower())[:80]


def _save(path: Path, text: str) -> None:
    path.parent.mkdir(exist_ok=True)
    write_text(path, text)


def _lead(sections: Mapping[str, Section]) -> str:
    """The first two sentences of the findings, in the order of their analyses."""
    findings = (section.finding for section in sections.values() if section.finding)
    return " ".join([sentence for text in findings for sentence in split_sentences(text)][:2])
