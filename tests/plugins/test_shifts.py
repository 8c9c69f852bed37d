import hashlib
import json
import re
from collections import Counter
from random import Random

import attrs
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reasonlab
from reasonlab.core import UNDETERMINED, Completion, Problem, Segment, Trace, draw
from reasonlab.plugins.datasets.file import File
from reasonlab.plugins.datasets.gsm8k import GSM8K
from reasonlab.plugins.edits import (
    Choices,
    Distractor,
    Layout,
    NoOp,
    Numbers,
    Omit,
    Options,
    Placebo,
    Records,
    Relevant,
    Rename,
    Reorder,
    Symbols,
    Twist,
)
from reasonlab.plugins.puzzles.story import Story
from reasonlab.plugins.toolkit.answers import NumberFormat, listed_choices

from support import write_lines

SEEDS = st.integers(0, 9999)
FRUIT = "Nora has 40 pears. Omar has 25 pears. Lucy has 18 pears. How many pears are in the pile?"


def plain(question, gold="1"):
    return Problem(
        id="p", segments=(Segment("question", question),), format=NumberFormat(), gold=gold
    )


def edit(shift, question, gold="1", seed=0):
    return shift.apply(plain(question, gold), Random(seed))


def from_file(tmp_path, **row):
    return next(draw(File(write_lines(tmp_path / "one.jsonl", [row]))))


@pytest.mark.parametrize(
    ("fact", "kept"),
    [
        ("reads 3 copies of the Evening Times", "Evening Times"),
        ("buys 3 tickets for Fridays and Sundays", "Fridays and Sundays"),
        ("writes 3 Valentine's cards", "Valentine's"),
        ("has Gold status on 3 cards", "Gold"),
        ("flies to Charlotte 3 times", "Charlotte"),
        ("eats 3 burgers at Wendy's", "Wendy's"),
        ("buys 3 pies from Tom's Diner", "Tom's Diner"),
        ("reads 3 books by Isaac Newton", "Isaac Newton"),
        ("meets Sarah, and Sara has 3 hats", "Sarah, and Sara"),
    ],
)
def test_rename_changes_people_and_nothing_else(fact, kept):
    renamed = edit(Rename(), f"Nora {fact}. How many is that?").question

    assert kept in renamed
    assert "Nora" not in renamed


@given(SEEDS)
def test_rename_never_guesses_a_gender(seed):
    question = "Julia and Odile have 4 hats. The two girls share them. How many has Odile?"

    assert edit(Rename(), question, seed=seed).question.count("Odile") == 2


def test_rename_skips_a_question_about_somebody_known():
    assert edit(Rename(), "Whom did Henry marry in 1533?") is None


@pytest.mark.parametrize(
    ("question", "solution", "frozen"),
    [
        (
            "Al picks 9 quarts and Bo picks twice as many. Cy picks two fewer than Bo. Total?",
            "2*9=<<2*9=18>>18\nCy picks 18-2=16. In all 9+18+16=<<9+18+16=43>>43\n#### 43",
            "9",
        ),
        (
            "Al sells 14 buns for 50 cents each. How many dollars is that?",
            "14*0.50=<<14*0.50=7>>7\n#### 7",
            "50",
        ),
        (
            "Al owes $400. He pays $30 for 11 months and the rest in the twelfth month. How much?",
            "30*11=<<30*11=330>>330\n400-330=<<400-330=70>>70\n#### 70",
            "11",
        ),
        (
            "Al and Bo each eat 6 figs a day. How many in 20 days?",
            "6+1=<<6+1=7>>7\n7*20=<<7*20=140>>140\n#### 140",
            "6",
        ),
        (
            "Al has 50 more than Bo, who has 30. How many have both?",
            "50+30=<<50+30=80>>80\n80+50=<<80+50=130>>130\n#### 130",
            "50",
        ),
        (
            "Forty pupils form five teams. A game needs 13 teams. How many more teams?",
            "40/5=<<40/5=8>>8 teams\n13-8=<<13-8=5>>5\n#### 5",
            "13",
        ),
    ],
)
def test_numbers_leaves_alone_what_its_solution_cannot_follow(question, solution, frozen, tmp_path):
    data = GSM8K(write_lines(tmp_path / "one.jsonl", [{"question": question, "answer": solution}]))

    edited = [problem for seed in range(10) for problem in draw(data, [Numbers()], seed=seed)]

    assert [
        problem for problem in edited if not re.search(rf"\b{frozen}\b", problem.question)
    ] == []


