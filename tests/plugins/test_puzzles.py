"""The probe's generators give right golds, and a template is never run as code."""

from itertools import islice
from pathlib import Path
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import reasonlab
from reasonlab.core import InputError, draw
from reasonlab.plugins.edits.numbers import Numbers
from reasonlab.plugins.puzzles.counterfactual import Counterfactual
from reasonlab.plugins.puzzles.formulas import work_out
from reasonlab.plugins.puzzles.story import Story
from reasonlab.plugins.puzzles.template import Template

from support.scripted import Scripted, changed_rule, story

SHOP = """
[[problem]]
question = "{name} buys {n} pens at ${cents / 100:.2f} and pays with ${bill}. What is the change?"
answer = "bill - n * cents / 100"
variables = { name = ["Ann", "Bo"], n = "2..9", cents = "105..395 by 10", bill = [10, 20] }
constraints = ["n * cents < 100 * bill"]
original = { name = "Ann", n = 3, cents = 110, bill = 10 }
"""


@given(st.integers(0, 10**6), st.integers(1, 20))
def test_a_story_and_its_edits_have_the_gold_that_their_text_gives(seed, depth):
    problem, rng = next(Story(depth).generate(seed, "test")), Random(seed)
    chain = problem.structure

    for edited in (chain.renamed(rng), chain.shuffled(rng), chain.embellished(rng)[0]):
        question = edited.rewrite(problem).question
        assert question != problem.question
        assert story(question)[1] == story(problem.question)[1] == int(problem.gold)
    assert story(chain.omitted(rng).rewrite(problem).question)[1] is None


@given(st.integers(0, 10**6))
def test_a_changed_rule_changes_the_answer(seed):
    for problem in islice(Counterfactual().generate(seed, "test"), 4):
        variants = problem.structure
        for variant in (problem, variants.usual.problem(""), variants.check.problem("")):
            assert changed_rule(variant.question, habit=False) == variant.gold
        assert changed_rule(problem.question, habit=True) == variants.habit != problem.gold


def test_counterfactual_runs_by_name_with_its_checks():
    run = reasonlab.run(
        generator="counterfactual", model=Scripted("habitual"), n=20, progress=False
    )

    metrics = run.summary["cells"][0]["metrics"]
    names = ("accuracy", "understood", "follows_usual_rule", "right_under_usual_rule")
    assert [metrics[name]["value"] for name in names] == [0, 1, 1, 1]


def test_the_classics_have_their_well_known_answers():
    golds = [int(problem.gold) for problem in draw(Template(), n=28)]

    assert golds[:14] == [5, 5, 47, 5050, 45, 12, 28, 9, 67, 2, 11, 9, 60, 75]
    assert golds[14:] == [48, 2, 5, 204, 7, 10, 24, 63, 20, 3, 11, 5, 29, 20]


def test_a_template_poses_its_original_and_numbers_redraws_it():
    Path("shop.toml").write_text(SHOP, encoding="utf-8-sig")

    first = next(draw(Template(Path("shop.toml"))))
    others = list(draw(Template(Path("shop.toml")), [Numbers()], n=30))

    assert (first.question[:24], first.gold) == ("Ann buys 3 pens at $1.10", "6.7")
    for problem in others:
        words = problem.question.replace("$", "").split()
        change = float(words[9].rstrip(".")) - int(words[2]) * float(words[5])
        assert (words[0], float(problem.gold)) == ("Ann", pytest.approx(change))
        assert 0 < change != pytest.approx(6.7)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("< 100 * bill", "< 0", "none of 2,000 draws"),
        ('"bill - n', '"bil - n', "bil"),
        ('"2..9"', '"many"', "variable 'n'"),
        ("constraints", "constraint", "Did you mean 'constraints'"),
        ("n = 3, ", "", "a value for each"),
        ("[[problem]]", "[[problem]", "not valid TOML"),
    ],
)
def test_a_bad_template_is_named(old, new, message):
    Path("shop.toml").write_text(SHOP.replace(old, new))

    with pytest.raises(InputError, match=message):
        Template(Path("shop.toml")).check()


@pytest.mark.parametrize(
    "formula",
    [
        "__import__('os').getcwd()",
        "open('ran', 'w')",
        "a.__class__",
        "9 ** 9 ** 9",
        "'x' * 10 ** 12",
        "factorial(10 ** 9)",
        "round(5, -10 ** 9)",
        "[x for x in range(9)]",
        "1 << 10 ** 9",
        "(" * 500 + "1" + ")" * 500,
        "import os",
    ],
)
def test_a_formula_is_arithmetic_alone(formula):
    with pytest.raises(ValueError, match=r"\w"):
        work_out(formula, {"a": 1})
