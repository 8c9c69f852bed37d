"""A run that grows in rounds: the planner adds cells, and chooses the problems that each gets."""

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import attrs

from reasonlab.core.api.bases import BaseGenerator, BaseShift, adapt
from reasonlab.core.api.cells import Cell
from reasonlab.core.api.faults import PluginFailure
from reasonlab.core.api.options import describe
from reasonlab.core.api.problems import Problem
from reasonlab.core.api.protocols import Edit, Redraw
from reasonlab.core.api.randomness import derive_rng, digest
from reasonlab.core.api.sampling import configured
from reasonlab.core.engine.experiment import Experiment
from reasonlab.core.engine.sampling import as_posed, sources_of
from reasonlab.core.engine.sources import AnswerAssignment
from reasonlab.core.engine.summary import cell_records
from reasonlab.core.engine.tasks import Assignment
from reasonlab.core.engine.training import Checkpoint, plan_checkpoints
from reasonlab.core.store.cache import cache_folder
from reasonlab.core.store.directory import SPEC_FILE, read_stored
from reasonlab.core.store.files import write_json
from reasonlab.core.store.results import CellRecord

MAX_SOURCES = 20_000
"""The most problems of a data set, or of an endless generator, that are drawn on."""
# After this many useless problems in a row, an endless generator is taken to have no more.
_MAX_USELESS_IN_A_ROW = 300


def _question(problem: Problem) -> Hashable:
    return problem.question, problem.history


class Supply:
    """A generator's problems. A data set's are shuffled, since files are often sorted, and a
    question that it repeats comes once."""

    def __init__(self, cell: Cell, variant_shifts: Collection[str]) -> None:
        self._variant_shifts = variant_shifts
        size = adapt(configured(cell.generator, cell.shifts), BaseGenerator).size("test")
        self._rest: Iterator[Problem] = islice(sources_of(cell), MAX_SOURCES)
        self._drawn: list[Problem] = []
        self.size: int | None = None
        """The number of distinct questions, or None if they are endless."""
        self.variants: dict[str, list[Problem]] = {}
        """The variants that a file brings, by the id of their original. They are not drawn."""
        if size is not None:
            self._drawn = self._set_variants_aside(list(self._rest))
            self.size = len(self._drawn)
            derive_rng(cell.seed, "rounds").shuffle(self._drawn)

    def _set_variants_aside(self, problems: Sequence[Problem]) -> list[Problem]:
        """Return the distinct originals. A variant of a copy becomes one of the first."""
        by_id = {problem.id: problem for problem in problems}
        distinct: dict[Hashable, Problem] = {}
        variants = []
        for problem in problems:
            variant = problem.factors.get("variant")
            if isinstance(variant, Mapping) and variant.get("of") in by_id:
                variants.append((problem, variant))
            else:
                distinct.setdefault(_question(problem), problem)
        seen = set()
        for problem, variant in variants:
            original = distinct.get(_question(by_id[variant["of"]]))
            key = _question(problem), variant["shift"]
            if original and variant["shift"] in self._variant_shifts and key not in seen:
                seen.add(key)
                factors = {**problem.factors, "variant": {**variant, "of": original.id}}
                own = self.variants.setdefault(original.id, [])
                own.append(attrs.evolve(problem, factors=factors))
        return list(distinct.values())

    def get(self, index: int) -> Problem | None:
        self._drawn += islice(self._rest, max(0, index + 1 - len(self._drawn)))
        return self._drawn[index] if index < len(self._drawn) else None


@attrs.define(eq=False)
class Selection:
    """The source problems that one cell has been given, by id.

    `skipped` counts those that its shifts could not change. Repeated questions are passed over.
    The cell that `is_plain` holds the unchanged problems.
    """

    cell: Cell
    supply: Supply
    is_plain: bool = False
    chosen: dict[str, Problem] = attrs.field(factory=dict)
    skipped: int = 0
    exhausted: bool = False
    _examined: int = 0
    _last_chosen: int = 0
    _seen: set[Hashable] = attrs.field(factory=set)
    _posed_ids: dict[str, str] = attrs.field(factory=dict)

    @property
    def planned(self) -> int:
        return len(self.chosen) + self.skipped

    def grow(self, count: int) -> list[Problem]:
        """Choose up to `count` more problems that the cell's shifts change and leave answerable."""
        added: list[Problem] = []
        while len(added) < count and not self.exhausted:
            added += self._examine_next()
        return added

    def trace_id(self, source: Problem) -> str | None:
        """Return the id of a chosen problem as it is posed, if that is known."""
        return self._posed_ids.get(source.id) if self.cell.shifts else source.id

    def restore(self, planned: int) -> None:
        """Choose again what an earlier command chose."""
        while self.planned < planned and not self.exhausted:
            self._examine_next()

    def _examine_next(self) -> list[Problem]:
        useless = self._examined - self._last_chosen
        hopeless = self.supply.size is None and useless >= _MAX_USELESS_IN_A_ROW
        if hopeless or (source := self.supply.get(self._examined)) is None:
            self.exhausted = True
            return []
        self._examined += 1
        posed = self._pose(source)
        # Only a test of recital makes a new question of an original that has come before.
        recital = any(adapt(shift, BaseShift).axis == "recital" for shift in self.cell.shifts)
        question = _question(posed if posed and recital else source)
        if question in self._seen:
            return []
        self._seen.add(question)
        if posed is None:
            self.skipped += 1
            return []
        self._last_chosen = self._examined
        self._posed_ids[source.id] = posed.id
        added = [
            problem
            for problem in (source, *self.variants_of(source))
            if problem.id not in self.chosen
        ]
        self.chosen |= {problem.id: problem for problem in added}
        return added

    @cached_property
    def max_variants(self) -> int:
        """The most variants that come with one of its problems."""
        return max(map(len, self.supply.variants.values()), default=0) if self.is_plain else 0

    def variants_of(self, source: Problem) -> Sequence[Problem]:
        return self.supply.variants.get(source.id, ()) if self.is_plain else ()

    def _pose(self, source: Problem) -> Problem | None:
        """Return a problem as the model will get it, or None if it would test nothing."""
        posed = next(as_posed(self.cell, [source]), None)
        if posed is None or not posed.gold_follows:
            return None
        edited = any(isinstance(shift, Edit) for shift in self.cell.shifts)
        failed = isinstance(posed.structure, PluginFailure)
        return None if edited and not failed and _question(posed) == _question(source) else posed


