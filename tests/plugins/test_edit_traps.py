"""Inputs on which an edit could make a wrong gold or an absurd question."""

import json
import re
from pathlib import Path
from random import Random

import pytest

from reasonlab.core import draw
from reasonlab.plugins.datasets.file import File
from reasonlab.plugins.datasets.gsm8k import GSM8K
from reasonlab.plugins.edits import NoOp, Numbers, Omit, Options, Placebo

from support import write_lines

FIXTURE = Path(__file__).parents[1] / "fixtures" / "edit-traps.jsonl"
CASES = [json.loads(line) for line in FIXTURE.read_text(encoding="utf-8").splitlines()]
SHIFTS = {"options": Options(), "omit": Omit(), "numbers": Numbers()}
METALS = "Which are metals?"


@pytest.fixture
def edits(tmp_path):
    def apply(shift, reader=File, **row):
        source = next(draw(reader(write_lines(tmp_path / "one.jsonl", [row]))))
        return list(filter(None, (shift.apply(source, Random(seed)) for seed in range(12))))

    return apply


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_a_trap_gives_its_expected_result(case, edits):
    reader = GSM8K if case.get("generator") == "gsm8k" else File
    record, expect = case["record"], case["expect"]

    edited = edits(SHIFTS[case["shift"]], reader, **record)

    assert edited or not expect.get("positive_gold")
    for problem in edited:
        if "skip_or_fixed" in expect:
            for label in expect["skip_or_fixed"]:
                assert problem.choices[label] == record["choices"]["ABCDE".index(label)]
        elif "skip_or_not" in expect:
            assert not re.search(expect["skip_or_not"], problem.question)
        else:
            assert float(problem.gold) > 0


@pytest.mark.parametrize(
    "option",
    [
        *("A to C", "A–C", "A et B", "a y b", "A和B", "AB", "Nur B", "Same as (b)", "1 and 2"),
        *("1-3", "I and II", "The first two", "The first two metals", "All but the last"),
        *("The previous one", "Both of the above", "Todas las anteriores", "以上都是"),
    ],
)
def test_options_skips_an_option_that_may_cite_others(option, edits):
    choices = ["Iron", "Tin", "Wood", option]

    assert edits(Options(), question=METALS, choices=choices, gold="A") == []


@pytest.mark.parametrize(
    "option", ["All three", "All three metals", "Every one listed", "Something else", "None"]
)
def test_options_keeps_a_closing_option_last_and_skips_it_elsewhere(option, edits):
    closing = edits(Options(), question=METALS, choices=["Iron", "Tin", "Wood", option], gold="A")
    inside = edits(Options(), question=METALS, choices=["Iron", "Tin", option, "Wood"], gold="A")

    assert {problem.choices["D"] for problem in closing} == {option}
    assert inside == []


def test_options_moves_only_quantities_in_another_language(edits):
    words, lengths = ["Eisen", "Zinn", "Beide", "Holz"], ["12 Meter", "15 Meter", "20 Meter"]

    assert edits(Options(), question="Welche sind Metalle?", choices=words, gold="C") == []
    assert edits(Options(), question="Wie lang ist das Seil?", choices=lengths, gold="C")


@pytest.mark.parametrize(
    ("question", "gold", "kept"),
    [
        ("A clinic with 7 nurses uses 45 vials a day. How many vials in a week?", 315, "7"),
        ("A man with 11 hats gives a football team 6 figs each. How many figs?", 66, "11"),
        ("A pump ran 60 minutes. It moves 4 litres a minute. How many in an hour?", 240, "60"),
        ("Bo had 30 seats once. A third of 18 seats are taken. How many seats are free?", 12, "30"),
        ("Al has 80 figs, 30 red and 50 green. Each fig costs $9. What is the cost?", 720, "80"),
    ],
)
def test_omit_keeps_a_number_that_is_not_needed_or_can_be_recovered(question, gold, kept, edits):
    questions = [problem.question for problem in edits(Omit(), question=question, gold=gold)]

    assert [text for text in questions if kept not in text] == []


def test_omit_is_not_misled_by_a_worked_solution(edits):
    question = "Al has 3 dogs. Each side of his triangle is 14 metres. How many metres round?"

    edited = edits(Omit(), GSM8K, question=question, answer="3*14=<<3*14=42>>42 metres\n#### 42")

    assert {problem.question for problem in edited} == {question.replace("14", "some")}


@pytest.mark.parametrize("shift", [NoOp(), Placebo()])
@pytest.mark.parametrize(
    "question",
    [
        "A quadrilateral has 4 angles. Three are right. How large is the fourth?",
        "Rule 12 says to add 30 to 9. What is the sum?",
        "A lift can hold 40 people. How many fit in 9 lifts?",
        "A bag has 40 marbles. How many ways are there to pick a pair?",
    ],
)
def test_no_remark_is_made_on_what_is_not_counted_or_could_matter(shift, question, edits):
    assert edits(shift, question=question, gold=90) == []


@pytest.mark.parametrize(
    ("question", "remark"),
    [
        ("A truck has 26 pallets. How many are on 9 of them?", r"them\? \d+ of the pallets"),
        ("A truck has 26 pallets. How many pallets fill 9 trucks?", r"\d+ of the pallets have"),
        ("Nora has 3 pens. How many pens has Nora after buying 5?", r"neighbours have \d+ pens"),
    ],
)
def test_noop_states_a_plain_fact_about_counted_things(question, remark, edits):
    edited = edits(NoOp(), question=question, gold=234)

    assert len(edited) == 12
    assert all(re.search(remark, problem.question) for problem in edited)