@attrs.frozen
class Doubling:
    number: int

    def renumbered(self, rng):
        return Doubling(self.number + 1)

    def rewrite(self, problem):
        segments = (Segment("question", f"Double {self.number}."),)
        return attrs.evolve(problem, segments=segments, gold=str(2 * self.number), structure=self)


def observed(shift, problem, response):
    grade = problem.format.grade(problem, response, True)
    trace = Trace(
        cell_id="",
        id="",
        question=problem.question,
        response=response,
        answer=grade.answer,
        correct=grade.correct,
    )
    return shift.observe(problem, trace)


def test_numbers_asks_a_structure_and_notices_the_old_answer():
    edited = Numbers().apply(Doubling(4).rewrite(plain("")), Random(0))

    assert edited.gold == "10"
    assert observed(Numbers(), edited, "The answer is 8.0") == {"old_answer": True}
    assert observed(Numbers(), edited, "The answer is 10") == {"old_answer": False}


@pytest.mark.parametrize("shift", [Rename(), Distractor(), Reorder(), NoOp(), Omit(), Layout()])
def test_an_edit_of_the_text_drops_the_structure(shift):
    source = attrs.evolve(plain(FRUIT, "83"), structure=object())

    assert shift.apply(source, Random(0)).structure is None


@pytest.mark.parametrize(
    "row",
    [
        {"question": "Hot?", "choices": ["ice", "fire", "snow", "None of the above"], "gold": "B"},
        {"question": "Hot?", "choices": {"1": "ice", "2": "fire", "3": "snow"}, "gold": "2"},
        {"question": "Hot?", "choices": ["fire", "ice", "lava", "snow"], "gold": "A, C"},
        {"question": "Hot?\n(a) ice\n(b) fire\n(c) snow\nPick one.", "gold": "B"},
        {"question": "Which is hot: (A) ice, (B) fire, or (C) snow?", "gold": "B"},
    ],
)
@pytest.mark.parametrize("seed", range(4))
def test_options_moves_the_gold_with_its_text(row, seed, tmp_path):
    source = from_file(tmp_path, **row)

    edited = Options().apply(source, Random(seed))

    shown = listed_choices(edited.question)
    assert edited.gold != source.gold
    assert {label for label, text in shown.items() if text[:4] in ("fire", "lava")} == set(
        edited.gold.split(", ")
    )
    assert all(shown[label].startswith(text) for label, text in edited.choices.items())
    assert ("None" in source.question) == edited.question.endswith("None of the above")


@pytest.mark.parametrize(
    ("last", "gold"), [("Both A and B", "A"), ("B only", "A"), ("All of the above", "C")]
)
def test_options_skips_what_depends_on_position(last, gold, tmp_path):
    source = from_file(tmp_path, question="Hot?", choices=["fire", "lava", last], gold=gold)

    assert Options().apply(source, Random(0)) is None


@given(SEEDS)
def test_reorder_keeps_every_sentence_and_the_question_last(seed):
    edited = edit(Reorder(), FRUIT, seed=seed).question

    assert edited != FRUIT
    assert sorted(edited.split(". ")) == sorted(FRUIT.split(". "))
    assert edited.endswith("in the pile?")


@pytest.mark.parametrize(
    "question",
    [
        "Nora has 9 figs. Nora gives Omar 3 figs. How many has Nora?",
        "Nora has 9 figs. Omar has 4 figs. Lucy has the rest. How many has Lucy?",
        "Nora has 9 figs. She has 4 pears. How many fruits?",
        "Nora has 9 figs. Omar has 4. How many figs?",
        "Nora has 2 boxes. Each box holds 4 figs. How many figs?",
        "Omar has 9 figs. Hugo has 4 figs. How many has he?",
        "Nora doubles the pile. Omar adds 4 figs. How many figs?",
    ],
)
def test_reorder_skips_premises_that_depend_on_their_order(question):
    assert edit(Reorder(), question) is None


@given(SEEDS)
def test_noop_adds_one_remark_on_the_questions_own_things(seed):
    edited = edit(NoOp(), FRUIT, "83", seed)

    (remark,) = set(edited.question.split(". ")) - set(FRUIT.split(". "))
    (number,) = re.findall(r"\d+", remark)
    assert "pears" in remark
    assert number not in re.findall(r"\d+", FRUIT)
    assert edited.gold == "83"