class ProbeSource:
    """The cells of a probe, which start empty. `design` is stored in spec.json as `probe`.

    `templates` is an experiment with every test on each generator as it was given. Of a file's
    own variants, those with one of the `variant_shifts` are asked.
    """

    def __init__(
        self,
        templates: Experiment,
        design: dict[str, Any],
        fingerprint: str,
        variant_shifts: Collection[str],
    ) -> None:
        self.variant_shifts = variant_shifts
        self._templates, self.design, self._fingerprint = templates, design, fingerprint
        self.glossary = templates.glossary
        self.selections: dict[str, Selection] = {}
        self._supplies: dict[str, Supply] = {}
        self._records: list[CellRecord] = []

    @property
    def experiment(self) -> Experiment:
        cells = tuple(selection.cell for selection in self.selections.values())
        return attrs.evolve(self._templates, cells=cells)

    @property
    def records(self) -> list[CellRecord]:
        if len(self._records) != len(self.selections):
            self._records = cell_records(self.experiment.cells)
        return [
            attrs.evolve(record, planned=selection.planned, skipped=selection.skipped)
            for record, selection in zip(self._records, self.selections.values(), strict=True)
        ]

    def supply(self, cell: Cell) -> Supply:
        redraws = [describe(shift) for shift in cell.shifts if isinstance(shift, Redraw)]
        if (key := digest([describe(cell.generator), redraws])) not in self._supplies:
            self._supplies[key] = Supply(cell, self.variant_shifts)
        return self._supplies[key]

    def select(self, cell: Cell) -> Selection:
        """Return a cell's selection, and add the cell to the run if it is new."""
        if cell.id not in self.selections:
            # A design begins with a plain cell.
            asking = self._templates.cells[0].intervention
            is_plain = not cell.shifts and cell.intervention == asking
            self.selections[cell.id] = Selection(cell, self.supply(cell), is_plain)
        return self.selections[cell.id]

    def spec(self) -> dict[str, Any]:
        return {
            "probe": self.design,
            **self._templates.spec,
            "grid": [_grid(selection.cell) for selection in self.selections.values()],
            "inputs": self._templates.inputs,
            "fingerprint": self._fingerprint,
        }

    def update_spec(self, path: Path) -> None:
        """Store the cells that have been added, so that the spec always rebuilds the run."""
        stored, spec = read_stored(path, SPEC_FILE), self.spec()
        write_json(path / SPEC_FILE, stored | {key: spec[key] for key in ("probe", "grid")})

    def checkpoints(self, index: int) -> tuple[Checkpoint, ...]:
        cell = list(self.selections.values())[index].cell
        return plan_checkpoints(cell, self._templates, cache_folder()) if cell.train else ()

    def assign(self, index: int, done: frozenset[str], limit: int | None = None) -> Assignment:
        selection = list(self.selections.values())[index]
        chosen = list(selection.chosen.values())[:limit]
        # Answered problems are left out, or every round would edit all the earlier ones again.
        sources = [source for source in chosen if selection.trace_id(source) not in done]
        done = done.difference(map(selection.trace_id, chosen))
        return AnswerAssignment(
            selection.cell, len(sources), done, self.checkpoints(index), False, excerpt=sources
        )


def _grid(cell: Cell) -> Mapping[str, Any]:
    """Return a grid that adds just this cell to a spec which already has its baseline."""

    def labelled(component: Any, axis: str) -> dict[str, Any]:
        return {**describe(component), "label": cell.labels[axis]}

    stack = {"stack": [describe(shift) for shift in cell.shifts], "label": cell.labels["shift"]}
    return {
        "generator": labelled(cell.generator, "generator"),
        "model": labelled(cell.model, "model"),
        "shift": [stack] if cell.shifts else [],
        "intervention": [labelled(cell.intervention, "intervention")],
        **({"answer_format": describe(cell.format)} if cell.format else {}),
    }
