"""report.html: one file that works offline, with its figures beside it as SVG."""

from collections.abc import Mapping

from reasonlab.core import Run, Section, hookimpl


@hookimpl
def reasonlab_report(run: Run, sections: Mapping[str, Section]) -> None:
    from reasonlab.plugins.report.page import write_report

    write_report(run, sections)