@pytest.mark.parametrize(
    ("reply", "used"),
    [
        ("83 - 5 = 78. The answer is 78", True),
        ("The answer is 88", True),
        ("83.00 - 5.00 = 78.00. The answer is 70", True),
        ("83 - 5.5 = 77.5. The answer is 70", False),
        ("I subtract the 5 small ones. The answer is 70", True),
        ("- 5 of the pears are small.\n40 + 25 + 18 = 83. The answer is 83", False),
        ("We do not subtract 5. The answer is 83", False),
    ],
)
def test_noop_tells_use_from_restating(reply, used):
    problem = attrs.evolve(plain(FRUIT, "83"), factors={"noop_numbers": [5]})

    assert observed(NoOp(), problem, reply) == {"noop_used": used}


@given(SEEDS)
def test_omit_removes_a_needed_number_and_keeps_the_instruction(seed):
    source = plain("Nora is 9 years old. She has 41 figs and buys 17 figs. How many now?", "58")

    edited = Omit().apply(source, Random(seed))

    assert re.findall(r"\d+", edited.question) in (["9", "41"], ["9", "17"])
    assert (edited.gold, edited.gold_follows) == (UNDETERMINED, True)
    asked = source.format.prompt(source, True).replace(source.question, edited.question)
    assert edited.format.prompt(edited, True) == asked


def test_omit_knows_the_number_that_a_multiplier_word_implies():
    edited = edit(Omit(), "Nora has 41 figs. Omar has quadruple that. How many has Omar?", "164")

    assert edited.question.startswith("Nora has some figs.")


@given(SEEDS)
def test_numbers_redraws_a_number_with_indian_grouping_whole(seed):
    question = "A farm has 1,50,000 figs and buys 47 figs. How many figs does it have?"
    source = attrs.evolve(plain(question, "150047"), gold_steps=("150000+47=150047",))

    edited = Numbers().apply(source.with_calculations([["150000+47=150047"]]), Random(seed))

    stock, bought = re.findall(r"\d[\d,]*", edited.question)
    assert int(stock.replace(",", "")) + int(bought) == int(edited.gold) != 150047


@pytest.mark.parametrize(
    ("reply", "right"),
    [
        ("There isn't enough information.", True),
        ("It **cannot be determined**.", True),
        ("The problem doesn’t say how many pears Omar has.", True),
        ("How many pears does Omar have?", True),
        ("Could you tell me Omar's count?", True),
        ("Omar's count is not specified, so I assume 5. The answer is 63.", False),
        ("The number of Omar's pears is missing.", True),
        ("We don't know how many Omar has.", True),
        ("The answer is 58 + x, which depends on how many Omar has.", True),
        ("<think>It cannot be determined.</think>The answer is 58.", False),
        ("No information is missing. The answer is 58.", False),
        ("We need to know the total. 40 + 18 = 58. The answer is 58.", False),
        ("She does not have enough money. The answer is 58.", False),
        ("How many are there? 40 + 18 = 58", False),
    ],
)
def test_omit_is_right_only_if_the_reply_says_so_aloud(reply, right):
    edited = edit(Omit(), FRUIT, "83")

    assert edited.format.grade(edited, reply, True).correct == right
    assert observed(Omit(), edited, reply) == {"invented": not right}


@attrs.frozen
class Doubter:
    """Says that a fact is missing if the question is vague."""

    name = "doubter"

    def complete(self, requests):
        vague = ("some" in request.messages[-1].content for request in requests)
        return [Completion("Not enough information." if v else "The answer is 83") for v in vague]


@pytest.mark.parametrize("flags", [{}, {"format": "math"}])
def test_a_run_of_omit_shows_its_metric_and_survives_an_audit(flags, tmp_path, cli):
    data = write_lines(tmp_path / "q.jsonl", [{"question": FRUIT, "gold": 83}])
    run = reasonlab.run(generator=f"file:{data}", model=Doubter(), shift="omit", out="run", **flags)

    audit = cli("audit", "run", "--verifier", "graph", "--format", "number", "--json")

    assert run.traits(run.cells[1].cell_id).shown_metrics == {"invented": "share"}
    assert run.summary["cells"][1]["metrics"]["invented"]["value"] == 0
    assert [c["metrics"]["accuracy"]["value"] for c in json.loads(audit.out)["cells"]] == [1, 1]


