"""Every problem of the families has one answer, which is found here from its text alone."""

from random import Random

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from reasonlab.core import UNDETERMINED
from reasonlab.plugins.edits.noop import NoOp, Placebo
from reasonlab.plugins.edits.omit import Omit
from reasonlab.plugins.edits.reorder import Reorder
from reasonlab.plugins.edits.structural import Choices, Records, Relevant, Symbols
from reasonlab.plugins.puzzles.families.arithmetic import Arithmetic
from reasonlab.plugins.puzzles.families.deduction import Deduction
from reasonlab.plugins.puzzles.families.tracking import Tracking
from reasonlab.plugins.puzzles.story import Story

from support.family_solver import is_in_order, possible_answers, solve
from support.readers import read

REMARKS = [NoOp(), Placebo(), Relevant()]
PRESENTATIONS = [Reorder(), Symbols(), Records("table"), Records("json"), Choices()]
EDITS = [*REMARKS, *PRESENTATIONS, Omit()]

families = pytest.mark.parametrize("family", [Arithmetic, Tracking, Deduction])
seeds, splits = st.integers(0, 10**6), st.sampled_from(["train", "test"])
depths = st.integers(1, 6) | st.integers(1, 60)


def first(generator, seed=0, split="test"):
    return next(generator.generate(seed, split))


def check(problem, depth):
    reading = read(problem.question)
    answer, steps = solve(reading)
    if problem.gold == UNDETERMINED:
        assert answer is None
        return
    assert len(steps) == depth
    if options := reading.options:
        assert [label for label in options if options[label] == str(answer)] == [problem.gold]
    else:
        assert str(answer) == problem.gold
    if "chance" in problem.factors:
        assert problem.factors["chance"] == 1 / len(possible_answers(reading))
    assert problem.gold not in problem.factors.get("shortcut", ())


def check_each_edit(generator, seed, split):
    problem = first(generator, seed, split)
    check(problem, generator.depth)
    assert is_in_order(read(problem.question))
    for edit in EDITS:
        edited = edit.apply(problem, Random(seed))
        assert edited.question != problem.question
        check(edited, generator.depth)


@families
@given(depth=depths, seed=seeds, split=splits)
def test_the_text_gives_the_gold_in_depth_steps_under_each_edit(family, depth, seed, split):
    check_each_edit(family(depth), seed, split)


@families
@settings(max_examples=2)
@given(depth=st.integers(61, 1000), seed=seeds, split=splits)
@example(depth=1000, seed=0, split="test")
def test_so_it_does_at_great_depths(family, depth, seed, split):
    check_each_edit(family(depth), seed, split)


@families
@given(
    depth=depths,
    seed=seeds,
    split=splits,
    remark=st.sampled_from(REMARKS),
    presentations=st.lists(st.sampled_from(PRESENTATIONS), max_size=3, unique=True),
    omit=st.booleans(),
)
def test_edits_can_be_stacked(family, depth, seed, split, remark, presentations, omit):
    problem, rng = first(family(depth), seed, split), Random(seed)
    edits = rng.sample([remark, *presentations], 1 + len(presentations))

    for edit in [*edits, Omit()] if omit else edits:
        problem = edit.apply(problem, rng) or problem

    check(problem, depth)


@given(depth=st.integers(1, 20), seed=seeds, edit=st.sampled_from(EDITS))
def test_stories_are_read_too(depth, seed, edit):
    problem = first(Story(depth), seed)

    check(edit.apply(problem, Random(seed)) or problem, depth)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("Tom has 6 apples. Tom has 7 apples.", "stated twice"),
        ("Tom has 6 apples. Tom eats a few.", "0 meanings"),
        ("Tom has 6 pears.", "things"),
        ("Amy has 7 apples. Tom has half as many apples as Amy.", "whole number"),
        ("Amy has 7 apples. Tom has 9 fewer apples than Amy.", "not positive"),
    ],
)
def test_the_solver_refuses_a_faulty_problem(text, complaint):
    with pytest.raises(AssertionError, match=complaint):
        solve(read(f"{text} How many apples does Tom have now?"))
