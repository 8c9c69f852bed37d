"""Drawing problems without having a model answer them."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from reasonlab.core.api.bases import BaseShift, Split, adapt
from reasonlab.core.api.errors import InputError, ReasonlabError
from reasonlab.core.api.messages import Completion
from reasonlab.core.api.options import models_in
from reasonlab.core.api.problems import Problem
from reasonlab.core.api.sampling import draw_with_failures, without_failures
from reasonlab.core.engine import answering
from reasonlab.core.engine.preflight import sample_problems
from reasonlab.core.engine.sampling import count_problems, count_sources
from reasonlab.core.engine.scheduler import Job
from reasonlab.core.engine.tasks import Caller
from reasonlab.core.store.cache import CallCache, cache_folder
from reasonlab.registry.building import Builder
from reasonlab.registry.discovery import Registry
from reasonlab.registry.specs import as_list, whole_number

log = logging.getLogger("reasonlab")


class Drawn(NamedTuple):
    """A problem, with the generator and the stack of shifts that it came from."""

    problem: Problem
    generator: Any
    stack: Sequence[Any]


def generate_rows(
    generator: Any, shift: Any, n: int | None, seed: int, split: Split, registry: Registry
) -> Iterator[dict[str, Any]]:
    """Return the problems as rows. A shifted one is a variant, as the generator `file` reads it."""
    return (
        problem.to_json() | (shift_columns(problem, stack) if problem.source_id else {})
        for problem, _, stack in draw_all(generator, shift, n, seed, split, registry)
    )


def shift_columns(problem: Problem, stack: Sequence[Any]) -> dict[str, Any]:
    axes = {adapt(shift, BaseShift).axis for shift in stack} or {None}
    return {
        "shift": "+".join(shift.name for shift in stack) or None,
        "axis": axes.pop() if len(axes) == 1 else "several",
        "shortcut": problem.factors.get("shortcut"),
    }


def generate(
    generator: Any, shift: Any, n: int | None, seed: int, split: Split, registry: Registry
) -> Iterator[Problem]:
    return (drawn.problem for drawn in draw_all(generator, shift, n, seed, split, registry))


def draw_all(
    generator: Any, shift: Any, n: int | None, seed: int, split: Split, registry: Registry
) -> Iterator[Drawn]:
    """Check each generator with each stack of shifts, then return the problems of each pair."""
    if split not in ("train", "test"):
        raise InputError(f"The split must be 'train' or 'test', but is {split!r}.")
    builder = Builder(registry)
    whole_number(seed, "A seed", 0)
    if n is not None:
        whole_number(n, "n, the number of problems,", 1)
    cwd = Path.cwd()
    generators = [
        built for spec in as_list(generator) for built in builder.build("generator", spec, cwd)
    ]
    stacks = [
        stack for spec in as_list(shift or [None]) for stack in builder.build_stacks(spec, cwd)
    ]
    pairs = [(source, stack) for source in generators for stack in stacks]
    for shift in (shift for stack in stacks for shift in answering.model_edits(stack)):
        if not models_in(shift):
            raise InputError(
                f"Shift {shift.name!r} asks a model, and `generate` has none of its own. Name "
                f"one, as in --shift '{shift.name}:model=[openai:NAME,base_url=URL]'."
            )
    for pair in pairs:
        sample_problems(*pair, n, split)
    caller = Caller(builder.packages(stacks), CallCache(cache_folder()), reuse=True)
    return (
        Drawn(problem, *pair)
        for pair in pairs
        for problem in _draw_and_log_skips(*pair, n, seed, split, caller)
    )


def _draw_and_log_skips(
    generator: Any, stack: Any, n: int | None, seed: int, split: Split, caller: Caller
) -> Iterator[Problem]:
    requested, produced = count_problems(generator, stack, n, split), 0
    planned = count_sources(generator, stack, requested, seed, split)
    problems = without_failures(draw_with_failures(generator, stack, seed, split, planned))
    if edits := answering.model_edits(stack):
        problems = _apply_model_edits(list(problems), edits, seed, caller)
    for problem in problems:
        produced += 1
        yield problem
    if stack and produced < planned:
        log.info(
            "Skipped %d of %d problems, which could not be edited safely.",
            planned - produced,
            planned,
        )


def _apply_model_edits(
    problems: Sequence[Problem], edits: Sequence[Any], seed: int, caller: Caller
) -> Iterator[Problem]:
    results: dict[str, Problem | Completion | None] = {}

    def job(problem: Problem) -> Job:
        results[problem.id] = yield from answering.rewrite(edits, None, problem, seed)

    caller.drive(map(job, problems))
    for result in (results[problem.id] for problem in problems):
        if isinstance(result, Completion):
            raise ReasonlabError(str(result.error))
        if result is not None:
            yield result