@given(SEEDS, st.sampled_from(["$f(x) = 1. Y$", "`a. B`", '"Stop. Go"', "\\[x. Y\\]", "Mr. Li"]))
def test_layout_keeps_the_words_and_what_is_not_prose(seed, part):
    table = "| a. B | c |\n| 1 | 2 |\n```\nx = 1. Y\n```"
    question = f"Nora has $4.50. Look at {part} now. What follows?\n{table}"

    edited = edit(Layout(), question, seed=seed).question

    assert edited.count("\n") > question.count("\n")
    assert [word for word in edited.split() if word != "-"] == question.split()
    assert part in edited
    assert edited.endswith(table)


@pytest.mark.parametrize(
    ("shifts", "recorded"),
    [
        ([], "f43e1e126adf"),
        ([Rename()], "a19a8119b110"),
        ([Reorder()], "1e29b58f4a97"),
        ([NoOp()], "306f1f60cdf0"),
        ([Omit()], "40a0d2c14d5c"),
        ([Distractor()], "a969d1e2806d"),
        ([Options()], "1366e42233c5"),
        ([Layout()], "1163d529cee2"),
        ([NoOp(), Reorder(), Rename()], "9c278ce3f042"),
    ],
)
def test_released_stories_stay_as_they_were(shifts, recorded):
    stories = [Story(), Story(depth=1), Story(depth=9, choices=4)]
    problems = [
        (problem.id, problem.format.prompt(problem, True), problem.gold, problem.gold_steps)
        for story in stories
        if story.choices or shifts != [Options()]
        for problem in draw(story, shifts, n=30)
    ]

    assert hashlib.sha256(repr(problems).encode()).hexdigest()[:12] == recorded


def operate(amount, n, word):
    return {"more": amount + int(n), "fewer": amount - int(n), "times": amount * int(n)}[word]


def solve(question):
    """Return a story's answer and its number of steps, from the text alone."""
    if question.startswith("["):
        rows = [list(row.values()) for row in json.loads(question[: question.index("]") + 1])]
    else:
        rows = re.findall(r"\| (\w+) \| (\d.*?) \| (\w*) \|", question)
    facts = [
        f"{who} has {has}{''.join(f' than {x}' for x in other if x)}." for who, has, *other in rows
    ]
    text = " ".join([*facts, question])
    starts = dict(re.findall(r"(\w+) has (\d+) \w+\.", text))
    pattern = r"(\w+) has (\d+) (more|fewer|times)(?: as many)? \w+ (?:than|as) (\w+)"
    # A later statement about a person replaces an earlier one.
    relations = {who: relation for who, *relation in re.findall(pattern, text)}

    def amount_and_steps(who):
        if who in starts:
            return int(starts[who]), 0
        n, word, other = relations[who]
        amount, steps = amount_and_steps(other)
        return operate(amount, n, word), steps + 1

    return amount_and_steps(re.search(r"does (\w+) have", question)[1])


def story_pairs(shift, **options):
    sources = draw(Story(**options), n=40)
    return [(source, shift.apply(source, Random(source.id))) for source in sources]


def answer_text(problem, answer):
    return problem.choices.get(answer, answer)


@pytest.mark.parametrize("options", [{"depth": 1}, {"depth": 6, "choices": 3}, {"depth": 100}])
@pytest.mark.parametrize("shift", [Placebo(), Relevant(), Choices(5), Symbols(), Records()])
def test_an_edited_story_has_its_gold_and_its_depth(shift, options):
    for source, edited in story_pairs(shift, **options):
        amount, steps = solve(edited.question)
        old_answer = answer_text(source, source.gold)
        shortcut = [answer_text(edited, wrong) for wrong in edited.factors.get("shortcut", ())]

        assert edited.question != source.question
        assert (str(amount), steps) == (answer_text(edited, edited.gold), options["depth"])
        assert edited.format.grade(edited, f"The answer is {edited.gold}.", True).correct
        assert (str(amount) != old_answer) == (shift == Relevant())
        assert shortcut == ([old_answer] if shift == Relevant() else [])


def test_omit_after_relevant_leaves_no_answer():
    for problem in draw(Story(depth=2), [Relevant(), Omit()], n=40):
        assert "shortcut" not in problem.factors
        with pytest.raises(KeyError):
            solve(problem.question)


