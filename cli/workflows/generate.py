"""Drawing problems without running a model."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from reasonlab.core.bases import Split
from reasonlab.core.drawing import count_problems, draw
from reasonlab.core.preflight import sample_problems
from reasonlab.core.problems import Problem
from reasonlab.registry.building import Builder
from reasonlab.registry.discovery import Registry
from reasonlab.registry.specs import as_list, whole_number

log = logging.getLogger("reasonlab")


def generate(
    generator: Any, shift: Any, n: int | None, seed: int, split: Split, registry: Registry
) -> Iterator[Problem]:
    """The problems of every generator under every stack of shifts. All are checked first."""
    builder = Builder(registry)
    whole_number(seed, "A seed", 0)
    if n is not None:
        whole_number(n, "n, the number of problems,", 1)
    here = Path.cwd()
    generators = [g for one in as_list(generator) for g in builder.build("generator", one, here)]
    stacks = [s for one in as_list(shift or [None]) for s in builder.build_stacks(one, here)]
    pairs = [(one, stack) for one in generators for stack in stacks]
    for pair in pairs:
        sample_problems(*pair, n, split)
    return (problem for pair in pairs for problem in _counted(*pair, n, seed, split))


def _counted(
    generator: Any, stack: Any, n: int | None, seed: int, split: Split
) -> Iterator[Problem]:
    planned, given = count_problems(generator, stack, n, split), 0
    for problem in draw(generator, stack, seed=seed, split=split, n=planned):
        given += 1
        yield problem
    if stack and given < planned:
        log.info(
            "Skipped %d of %d problems, which could not be edited safely.", planned - given, planned
        )
