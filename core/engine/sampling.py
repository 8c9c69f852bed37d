"""How many problems each cell draws, and the problems that it is tested on."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise
from typing import Any

import attrs

from reasonlab.core.api.bases import BaseFormat, BaseGenerator, Split, adapt
from reasonlab.core.api.cells import Cell
from reasonlab.core.api.errors import InputError
from reasonlab.core.api.faults import Blame, PluginFailure
from reasonlab.core.api.options import describe, shorthand
from reasonlab.core.api.problems import UNDETERMINED, Problem
from reasonlab.core.api.protocols import Edit, Generator, ModelEdit, Redraw, Shift, WrappingFormat
from reasonlab.core.api.randomness import digest
from reasonlab.core.api.sampling import (
    apply_edits,
    configured,
    generate_checked,
)
from reasonlab.core.api.validation import checked_problem

DEFAULT_N = 100
MAX_SKIPPED_IN_A_ROW = 1000
"""The search for editable synthetic problems stops after this many consecutive skips."""


def check_order(shifts: Sequence[Shift]) -> None:
    """Raise `InputError` if a `ModelEdit` comes before an `Edit`, since it always runs last."""
    edits: list[Any] = [shift for shift in shifts if isinstance(shift, Edit | ModelEdit)]
    for first, second in pairwise(edits):
        if isinstance(first, ModelEdit) and not isinstance(second, ModelEdit):
            names = [shift.name for shift in (first, second)]  # type: ignore[union-attr]
            raise InputError(
                f"Shift {names[0]!r} asks a model, so it must come last in its stack. "
                f"Write {names[1]}+{names[0]}."
            )


def count_problems(
    generator: Generator, shifts: Sequence[Shift], n: int | None, split: Split = "test"
) -> int:
    """Return the number of problems to test. `n` is the number asked for, if any."""
    generator = configured(generator, shifts)
    declared = adapt(generator, BaseGenerator)
    size, default = declared.size(split), declared.default_n
    if size is None:
        return n or default or DEFAULT_N
    if size == 0:
        raise InputError(f"Generator {shorthand(generator)!r} has no {split} problems.")
    # For a data set, n is an upper limit. A synthetic generator must supply all n.
    if n and n > size and default is not None:
        raise InputError(
            f"Asked for {n:,} {split} problems, but {shorthand(generator)!r} has only {size:,}. "
            f"Use -n {size} or fewer, or settings that make more problems."
        )
    return min(n or default or size, size)


def count_sources(
    generator: Generator, shifts: Sequence[Shift], wanted: int, seed: int, split: Split = "test"
) -> int:
    """Return how many problems to draw so that `wanted` remain after the edits, if possible."""
    generator = configured(generator, shifts)
    declared = adapt(generator, BaseGenerator)
    size = declared.size(split)
    if wanted == size or not any(isinstance(shift, Edit) for shift in shifts):
        return wanted
    synthetic = size is None or declared.default_n is not None
    drawn = kept = last_kept = 0

    def sources() -> Iterator[Problem]:
        nonlocal drawn
        for source in islice(generate_checked(generator, seed, split), size):
            if synthetic and drawn - last_kept >= MAX_SKIPPED_IN_A_ROW:
                return
            drawn += 1
            yield source

    try:
        for _ in islice(apply_edits(sources(), shifts, seed), wanted):
            kept, last_kept = kept + 1, drawn
    except PluginFailure:
        # The run will hit the same failure, after it has answered the problems before it.
        return max(wanted, drawn + 1)
    # The baseline answers every problem that is drawn, so trailing skipped problems are not counted
    # if the generator is synthetic or nothing was kept.
    return max(wanted, last_kept if synthetic or not kept else drawn)


def planned_counts(cells: Sequence[Cell]) -> list[int]:
    """Return how many problems each cell draws.

    An unedited cell draws enough to cover the originals of every edited cell that it is paired
    with.
    """
    counts: dict[tuple[str, str], int] = {}
    keys = []
    for cell in cells:
        redraws = [describe(shift) for shift in cell.shifts if isinstance(shift, Redraw)]
        edits = [describe(shift) for shift in cell.shifts if isinstance(shift, Edit | ModelEdit)]
        stream = digest([describe(cell.generator), redraws, cell.seed, cell.n])
        keys.append(key := (stream, digest(edits) if edits else ""))
        if key not in counts:
            wanted = count_problems(cell.generator, cell.shifts, cell.n)
            counts[key] = count_sources(cell.generator, cell.shifts, wanted, cell.seed)
    max_counts: dict[str, int] = {}
    for (stream, _), count in counts.items():
        max_counts[stream] = max(count, max_counts.get(stream, 0))
    return [counts[stream, edited] if edited else max_counts[stream] for stream, edited in keys]


def problems_of(cell: Cell, n: int | None) -> Iterator[Problem]:
    """Return a cell's test problems, in its answer format if it has one."""
    return as_posed(cell, islice(sources_of(cell), n))


def sources_of(cell: Cell) -> Iterator[Problem]:
    """Yield a cell's test problems, before any shift edits them."""
    yield from generate_checked(configured(cell.generator, cell.shifts), cell.seed, "test")


def excerpt_of(cell: Cell, start: int, stop: int) -> Iterable[Problem] | None:
    """Return a slice of `sources_of(cell)`, or None if the generator cannot skip ahead."""
    generator = configured(cell.generator, cell.shifts)
    return adapt(generator, BaseGenerator).excerpt(cell.seed, "test", start, stop)


def as_posed(cell: Cell, sources: Iterable[Problem]) -> Iterator[Problem]:
    """Return the problems after a cell's edits, and in its answer format if it has one."""
    problems = apply_edits(sources, cell.shifts, cell.seed)
    if (form := cell.format) is None:
        return problems
    adopt = adapt(form, BaseFormat).adopt

    def with_format(problem: Problem) -> Problem:
        if (cell.shifts or problem.gold == UNDETERMINED) and isinstance(
            problem.format, WrappingFormat
        ):
            return attrs.evolve(problem, format=problem.format.around(form))
        try:
            with Blame("Format", form):
                return checked_problem(adopt(attrs.evolve(problem, format=form)))
        except PluginFailure as failure:
            return attrs.evolve(problem, structure=failure)

    return map(with_format, problems)
