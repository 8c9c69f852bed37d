"""Checking the values that replies state, for the families and for stories."""

import re
from itertools import islice
from random import Random

import attrs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reasonlab.core import StepChecker, Trace
from reasonlab.plugins.puzzles import Arithmetic, Deduction, Story, Tracking
from reasonlab.plugins.puzzles.families.steps import check_values, read_claims

GENERATORS = [Arithmetic, Tracking, Deduction, Story]
EDITS = [
    lambda structure, rng: structure,
    lambda structure, rng: structure.embellished(rng)[0],
    lambda structure, rng: structure.padded(rng),
    lambda structure, rng: structure.amended(rng) or structure,
    lambda structure, rng: structure.shuffled(rng),
    lambda structure, rng: structure.with_choices(rng, 4),
    lambda structure, rng: structure.symbolised(rng),
    lambda structure, rng: structure.as_records(rng, "table"),
    lambda structure, rng: structure.as_records(rng, "json"),
]
seeded = settings(derandomize=True, deadline=None, max_examples=300)


def draw(generator, depth, seed=0, edit=EDITS[0], split="test"):
    [problem] = islice(generator(depth=depth).generate(seed, split), 1)
    problem = edit(problem.structure, Random(seed)).rewrite(problem)
    fields = ("id", "question", "gold", "gold_steps", "factors", "choices")
    known = {name: getattr(problem, name) for name in fields}
    return Trace(cell_id="", steps=problem.gold_steps, **known)


traces = st.builds(
    draw,
    st.sampled_from(GENERATORS),
    st.integers(1, 40),
    st.integers(0, 10**6),
    st.sampled_from(EDITS),
    st.sampled_from(["train", "test"]),
)


def example(question, gold_steps, values):
    known = {"gold": values[-1][1], "gold_steps": gold_steps, "factors": {"values": values}}
    return Trace(cell_id="", id="", question=question, **known)


AMOUNTS = example(
    "",
    [
        "Nora has 12 + 5 = 17 coins.",
        "Tom has 17 * 2 = 34 coins.",
        "Tom now has 34 - 4 = 30 coins.",
    ],
    [["Nora", "17"], ["Tom", "34"], ["Tom", "30"]],
)
PLACES = example(
    "",
    [
        "On day 3, the key moves from locker 14 to locker 55.",
        "On day 5, the key moves from locker 55 to locker 70.",
    ],
    [["day 3", "55"], ["day 5", "70"]],
)
GROUPS = example(
    "Amy is in the art club. Ben is in the judo club. Everyone in the art club is in the golf "
    "club. Everyone in the judo club is in the yoga club. Whoever is in the golf club gets room "
    "40. Whoever is in the yoga club gets room 86. Which room does Amy have?",
    [
        "Amy is in the art club, so Amy is in the golf club.",
        "Amy is in the golf club, so Amy is assigned to room 40.",
    ],
    [["Amy", "golf club"], ["Amy", "40"]],
)


def check(trace, *steps, **fields):
    return check_values(attrs.evolve(trace, steps=steps, **fields))


@pytest.mark.parametrize("generator", GENERATORS)
def test_the_generators_check_steps(generator):
    assert isinstance(generator(), StepChecker)
    assert generator().check_steps(draw(generator, 4)).scores == (1, 1, 1, 1)


@seeded
@given(traces)
def test_gold_steps_pass_with_everything_checked(trace):
    verdict = check_values(trace)

    assert set(verdict.scores) == {1}
    assert verdict.metrics["values_right"] == 1


@seeded
@given(traces, st.integers(0, 100))
def test_a_planted_value_is_found_at_its_step(trace, at):
    steps = list(trace.steps)
    at %= len(steps)
    steps[at], planted = re.subn(r"\d+(?=\D*$)", "999", steps[at])
    if not planted:
        groups = re.findall(r"(?:[A-Z][a-z]+ )?\w+ (?:club|team|group|society)", trace.question)
        others = [group for group in groups if group not in " ".join(steps)]
        # A person who moves was rightly in the groups of one other chain, but of no more.
        endings = (f"{steps[at].rpartition(' the ')[0]} the {group}." for group in others)
        wrong = (check(trace, *steps[:at], ending, *steps[at + 1 :]) for ending in endings)
        assert any(verdict.first_error == at for verdict in wrong)
    else:
        assert check(trace, *steps).first_error == at


@seeded
@given(traces)
def test_restating_the_problem_is_no_error(trace):
    assert check(trace, *trace.question.split(". ")).first_error is None


