"""The protocol of an analysis. It reads a stored `Run`, so it cannot be defined in `api`."""

from typing import Protocol

from reasonlab.core.api.protocols import Component
from reasonlab.core.api.sections import Section
from reasonlab.core.store.results import Run


class Analysis(Component, Protocol):
    """Turns a run into findings. `BaseAnalysis` has its optional members."""

    def analyse(self, run: Run) -> Section | None:
        """Return the result, or None if the run holds nothing to analyse."""