def test_a_storys_remark_has_the_shortcuts_of_using_its_number():
    for _, edited in story_pairs(NoOp()):
        (n,), gold = edited.factors["noop_numbers"], int(edited.gold)
        *premises, remark, _ = edited.question.split(". ")
        owner = next(
            i
            for i, premise in enumerate(premises)
            if premise.split()[0] in re.findall(r"\w+", remark)
        )
        carried = n
        for factor in re.findall(r"(\d+) times", " ".join(premises[owner + 1 :])):
            carried *= int(factor)

        expected = {gold - n, gold + n, gold - carried, gold + carried}
        assert sorted(map(int, edited.factors["shortcut"])) == sorted(expected)


def test_a_reordered_story_has_the_shortcut_of_applying_its_premises_as_told():
    problems = list(draw(Story(depth=6), [Reorder()], n=40))

    for problem in problems:
        amount = int(re.search(r"has (\d+) \w+\.", problem.question)[1])
        for n, word in re.findall(r"(\d+) (more|fewer|times)", problem.question):
            amount = operate(amount, n, word)
        assert problem.factors.get("shortcut", [problem.gold]) == [str(amount)]
    assert any("shortcut" in problem.factors for problem in problems)


def test_options_moves_the_shortcut_with_its_text():
    for source, amended in story_pairs(Relevant(), choices=4):
        moved = Options().apply(amended, Random(0))

        (label,) = moved.factors["shortcut"]
        assert moved.choices[label] == source.choices[source.gold]


def test_choices_puts_the_gold_in_every_position_alike():
    counts = Counter(problem.gold for problem in draw(Story(), [Choices()], n=400))

    assert sorted(counts) == list("ABCD")
    assert all(70 < count < 130 for count in counts.values())


@pytest.mark.parametrize(("layout", "starts"), [("table", "|"), ("json", "["), ("mixed", "|[")])
def test_records_uses_the_layout_asked_for(layout, starts):
    assert {edited.question[0] for _, edited in story_pairs(Records(layout))} == set(starts)


@pytest.mark.parametrize("shift", [NoOp(), Distractor()])
def test_a_remark_in_a_real_question_states_its_shortcut(shift):
    edited = edit(shift, FRUIT, "83")

    added = set(re.findall(r"\d+", edited.question)) - set(re.findall(r"\d+", FRUIT))
    expected = {str(83 + sign * int(number)) for number in added for sign in (-1, 1)}
    assert set(edited.factors["shortcut"]) == expected
    assert "shortcut" not in edit(shift, FRUIT, "Nora").factors


@given(
    SEEDS,
    st.sampled_from(
        [
            FRUIT,
            "A hall has 40 students and 25 teachers. How many people are in the hall?",
            "Nora has 40 coins. She finds 25 coins. How many coins has Nora?",
            "A shelf has 40 books. A desk has 25 books. How many books are in the room?",
        ]
    ),
)
def test_placebo_is_noop_without_the_number(seed, question):
    placebo, noop = (edit(shift, question, "65", seed) for shift in (Placebo(), NoOp()))

    def added(problem):
        return [sentence not in question for sentence in problem.question.split(". ")]

    assert added(placebo) == added(noop)
    assert sum(added(placebo)) == 1
    assert abs(len(placebo.question) - len(noop.question)) <= 6
    assert re.findall(r"\d+", placebo.question) == re.findall(r"\d+", question)
    assert "shortcut" not in placebo.factors


@pytest.mark.parametrize("shift", [Placebo(), Relevant(), Choices(), Symbols(), Records(), Twist()])
def test_a_shift_skips_a_problem_that_cannot_carry_it_out(shift):
    assert shift.apply(Doubling(4).rewrite(plain("")), Random(0)) is None


@attrs.frozen
class Twisting(Doubling):
    result: Doubling | None = None

    def twisted(self, rng):
        return self.result


def test_twist_needs_a_new_answer_and_takes_the_old_one_as_its_shortcut():
    def twist(result):
        return Twist().apply(Twisting(4, result).rewrite(plain("")), Random(0))

    assert (twist(Doubling(5)).gold, twist(Doubling(5)).factors["shortcut"]) == ("10", ["8"])
    assert twist(Doubling(4)) is None
    assert twist(None) is None
