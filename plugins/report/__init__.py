"""report.html: one file that works offline, with its figures beside it as SVG."""

from collections.abc import Mapping
from pathlib import Path

from reasonlab.core import Run, Section, hookimpl


@hookimpl
def reasonlab_report(run: Run, sections: Mapping[str, Section]) -> None:
    from reasonlab.plugins.report.page import write_report

    write_report(run, sections)


@hookimpl
def reasonlab_page(run: Run, sections: Mapping[str, Section], path: Path) -> bool:
    from reasonlab.plugins.report.page import write_page

    write_page(run, sections, path)
    return True