@pytest.mark.parametrize(
    ("trace", "template", "right", "wrong"),
    [
        (AMOUNTS, "| *Nora* | 12 + 5 | # |", 17, 19),
        (AMOUNTS, "Nora has 12 + 5, which is #.", 17, 19),
        (AMOUNTS, "Nora has 5 more than Ben: 12 + 5 = #", 17, 19),
        (AMOUNTS, "Nora = 12 + 5 = #", 17, 19),
        (AMOUNTS, "- **Nora**: 12 + 5 = **#** coins", 17, 19),
        (AMOUNTS, r"\[ \text{Nora} = 12 + 5 = \boxed{#} \]", 17, 19),
        (AMOUNTS, r"Tom has $17 \times 2 = #$ coins.", 34, 36),
        (AMOUNTS, "Nora has 5 more than Ben, so she has #.", 17, 19),
        (AMOUNTS, "**Nora's coins:**\n12 + 5 = #", 17, 19),
        (AMOUNTS, "Step 2: Find the number of coins Nora has.\n12 coins + 5 = # coins", 17, 19),
        (AMOUNTS, "If Ben has 12 coins, then Nora has 12 + 5 = # coins.", 17, 19),
        (AMOUNTS, "Ben has 12 coins and Nora has # coins.", 17, 19),
        (AMOUNTS, "Tom has 34 coins. After selling 4, Tom has # coins left.", 30, 38),
        (PLACES, "Day 3: the key is now in locker #.", 55, 70),
        (PLACES, "Day 3: locker 14 -> #", 55, 70),
        (PLACES, "**Day 3:**\nLockers 14 and 55 swap.\nLocker # now holds the key.", 55, 31),
        (PLACES, "Day 4: the key stays in locker #.", 55, 14),
        (PLACES, "The key starts in locker 14. The key moves to locker #.", 55, 31),
        (PLACES, "Day 3: the key is in locker 14, so it moves to locker #.", 55, 31),
        (PLACES, "The key is in locker 14 on day 1, and it moves to locker # on day 3.", 55, 70),
        (PLACES, "Day 3: swap 14, 55.\nDay 5: swap 55, 70.\nThe key moves to locker #.", 55, 31),
        (PLACES, "Day 4: the key is not affected, so it remains in locker #.", 55, 31),
        (PLACES, "The final contents:\n- Locker #: key", 70, 14),
        (PLACES, "The final place:\nThe key is in locker 14. It moves to locker #.", 55, 31),
        (PLACES, "At the end, the key is in locker #.", 70, 55),
        (GROUPS, "Amy is in the art club, so she is also in the # club.", "golf", "yoga"),
        (GROUPS, "Amy → art club → # club", "golf", "yoga"),
        (GROUPS, "Therefore, Amy's room is #.", 40, 86),
    ],
)
def test_ways_of_stating_a_value(trace, template, right, wrong):
    assert check(trace, template.replace("#", str(right))).scores == (1,)
    assert check(trace, template.replace("#", str(wrong))).first_error == 0


@pytest.mark.parametrize(
    ("trace", "step"),
    [
        (AMOUNTS, "Nora has 5 more than Ben."),
        (AMOUNTS, "For each one of Nora's coins, Tom has 2."),
        (AMOUNTS, "Suppose Nora has 10. Then Tom has 20."),
        (AMOUNTS, "If Nora has 10 coins, then Tom has 20 coins."),
        (AMOUNTS, "So Nora has 19?"),
        (AMOUNTS, "Nora has 12, plus 5."),
        (AMOUNTS, "Nora has 5 (more than Ben)."),
        (AMOUNTS, "Tom: -4"),
        (AMOUNTS, "Tom's coins sold: 4"),
        (AMOUNTS, "Tom has twice as many as Nora. She has 16."),
        (PLACES, "The key is in locker 14. Locker 20 is empty, and it is swapped to locker 31."),
        (AMOUNTS, "Nora has 16, 17 or 18."),
        (AMOUNTS, "Ben + Nora = 12 + 17 = 29"),
        (AMOUNTS, "Together, Ben and Nora have 29 coins."),
        (AMOUNTS, "Tom has 4 coins in a drawer."),
        (PLACES, "Day 1: 20 -> 31"),
        (PLACES, "Day 3: the key is in locker 14, which is swapped."),
        (PLACES, "The key is not in locker 31."),
        (GROUPS, "Ben is in the judo club, so he is in the yoga club."),
        (GROUPS, "Amy's friend is in the yoga club."),
    ],
)
def test_other_sentences_are_unchecked(trace, step):
    assert check(trace, step).status == "unchecked"


def test_the_first_error_has_a_reason():
    verdict = check(AMOUNTS, "Let us see.", "Nora has 19.", "Tom has 38.")

    assert (verdict.scores, verdict.reason) == ((None, 0, 0), "Nora has 17, not 19.")
    assert (verdict.metrics["values_stated"], verdict.metrics["values_right"]) == (2 / 3, 0)


def test_a_corrected_slip_is_no_error():
    steps = ("Nora has 19.", "Tom has 38.", "Wait, Nora has 17, not 19.")
    verdict = check(AMOUNTS, *steps, channels=("thinking", "thinking", "reply"))

    assert (verdict.first_error, verdict.corrected) == (None, [0, 1])


def test_a_wrong_answer_after_right_steps_is_an_error():
    verdict = check(AMOUNTS, "Nora has 17.", "The answer is 35.", answer="35", correct=False)

    assert verdict.scores == (1, 0)


def test_unanswerable_problems_and_tool_results_are_unchecked():
    assert check(AMOUNTS, "Nora has 19.", gold="cannot be determined").status == "unchecked"
    assert check(AMOUNTS, "Nora has 19.", channels=("tool_result",)).status == "unchecked"


def test_listing_values_or_repeating_steps_earns_nothing():
    values = AMOUNTS.factors["values"]
    groups = [f"Amy is in the {group} club." for group in ("judo", "yoga", "golf")]
    places = [f"Day 3: the key is now in locker {n}." for n in (14, 20, 31, 70, 55)]

    assert not read_claims([f"Nora has {n}." for n in range(18)], values).right
    assert read_claims(["Nora has 17."] * 9, values).right == {0}
    assert check(GROUPS, *groups).metrics["values_right"] == 0
    assert check(PLACES, *places).metrics["values_right"] == 0


@pytest.mark.parametrize("generator", GENERATORS[:3])
def test_a_thousand_steps_are_all_checked(generator):
    assert check_values(draw(generator, 1000)).metrics["values_right"] == 1
