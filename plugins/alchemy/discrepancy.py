"""The paper's measures of how far a test lies from training."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import islice, pairwise
from statistics import fmean

import attrs

from reasonlab.core import Edit, Element, Lesson, Stage, configured, draw
from reasonlab.plugins.alchemy.diversity import Chain
from reasonlab.plugins.alchemy.generator import Alchemy
from reasonlab.plugins.toolkit.stats import Condition

_TEST_SAMPLE = 500
_TRAIN_SAMPLE = 1000
Weights = tuple[float, float, float]


@attrs.frozen
class Discrepancy:
    """`exact` is false where `total_variation` is only an upper bound."""

    total_variation: float
    exact: bool
    complexity: float
    alignment: float


def measure(condition: Condition, weights: Weights = (1, 1, 1)) -> Discrepancy | None:
    """A condition's distance from its training; None unless both are `alchemy` tasks."""
    if not condition.cells[0].training:
        return None
    cell = condition.run.components(condition.cells[0].cell_id)
    test = configured(cell.generator, cell.shifts)
    sources = [configured(s.generator, s.shifts) for stage in cell.train for s in stage.mix]
    trained = [source for source in sources if isinstance(source, Alchemy)]
    if not isinstance(test, Alchemy) or len(trained) < len(sources):
        return None
    # The densities below are those of one length and one depth.
    if any(task.variants for task in (test, *trained)):
        return None
    problems = list(draw(cell.generator, cell.shifts, seed=cell.seed, n=_TEST_SAMPLE))
    items = [
        (tuple(p.factors["element"].split()), test.parse_chain(p.factors["chain"]))
        for p in problems
    ]
    unedited = fmean(
        problem.question == test.problem(*item).question
        for problem, item in zip(problems, items, strict=True)
    )
    last = cell.train[-1]
    reasoning = condition.cells[0].reasoning
    clean = [
        (source.weight, generator)
        for source, generator in zip(last.mix, trained[-len(last.mix) :], strict=True)
        if not any(isinstance(shift, Edit) for shift in source.shifts)
    ]
    # The overlap of two distributions is the mean, under one, of the smaller density ratio.
    overlap = fmean(
        min(
            unedited,
            sum(w * _chance(g, test, *item) for w, g in clean) / _chance(test, test, *item),
        )
        for item in items
    )
    same_lines = reasoning == (last.supervision == "trace")
    known = set().union(*(_templates(stage, test.symbols) for stage in cell.train))
    tested = Counter(_template(p.format.prompt(p, reasoning), test.symbols) for p in problems)
    nearest = [max(_cosine(template, other) for other in known) for template in tested]
    return Discrepancy(
        total_variation=1 - overlap * same_lines,
        exact=len(clean) == len(last.mix),
        complexity=fmean(_complexity(test, trained, *item, weights) for item in items),
        alignment=fmean(nearest, list(tested.values())),
    )


def _knows(task: Alchemy, test: Alchemy, chain: Chain) -> bool:
    """Whether a task has this chain of `test`, with the same meaning for each of its steps."""
    return chain in task.chains and all(
        task.transformations[p] == test.transformations[p] for p in chain
    )


def _chance(task: Alchemy, test: Alchemy, element: Element, chain: Chain) -> float:
    """The probability of an item under a task, before any element is held out."""
    possible = _knows(task, test, chain) and element in task.elements
    return 1 / (task.elements.size * len(task.chains)) if possible else 0.0


def _complexity(
    test: Alchemy, trained: Sequence[Alchemy], element: Element, chain: Chain, weights: Weights
) -> float:
    """Atoms new to their position, new transformations, and 1 for a new composition."""
    atoms = sum(
        not any(task.elements.occurs(atom, at) for task in trained)
        for at, atom in enumerate(element)
    )
    seen = [task.transformations[p] for task in trained for p in set().union(*task.chains)]
    steps = sum(test.transformations[place] not in seen for place in chain)
    composition = not any(_knows(task, test, chain) for task in trained)
    return weights[0] * atoms + weights[1] * steps + weights[2] * composition


def _template(prompt: str, symbols: Sequence[str]) -> tuple[str, ...]:
    """A prompt with its atoms masked: what is left is its format."""
    return tuple("" if word in symbols else word for word in prompt.split())


def _templates(stage: Stage, symbols: Sequence[str]) -> set[tuple[str, ...]]:
    examples = islice(Lesson(stage, 0).examples(), _TRAIN_SAMPLE)
    return {_template(example.prompt, symbols) for example in examples}


@cache
def _embedding(template: tuple[str, ...]) -> tuple[Counter[object], float]:
    """Counts of words and of neighbouring pairs, and the length of that vector."""
    counts: Counter[object] = Counter([*template, *pairwise((None, *template, None))])
    return counts, math.hypot(*counts.values())


def _cosine(first: tuple[str, ...], second: tuple[str, ...]) -> float:
    if first == second:
        return 1.0
    (a, length), (b, other_length) = _embedding(first), _embedding(second)
    return sum(count * b[key] for key, count in a.items()) / (length * other_length)
