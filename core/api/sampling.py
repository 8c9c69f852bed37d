"""Drawing problems from a generator through a stack of shifts."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import attrs

from reasonlab.core.api.bases import BaseShift, Split, adapt
from reasonlab.core.api.errors import InputError
from reasonlab.core.api.faults import Blame, FailureGuard, PluginFailure
from reasonlab.core.api.options import shorthand
from reasonlab.core.api.problems import Problem
from reasonlab.core.api.protocols import Edit, Generator, ModelEdit, Redraw, Shift
from reasonlab.core.api.randomness import derive_rng
from reasonlab.core.api.validation import checked_problem

log = logging.getLogger("reasonlab")


def check_needs(kind: str, component: Any, generator: Generator) -> None:
    """Raise `InputError` if the component needs a segment role that the generator lacks."""
    needs = adapt(component, BaseShift).needs
    if missing := sorted(set(needs) - set(generator.provides)):
        raise InputError(
            f"{kind.capitalize()} {component.name!r} needs {', '.join(missing)} segments, but "
            f"generator {generator.name!r} gives only: {', '.join(generator.provides)}. "
            f"Run `reasonlab plugins {kind}` to see what each {kind} needs."
        )


def configured(generator: Generator, shifts: Sequence[Shift]) -> Generator:
    """Return the generator after every `Redraw` in the stack has changed its settings."""
    for shift in shifts:
        check_needs("shift", shift, generator)
        if isinstance(shift, Redraw):
            try:
                generator = shift.configure(generator)
            except InputError:
                raise
            except ValueError as error:
                raise InputError(
                    f"Shift {shorthand(shift)!r} does not fit generator {generator.name!r}: "
                    f"{error}."
                ) from error
    return generator


def draw(
    generator: Generator,
    shifts: Sequence[Shift] = (),
    *,
    seed: int = 0,
    split: Split = "test",
    n: int | None = None,
) -> Iterator[Problem]:
    """Yield the first `n` problems under a stack of shifts, except those that an edit skips."""
    for problem in draw_with_failures(generator, shifts, seed, split, n):
        if isinstance(problem.structure, PluginFailure):
            raise problem.structure
        yield problem


def draw_with_failures(
    generator: Generator, shifts: Sequence[Shift], seed: int, split: Split, n: int | None
) -> Iterator[Problem]:
    """Like `draw`, but if a shift fails, yield the problem with the failure as its `structure`."""
    return apply_edits(
        islice(generate_checked(configured(generator, shifts), seed, split), n), shifts, seed
    )


def without_failures(problems: Iterable[Problem]) -> Iterator[Problem]:
    """Leave out the problems that a shift failed on, with a warning. Stop if it fails on most."""
    guard = FailureGuard()
    for problem in problems:
        guard.started += 1
        if isinstance(failure := problem.structure, PluginFailure):
            guard.add(failure)
            log.warning("%s fails on some problems, which are left out.", failure.plugin)
        else:
            yield problem


def generate_checked(generator: Generator, seed: int, split: Split) -> Iterator[Problem]:
    """Yield the generator's problems, validated. Any failure names the generator."""
    count = 0
    try:
        with Blame("Generator", generator):
            for problem in generator.generate(seed, split):
                yield checked_problem(problem)
                count += 1
    except PluginFailure as failure:
        message = f"{failure} after {count:,} problems, and a failed generator cannot resume."
        raise PluginFailure(message, failure.plugin, failure.traceback) from failure


def apply_edits(
    problems: Iterable[Problem], shifts: Sequence[Shift], seed: int
) -> Iterator[Problem]:
    """Yield each problem after the stack's edits, with an id that names them."""
    edits: list[Any] = [shift for shift in shifts if isinstance(shift, Edit | ModelEdit)]
    if not edits:
        yield from problems
        return
    suffix = "+".join(edit.name for edit in edits)
    # A `ModelEdit` only adds its name to the id here. It rewrites the problem later, just before
    # the problem is answered.
    edits = [edit for edit in edits if not isinstance(edit, ModelEdit)]
    for source in problems:
        problem: Any = source
        for index, edit in enumerate(edits):
            # The seed leaves out the options, so that every level of a sweep makes the same random
            # draws and the levels are paired.
            try:
                with Blame("Shift", edit):
                    problem = edit.apply(problem, derive_rng(seed, edit.name, index, source.id))
                    problem = None if problem is None else checked_problem(problem)
            except PluginFailure as failure:
                problem = attrs.evolve(source, structure=failure)
                yield attrs.evolve(problem, id=f"{source.id}~{suffix}", source_id=source.id)
                break
            if problem is None:
                break
        else:
            yield attrs.evolve(problem, id=f"{source.id}~{suffix}", source_id=source.id)
