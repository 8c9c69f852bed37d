"""A run that grows in rounds: a driver chooses which problems each cell gets next."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import attrs

from reasonlab.core.api.bases import BaseGenerator, adapt
from reasonlab.core.api.cells import Cell
from reasonlab.core.api.faults import PluginFailure
from reasonlab.core.api.problems import Problem
from reasonlab.core.api.protocols import Edit, Redraw
from reasonlab.core.api.randomness import derive_rng
from reasonlab.core.api.sampling import configured
from reasonlab.core.engine.experiment import Experiment
from reasonlab.core.engine.sampling import as_posed, sources_of
from reasonlab.core.engine.sources import CellSource
from reasonlab.core.engine.tasks import Assignment
from reasonlab.core.store.directory import CELLS_FILE
from reasonlab.core.store.results import CellRecord, Run

MOST_SOURCES = 20_000
"""The most problems of a data set, or of an endless generator, that are drawn on."""
# Of an endless generator, a shift that changes none of this many is taken to change none.
_MOST_TRIES = 500


class Supply:
    """A generator's problems. A data set's are shuffled, since files are often sorted."""

    def __init__(self, cell: Cell) -> None:
        size = adapt(configured(cell.generator, cell.shifts), BaseGenerator).size("test")
        self._rest: Iterator[Problem] = islice(sources_of(cell), MOST_SOURCES)
        self._drawn: list[Problem] = []
        self.endless = size is None
        if not self.endless:
            self._drawn = list(self._rest)
            derive_rng(cell.seed, "rounds").shuffle(self._drawn)

    def get(self, place: int) -> Problem | None:
        self._drawn += islice(self._rest, max(0, place + 1 - len(self._drawn)))
        return self._drawn[place] if place < len(self._drawn) else None


@attrs.define(eq=False)
class Selection:
    """The source problems that one cell has been given, by id. `examined` counts the skipped
    too."""

    cell: Cell
    supply: Supply
    chosen: dict[str, Problem] = attrs.field(factory=dict)
    examined: int = 0
    skipped: int = 0
    exhausted: bool = False

    def grow(self, count: int, most_examined: int | None = None) -> list[Problem]:
        """Choose up to `count` more that the cell's shifts change and leave answerable."""
        added: list[Problem] = []
        while len(added) < count and self.examined != most_examined:
            hopeless = self.supply.endless and not self.chosen and self.examined >= _MOST_TRIES
            if hopeless or (source := self.supply.get(self.examined)) is None:
                self.exhausted = True
                break
            self.examined += 1
            if source.id in self.chosen:
                continue
            if self._is_usable(source):
                self.chosen[source.id] = source
                added.append(source)
            else:
                self.skipped += 1
        return added

    def _is_usable(self, source: Problem) -> bool:
        posed = next(as_posed(self.cell, [source]), None)
        if posed is None or not posed.gold_follows:
            return False
        if isinstance(posed.structure, PluginFailure):
            return True
        edited = any(isinstance(shift, Edit) for shift in self.cell.shifts)
        return not edited or (posed.question, posed.history) != (source.question, source.history)


class RoundSource(CellSource):
    """Cells that start empty. Each one's `planned` is what it has been given so far."""

    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment)
        self._declared: Sequence[CellRecord] = self.records
        supplies: dict[tuple[int, ...], Supply] = {}
        self.selections = []
        for cell in experiment.cells:
            redraws = (id(shift) for shift in cell.shifts if isinstance(shift, Redraw))
            if (key := (id(cell.generator), *redraws)) not in supplies:
                supplies[key] = Supply(cell)
            self.selections.append(Selection(cell, supplies[key]))
        self.refresh()

    def refresh(self) -> None:
        """Bring the records up to date with the selections."""
        self.records = [
            attrs.evolve(record, planned=len(one.chosen) + one.skipped, skipped=one.skipped)
            for record, one in zip(self._declared, self.selections, strict=True)
        ]

    def stored_counts(self, path: Path) -> dict[str, int]:
        """How many problems each cell had been given when the run in `path` last stopped."""
        cells = Run(path).cells if (path / CELLS_FILE).exists() else []
        return {cell.cell_id: cell.planned for cell in cells}

    def assign(self, place: int, done: frozenset[str], limit: int | None = None) -> Assignment:
        sources = list(self.selections[place].chosen.values())[:limit]
        whole = super().assign(place, done, None)
        return attrs.evolve(whole, n=len(sources), excerpt=sources)  # type: ignore[misc]
