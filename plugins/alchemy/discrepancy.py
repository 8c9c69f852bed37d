"""The paper's measures of the distance between a test distribution and the training data."""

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
    """A test's distance from training. If `exact` is false, `total_variation` is an upper bound."""

    total_variation: float
    exact: bool
    complexity: float
    alignment: float


def measure(condition: Condition, weights: Weights = (1, 1, 1)) -> Discrepancy | None:
    """Return a condition's distance from its training data, or None unless both are `alchemy`."""
    if not condition.cells[0].training:
        return None
    cell = condition.run.components(condition.cells[0].cell_id)
    test = configured(cell.generator, cell.shifts)
    sources = [configured(s.generator, s.shifts) for stage in cell.train for s in stage.mix]
    trained = [source for source in sources if isinstance(source, Alchemy)]
    if not isinstance(test, Alchemy) or len(trained) < len(sources):
        return None
    # The probabilities below assume a single length and a single depth.
    if any(task.variants for task in (test, *trained)):
        return None
    problems = list(draw(cell.generator, cell.shifts, seed=cell.seed, n=_TEST_SAMPLE))
    items = [
        (tuple(p.factors["element"].split()), test.parse_chain(p.factors["chain"]))
        for p in problems
    ]
    unedited_share = fmean(
        problem.question == test.problem(*item).question
        for problem, item in zip(problems, items, strict=True)
    )
    last_stage = cell.train[-1]
    reasoning = condition.cells[0].reasoning
    unedited_sources = [
        (source.weight, generator)
        for source, generator in zip(last_stage.mix, trained[-len(last_stage.mix) :], strict=True)
        if not any(isinstance(shift, Edit) for shift in source.shifts)
    ]

    def training_probability(element: Element, chain: Chain) -> float:
        return sum(
            weight * _probability(task, test, element, chain) for weight, task in unedited_sources
        )

    # The overlap of distributions P and Q is the mean, under P, of min(1, Q / P). An edited test
    # problem never occurs in training, so the cap here is the share of unedited problems.
    overlap = fmean(
        min(unedited_share, training_probability(*item) / _probability(test, test, *item))
        for item in items
    )
    same_supervision = reasoning == (last_stage.supervision == "trace")
    training_templates = set().union(*(_templates(stage, test.symbols) for stage in cell.train))
    test_templates = Counter(
        _template(p.format.prompt(p, reasoning), test.symbols) for p in problems
    )
    nearest = [
        max(_cosine(template, other) for other in training_templates) for template in test_templates
    ]
    return Discrepancy(
        total_variation=1 - overlap if same_supervision else 1.0,
        exact=len(unedited_sources) == len(last_stage.mix),
        complexity=fmean(_complexity(test, trained, *item, weights) for item in items),
        alignment=fmean(nearest, list(test_templates.values())),
    )


def _has_chain(task: Alchemy, test: Alchemy, chain: Chain) -> bool:
    """Return whether `task` has this chain of `test`, with the same transformation at each step."""
    return chain in task.chains and all(
        task.transformations[place] == test.transformations[place] for place in chain
    )


def _probability(task: Alchemy, test: Alchemy, element: Element, chain: Chain) -> float:
    """Return the probability of an item under `task`, ignoring which elements are held out."""
    possible = _has_chain(task, test, chain) and element in task.elements
    return 1 / (task.elements.size * len(task.chains)) if possible else 0.0


def _complexity(
    test: Alchemy, trained: Sequence[Alchemy], element: Element, chain: Chain, weights: Weights
) -> float:
    """Return the weighted count of atoms in new positions, new transformations and new chains."""
    atoms = sum(
        not any(task.elements.occurs(atom, position) for task in trained)
        for position, atom in enumerate(element)
    )
    seen = [task.transformations[place] for task in trained for place in set().union(*task.chains)]
    steps = sum(test.transformations[place] not in seen for place in chain)
    composition = not any(_has_chain(task, test, chain) for task in trained)
    return weights[0] * atoms + weights[1] * steps + weights[2] * composition


def _template(prompt: str, symbols: Sequence[str]) -> tuple[str, ...]:
    """Return a prompt with its atoms masked, which leaves only its format."""
    return tuple("" if word in symbols else word for word in prompt.split())


def _templates(stage: Stage, symbols: Sequence[str]) -> set[tuple[str, ...]]:
    examples = islice(Lesson(stage, 0).examples(), _TRAIN_SAMPLE)
    return {_template(example.prompt, symbols) for example in examples}


@cache
def _embedding(template: tuple[str, ...]) -> tuple[Counter[object], float]:
    """Return the counts of unigrams and bigrams, and the norm of that vector."""
    counts: Counter[object] = Counter([*template, *pairwise((None, *template, None))])
    return counts, math.hypot(*counts.values())


def _cosine(first: tuple[str, ...], second: tuple[str, ...]) -> float:
    if first == second:
        return 1.0
    (a, norm), (b, other_norm) = _embedding(first), _embedding(second)
    return sum(count * b[key] for key, count in a.items()) / (norm * other_norm)
