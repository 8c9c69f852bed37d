"""Filling the report's template, and writing its figures and tables beside it."""

import base64
import hashlib
import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from types import CodeType
from typing import Any, ClassVar
from urllib.parse import quote

import jinja2
from jinja2.bccache import Bucket
from markupsafe import Markup, escape

from reasonlab.core import (
    CellRecord,
    Link,
    Run,
    Section,
    Version,
    counted,
    visible,
    write_bytes,
    write_text,
)
from reasonlab.plugins.report.browser import CHUNK_SIZE, MAX_BYTES, MAX_TRACES, pack
from reasonlab.plugins.report.differences import Piece, marked
from reasonlab.plugins.report.maths import MAX_FORMULAS, Typesetter
from reasonlab.plugins.report.opening import examples
from reasonlab.plugins.report.thresholds import thresholds
from reasonlab.plugins.toolkit.graph import MAX_NODES
from reasonlab.plugins.toolkit.presenting import Glossary, condensed, model_of, text_of
from reasonlab.plugins.toolkit.text import split_sentences

_HERE = Path(__file__).parent
_SCRIPTS = ("saving", "tables", "threshold", "graph", "trace", "store", "traces")


class _CompiledTemplates(jinja2.BytecodeCache):
    """Keeps templates in memory, since compiling them takes longer than filling a small page."""

    _code: ClassVar[dict[str, CodeType | None]] = {}

    def load_bytecode(self, bucket: Bucket) -> None:
        bucket.code = self._code.get(bucket.checksum)

    def dump_bytecode(self, bucket: Bucket) -> None:
        self._code[bucket.checksum] = bucket.code


def write_report(run: Run, sections: Mapping[str, Section]) -> None:
    write_page(run, sections, run.path / "report.html", saves_files=True)


def write_page(
    run: Run, sections: Mapping[str, Section], path: Path, saves_files: bool = False
) -> None:
    """Write one page. With `saves_files`, its figures and tables also go into the run's folders."""
    glossary, typesetter = Glossary(run.terms), Typesetter()
    opening_examples = list(examples(run))
    headlines = _headlines(sections)
    opening = [
        *headlines,
        run.spec["description"],
        *(f"{example['where']} {example['trace'].question}" for example in opening_examples),
    ]
    parts = {
        label: {
            "figures": _figures(run, label, section, saves_files),
            "tables": _tables(run, label, section, saves_files),
            "terms": {**section.terms, **glossary.terms_in(text_of(section))},
            "finding": [line for line in section.finding.splitlines() if line not in headlines],
        }
        for label, section in sections.items()
    }
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE),
        bytecode_cache=_CompiledTemplates(),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters.update(
        encoded=lambda text: quote(text, errors="backslashreplace"),
        typeset=typesetter.html,
        shortened=typesetter.shortened_html,
        compared=_compared,
        count_of=partial(_count_of, run),
        address=partial(_address, run),
        counted=counted,
        with_code=_with_code,
    )
    script = "".join((_HERE / f"{name}.js").read_text(encoding="utf-8") for name in _SCRIPTS)
    packed = pack(run, typesetter)
    data = {
        "cells": [visible(cell.label) for cell in run.cells],
        "models": [visible(model_of(run, cell)) for cell in run.cells],
        "systems": [_system_message(cell) for cell in run.cells],
        "scorers": list(run.scorers),
        "saved": packed.saved,
        "maxNodes": MAX_NODES,
        "chunkSize": CHUNK_SIZE,
        "thresholds": list(thresholds(run)),
    }
    page = environment.get_template("report.jinja").render(
        run=run,
        name=run.path.resolve().name,
        headlines=headlines,
        examples=opening_examples,
        opening_terms=glossary.terms_in(" ".join(opening)),
        sections=sections,
        parts=parts,
        data=data,
        packed=packed,
        limits={"traces": MAX_TRACES, "bytes": MAX_BYTES, "formulas": MAX_FORMULAS},
        untypeset=typesetter.hit_limit,
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    write_text(path, page)


def _system_message(cell: CellRecord) -> str:
    """Return the system message that a model's own option adds, which is in no trace's turns."""
    return visible(cell.cell["model"]["options"].get("system") or "")


def _compared(versions: Sequence[Version]) -> list[tuple[Version, list[Piece]]]:
    """Return each version with its question in pieces, which mark how the first two differ."""
    first, last = marked(versions[0].question, versions[-1].question)
    return list(zip(versions, [first, last], strict=False))


def _count_of(run: Run, link: Link) -> int:
    return sum(map(len, run.tags.get(link.tag, {}).values()))


def _with_code(text: str) -> Markup:
    """Return the text as escaped HTML, with each span between backticks marked as code."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(visible(text)))))


def _address(run: Run, link: Link) -> str:
    """Return the URL fragment at which the page shows a link's traces."""
    indices = [str(i) for i, cell in enumerate(run.cells) if cell.cell_id in link.cell_ids]
    cells = ",".join(indices) if len(indices) < len(run.cells) else ""
    filters = {"trace": link.id, "cell": cells, "show": link.tag, "factor": link.factor}
    filters["scorer"] = link.scorer if len(run.scorers) > 1 else ""
    pairs = (
        f"{key}={quote(visible(value), safe=',:', errors='replace')}"
        for key, value in filters.items()
        if value
    )
    return f"#{'&'.join(pairs) or 'show='}"


def _figures(run: Run, label: str, section: Section, saves_files: bool) -> list[dict[str, Any]]:
    figures = []
    for number, chart in enumerate((c for c in section.charts if c.points), 1):
        from reasonlab.plugins.report.charts import draw

        stem = _stem(label, number, chart.title)
        drawn = draw(chart, stem, partial(_address, run))
        if saves_files:
            write_text(run.folder("figures") / f"{stem}.svg", drawn.svg)
            write_bytes(run.folder("figures") / f"{stem}.pdf", drawn.pdf)
        pdf, svg = base64.b64encode(drawn.pdf).decode(), Markup(drawn.inline)
        figures.append(
            {"title": chart.title, "stem": stem, "svg": svg, "pdf": pdf, "note": drawn.note}
        )
    return figures


def _tables(run: Run, label: str, section: Section, saves_files: bool) -> list[dict[str, Any]]:
    tables = []
    for number, table in enumerate((t for t in section.tables if t.rows), 1):
        stem, text = _stem(label, number, table.title), table.to_csv()
        if saves_files:
            write_text(run.folder("tables") / f"{stem}.csv", text)
        short, shared = condensed(table)
        tables.append({"table": short, "shared": shared, "stem": stem, "csv": text})
    return tables


def _stem(label: str, number: int, title: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", f"{label} {number} {title}".lower())[:80]


def _headlines(sections: Mapping[str, Section]) -> list[str]:
    """Return the first finding's headlines, or else the first sentence of each of its lines."""
    # How the answers were graded is a caveat, so it never becomes the headline.
    leading = (s for label, s in sections.items() if label != "grading" and s.finding)
    if (first := next(leading, None)) is None:
        return []
    lines = first.finding.splitlines()
    return [*first.headlines] or [text for line in lines for text in split_sentences(line)[:1]]
