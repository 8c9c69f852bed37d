"""The checks on an experiment that can be made before a model loads."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from reasonlab.core.api.bases import BaseBackend, BaseComponent, BaseIntervention, Split, adapt
from reasonlab.core.api.cells import Cell
from reasonlab.core.api.errors import InputError
from reasonlab.core.api.faults import Blame, PluginFailure, majority_failure
from reasonlab.core.api.options import is_component, shorthand, walk
from reasonlab.core.api.problems import Problem, example_of
from reasonlab.core.api.protocols import Generator, ModelEdit, Redraw, Shift
from reasonlab.core.api.sampling import check_needs, configured, draw_with_failures
from reasonlab.core.api.training import Trainable
from reasonlab.core.engine.experiment import Experiment
from reasonlab.core.engine.sampling import check_order, count_problems, count_sources, problems_of

log = logging.getLogger("reasonlab")

_SAMPLE_SIZE = 16


def check_components(value: Any) -> None:
    """Run `check()` once on each component in `value`, nested ones included."""
    for part in {id(part): part for part in walk(value) if is_component(part)}.values():
        with Blame("Component", part):
            adapt(part, BaseComponent).check()


def sample_problems(
    generator: Generator, shifts: Sequence[Shift], n: int | None, split: Split = "test"
) -> list[Problem]:
    """Return a few problems, to check that the stack of shifts applies to the generator."""
    check_components((configured(generator, shifts), *shifts))
    check_order(shifts)
    wanted = min(count_problems(generator, shifts, n, split), _SAMPLE_SIZE)
    count = count_sources(generator, shifts, wanted, 0, split)
    problems = _usable_problems(
        islice(draw_with_failures(generator, shifts, 0, split, count), _SAMPLE_SIZE)
    )
    stack = "+".join(map(shorthand, shifts))
    if not problems:
        message = f"Generator {shorthand(generator)!r} gives no {split} problems"
        if shifts:
            message += (
                f" that shift {stack!r} can edit. "
                "Run `reasonlab plugins shift` to see what each shift works on"
            )
        raise InputError(f"{message}.")
    only_redraws = bool(shifts) and all(isinstance(shift, Redraw) for shift in shifts)
    if only_redraws and split == "test" and configured(generator, shifts) == generator:
        log.warning("Shift %r changes nothing in %r.", stack, shorthand(generator))
    return problems


def _usable_problems(sample: Iterable[Problem]) -> list[Problem]:
    """Return the problems that no plugin failed on. Raise if plugins failed on all of them."""
    problems: list[Problem] = []
    try:
        for problem in sample:
            problems.append(problem)
    except PluginFailure:
        if not problems:
            raise
    usable = [problem for problem in problems if not isinstance(problem.structure, PluginFailure)]
    if problems and not usable:
        raise majority_failure(problems[-1].structure, len(problems), len(problems))
    return usable


def preflight(experiment: Experiment) -> None:
    """Raise an error for anything that would keep the experiment from running."""
    # Cells that differ only in their seed have the same settings, so one seed is enough.
    cells = [cell for cell in experiment.cells if cell.seed == experiment.cells[0].seed]
    samples: dict[Any, list[Problem]] = {}

    def sample(
        generator: Generator, shifts: Sequence[Shift], n: int | None, split: Split
    ) -> list[Problem]:
        key = (id(generator), tuple(map(id, shifts)), n, split)
        if key not in samples:
            samples[key] = sample_problems(generator, shifts, n, split)
        return samples[key]

    for cell in cells:
        check_needs("intervention", cell.intervention, cell.generator)
        problems = sample(cell.generator, cell.shifts, cell.n, "test")
        if cell.format:
            count = count_sources(cell.generator, cell.shifts, len(problems), cell.seed)
            problems = _usable_problems(problems_of(cell, count))
        intervention = adapt(cell.intervention, BaseIntervention)
        intervention.check_problems(problems)
        _check_examples_fit(cell, problems, intervention.reasoning)
        for stage in cell.train:
            if not isinstance(cell.model, Trainable):
                raise InputError(
                    f"Model {cell.model.name!r} cannot be trained, but the spec has training "
                    "stages. Choose a model that can, or a spec without `train`."
                )
            adapt(cell.model, BaseBackend).check_stage(stage)
            for source in stage.mix:
                if any(isinstance(shift, ModelEdit) for shift in source.shifts):
                    raise InputError(
                        "A shift that asks a model cannot make training data during a run. Write "
                        "its problems to a file with `reasonlab generate`, and train on that."
                    )
                problems = sample(source.generator, source.shifts, None, "train")
                _check_examples_fit(cell, problems, stage.supervision == "trace")
    # Models come last: checking one may need the network.
    check_components([cell.intervention for cell in cells] + [*experiment.analyses])
    check_components([*experiment.scorers] + [(cell.format, cell.model) for cell in cells])


def _check_examples_fit(cell: Cell, problems: Sequence[Problem], reasoning: bool) -> None:
    for problem in problems:
        # A format that fails on this problem is recorded when the run reaches it.
        with suppress(PluginFailure), Blame("Format", problem.format):
            adapt(cell.model, BaseBackend).check_example(example_of(problem, reasoning))
