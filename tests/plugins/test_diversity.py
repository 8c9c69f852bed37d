"""Diversity in training, the tasks that it holds out, and the transition to generalisation."""

import re
from itertools import islice

import attrs
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reasonlab
from reasonlab.core import Completion, InputError, draw, wilson
from reasonlab.plugins.alchemy.generator import Alchemy
from reasonlab.plugins.alchemy.shifts import Length, Task, Unseen
from reasonlab.plugins.alchemy.symbols import Atbash, Cycle, Deal, Reverse, Rot, Swap
from reasonlab.plugins.alchemy.transition import transition

FIVE = (Rot(), Cycle(), Reverse(), Swap(), Deal())


def seen(factor, generator, *shifts, split="train"):
    return {problem.factors[factor] for problem in draw(generator, shifts, split=split, n=600)}


def test_the_new_transformations_do_what_they_say():
    word, letters = tuple("APPLE"), "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

    results = [
        "".join(transformation.apply(word, letters))
        for transformation in (Swap(), Deal(), Atbash())
    ]

    assert results == ["PAPLE", "PLAPE", "ZKKOV"]


@given(st.integers(1, 22))
def test_more_diversity_adds_compositions_and_the_same_ones_stay_unseen(count):
    task = Alchemy(transformations=FIVE, diversity=count)

    trained, tested = seen("chain", task), seen("chain", task, Unseen(), split="test")

    assert len(trained) == count
    assert tested == seen("chain", attrs.evolve(task, diversity=22), Unseen())
    assert not trained & tested
    assert trained <= seen("chain", attrs.evolve(task, diversity=count + 1))


def test_no_seen_composition_gives_the_answers_of_an_unseen_one():
    task = Alchemy(transformations=FIVE, diversity=22)
    element = tuple("ABCD")

    answers = {task.steps(element, chain)[-1] for chain in task.chains} | {"A B C D"}

    assert all(task.steps(element, chain)[-1] not in answers for chain in task.unseen(False).chains)


def test_after_eight_pairs_the_ninth_is_the_papers():
    assert seen("chain", Alchemy(diversity=8), Unseen()) == {"f2f2"}


@pytest.mark.parametrize("varied", ["length", "depth"])
def test_lengths_and_depths_spread_around_the_unseen_one(varied):
    task = Alchemy(length=3, depth=3, diversity=5, varied=varied)

    assert seen(varied, task) == {1, 2, 4, 5, 6}
    assert seen(varied, task, Unseen()) == {3}
    assert seen(varied, task, Unseen("beyond")) == {7}
    ids = [problem.id for problem in islice(task.generate(0, "test"), 5000)]
    assert len(ids) == len(set(ids)) == min(5000, task.size("test"))


def test_a_shift_that_names_a_chain_or_a_length_gets_it():
    assert seen("chain", Alchemy(diversity=4), Task(("f3f3",))) == {"f3f3"}
    assert seen("length", Alchemy(diversity=4, varied="length"), Length(9)) == {9}


def test_nothing_unseen_is_an_error():
    with pytest.raises(InputError, match="every chain is seen"):
        seen("chain", Alchemy(diversity=9), Unseen())
    with pytest.raises(InputError, match="unless it has a `diversity`"):
        seen("chain", Alchemy(), Unseen())


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ([0, 0, 5, 5], (5, 4, 6)),
        ([0, 1, 4, 5], (5, 2, 8)),
        ([0, 0, 1, 2], (None, 4, None)),
        ([5, 5, 5, 5], (2, None, 2)),
    ],
)
def test_the_transition_is_bounded_only_by_levels_that_show_it(counts, expected):
    shares = [(level, wilson(count, 5)) for level, count in zip((2, 4, 6, 8), counts, strict=True)]

    assert attrs.astuple(transition(shares))[:3] == expected


@attrs.frozen
class Short:
    """Solves elements of up to five atoms."""

    name = "short"

    def complete(self, requests):
        elements = (tuple(re.findall(r"\b[A-Z]\b", r.messages[0].content))[:5] for r in requests)
        problems = (Alchemy().problem(element, (0, 1)) for element in elements)
        return [Completion(problem.format.completion(problem, True)) for problem in problems]


def test_the_analysis_counts_seeds_and_those_that_learned():
    run = reasonlab.run(
        generator="alchemy:varied=length,diversity=2,diversity=3",
        shift="unseen:within,beyond",
        model=Short(),
        analysis="transition",
        seed=range(5),
        n=12,
        progress=False,
    )

    within, beyond = run.summary["analyses"]["transition"]["curves"]
    assert [level["scores"] for level in within["levels"]] == [[1] * 5] * 2
    assert [level["learned"]["value"] for level in within["levels"]] == [1, 0]
    assert (within["transition"]["value"], beyond["transition"]["value"]) == (2, None)
