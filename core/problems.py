"""Drawing problems from a generator through a stack of shifts."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import attrs

from reasonlab.core.errors import InputError
from reasonlab.core.options import shorthand
from reasonlab.core.protocols import Edit, Generator, Redraw, Shift, Split
from reasonlab.core.randomness import derive_rng
from reasonlab.core.records import Problem

DEFAULT_N = 100


def check_needs(kind: str, component: Any, generator: Generator) -> None:
    if missing := sorted(set(getattr(component, "needs", ())) - set(generator.provides)):
        raise InputError(
            f"{kind.capitalize()} {component.name!r} needs {', '.join(missing)} segments, but "
            f"generator {generator.name!r} gives only: {', '.join(generator.provides)}. "
            f"Run `reasonlab plugins {kind}` to see what each {kind} needs."
        )


def configured(generator: Generator, shifts: Sequence[Shift]) -> Generator:
    """The generator after every shift in the stack that changes its settings."""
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


def size_of(generator: Generator, split: Split) -> int | None:
    size = getattr(generator, "size", None)
    return size(split) if callable(size) else None


def count_problems(
    generator: Generator, shifts: Sequence[Shift], n: int | None, split: Split = "test"
) -> int:
    """How many problems to draw when the user asked for `n`, or did not say."""
    generator = configured(generator, shifts)
    size = size_of(generator, split)
    default: int | None = getattr(generator, "default_n", None)
    if size is None:
        return n or default or DEFAULT_N
    if size == 0:
        raise InputError(f"Generator {shorthand(generator)!r} has no {split} problems.")
    # For a data set, n is a limit. For made-up problems it is an order that must be met.
    if n and n > size and default is not None:
        raise InputError(
            f"Asked for {n:,} {split} problems, but {shorthand(generator)!r} has only {size:,}. "
            f"Use -n {size} or fewer, or settings that make more problems."
        )
    return min(n or default or size, size)


def draw(
    generator: Generator,
    shifts: Sequence[Shift] = (),
    *,
    seed: int = 0,
    split: Split = "test",
    n: int | None = None,
) -> Iterator[Problem]:
    """The first `n` problems under a stack of shifts, less those that an edit skips."""
    problems = islice(configured(generator, shifts).generate(seed, split), n)
    edits: list[Any] = [shift for shift in shifts if isinstance(shift, Edit)]
    if not edits:
        yield from problems
        return
    suffix = "+".join(edit.name for edit in edits)
    for source in problems:
        problem = source
        for place, edit in enumerate(edits):
            # Options stay out of the stream's key, so that the levels of a sweep share their luck.
            problem = edit.apply(problem, derive_rng(seed, edit.name, place, source.id))
            if problem is None:
                break
        else:
            yield attrs.evolve(problem, id=f"{source.id}~{suffix}", source_id=source.id)
