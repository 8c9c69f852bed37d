"""Finding and grading a numeric answer, and splitting steps."""

from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reasonlab.core import Problem, Segment
from reasonlab.plugins.toolkit.answers import NumberFormat
from reasonlab.plugins.toolkit.answers.steps import split_steps
from reasonlab.plugins.toolkit.text.numbers import parse_number, write_number

from support import read_lines, shared

QUESTION = "Three boxes hold 6 eggs each, and last 5 days. How many eggs are there?"


def grade(response, gold="0", question=QUESTION):
    problem = Problem(
        id="1", segments=(Segment("question", question),), format=NumberFormat(), gold=gold
    )
    return problem.format.grade(problem, response, True)


@pytest.mark.parametrize(
    ("response", "answer"),
    [
        ("So there are 8,500 bolts, I think.", "8500"),
        (r"\boxed{8{,}500}", "8500"),
        (r"\(\boxed{\$8,\!500.00}\)", "8500"),
        ("It costs 12 000 euros.", "12000"),
        ("It is 1,25,000 rupees.", "125000"),
        ("The answer is 1.25 million.", "1250000"),
        ("The answer is $5k.", "5000"),
        ("The answer is 5 km.", "5"),
        (r"The answer is $1.5 \times 10^{3}$.", "1500"),
        ("The answer is two hundred and forty-one.", "241"),
        ("There are eighteen eggs.", "18"),
        ("The answer is three quarters.", "0.75"),
        ("The answer is two and a half hours.", "2.5"),
        ("Answer: 42m²", "42"),
        ("Answer: 42 cm^2", "42"),
        ("The answer is 2 1/2 cups.", "2.5"),
        ("The answer is 2½.", "2.5"),
        (r"\boxed{2\frac{1}{2}}", "2.5"),
        (r"\boxed{-\dfrac{1}{3}}", "-1/3"),
        ("The answer is −7.", "-7"),
        ("The answer is -$7.", "-7"),
        ("The answer is $-7.", "-7"),
        ("The answer is negative 7.", "-7"),
        ("The answer is .5", "0.5"),
        ("The answer is...18!", "18"),
        ("It is [18]!", "18"),
        ("14/40 = 0.35, so the answer is 35 percent.", "35%"),
        ("3 * 6 = <<3*6=18>>18 eggs\n#### 18", "18"),
        ("#### 1. Read\nThere are 3 boxes.\n#### 2. Multiply\n3 x 6 = 18", "18"),
        (r"\boxed{18} so again \boxed{18}", "18"),
        (r"At first \boxed{18}. No: the answer is 9.", "9"),
        ("The answer is 9. Wait, no. So the answer is 18.", "18"),
        ("The answer is 18 (3 boxes of 6).", "18"),
        ("The answer is 18 because 3 x 7 = 21 is too many.", "18"),
        ("The answer is 3 x 6 = 18.", "18"),
        ("The answer is 3 boxes x 6 eggs = 18 eggs.", "18"),
        ("The answer is 18 = 3 x 6.", "18"),
        (r"\boxed{x = 18}", "18"),
        ("The answer is not 9 but 18.", "18"),
        ("The answer is 4. If you got 5, count again.", "4"),
        ("The answer is 18. If the answer is 9, you added.", "18"),
        ("**Final Answer:**\n\n18 eggs, in 3 boxes", "18"),
        ("Answer: Each box holds 6 eggs.\n3 x 6 = 18.\nSo there are 18 eggs.", "18"),
        ("The answer is 18.\n\nQuestion: What is 2 + 2?\nThe answer is 4.", "18"),
        ("There are 18 eggs in the 3 boxes.", "18"),
        ("She eats 18 eggs in 2 weeks.", "18"),
        ("In 2 weeks she eats a total of 18.", "18"),
        ("There are **18** eggs for 9 people to share 2 ways.", "18"),
        ("There are 18 eggs. Let me know if you want 1 more example!", "18"),
        ("The answer is 1/4 or 25%.", "0.25"),
        ("<answer>18</answer> Done in 2 steps.", "18"),
        (r"<think>The answer is 9? \boxed{12}</think>There are 18 eggs.", "18"),
        ("The answer is 9. No.\n</think>\nThere are 18 eggs.", "18"),
        ("[THINK]The answer is 9.[/THINK]18", "18"),
        ("<think>The answer is 18.", None),
        ("The answer is 4 or 5.", None),
        ("This one is hard, and no one knows.", None),
        ("The answer is 1/0.", None),
        ("", None),
    ],
)
def test_the_answer_is_the_one_a_careful_reader_would_take(response, answer):
    assert grade(response).answer == answer


@pytest.mark.parametrize(
    ("answer", "gold", "correct"),
    [
        ("$34.00", "34", True),
        ("34.5", "34", False),
        ("33.999", "34", False),
        ("25", "5", False),
        ("7", "-7", False),
        ("0.75", "3/4", True),
        ("35%", "35", True),
        ("35%", "0.35", True),
        ("0.35", "35%", True),
        ("0.35", "35", False),
        ("500%", "5", False),
        ("0.67", "2/3", True),
        ("0.7", "2/3", False),
        ("1250000", "1,250,000", True),
    ],
)
def test_values_are_compared_whole(answer, gold, correct):
    assert grade(f"The answer is {answer}.", gold).correct is correct


@given(st.fractions(-(10**9), 10**9, max_denominator=10_000))
def test_a_written_number_reads_back(value):
    assert parse_number(write_number(value)).value == value


@given(
    st.integers(-(10**12), 10**12),
    st.sampled_from(["{}", "{:,}", "${:,}.00", "**{}**", r"\boxed{{{}}}"]),
)
def test_any_whole_number_is_found_in_any_dress(value, dress):
    assert Fraction(grade(f"So the answer is {dress.format(value)}.").answer) == value


PIECES = [
    "1",
    "0",
    ",",
    ".",
    "/",
    " ",
    "\n",
    "-",
    "e",
    "(",
    ")",
    "{",
    "}",
    "=",
    "$$",
    r"\[",
    "####",
]
PIECES += [
    r"\boxed{",
    r"\frac",
    "Answer:",
    "<think>",
    "</think>",
    "or",
    "half",
    "one",
    "Step 1",
    "**",
    "%",
]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join) | st.text())
def test_any_response_gets_a_grade_and_no_blank_step(response):
    result = grade(response)

    assert result.correct in (True, False)
    assert all(step.strip() for step in result.steps)


@pytest.mark.parametrize(
    "piece", ["9", "9e999 ", r"\boxed{", "(", "1,", "1 ", "The answer is ", "a:\n", " "]
)
def test_a_looping_response_is_graded(piece):
    assert grade(piece * 50_000, "123").correct is False


@pytest.mark.parametrize(
    ("response", "steps"),
    [
        ("Dr. Li has $3.50. She buys 2. Done!", ["Dr. Li has $3.50.", "She buys 2.", "Done!"]),
        ("a = 1\nb = 2\n\n#### 2", ["a = 1", "b = 2", "#### 2"]),
        (
            "One.\nStill one.\n\nTwo.\nMore.\n\nThree.",
            ["One.\nStill one.", "Two.\nMore.", "Three."],
        ),
        (
            "Plan:\n1. Add\n   - this\n\n2. Halve\n\nSo 4.",
            ["Plan:\n1. Add\n   - this", "2. Halve", "So 4."],
        ),
        ("Step 1: add. Step 2: halve.", ["Step 1: add.", "Step 2: halve."]),
        ("### Step 1\n1. a\n2. b\n### Step 2\nc", ["### Step 1\n1. a\n2. b", "### Step 2\nc"]),
        ("We get\n\\[\nx = 1\n\n+ 2\n\\]\nSo 3.", ["We get\n\\[\nx = 1\n\n+ 2\n\\]", "So 3."]),
        ("<think>\nAdd.\nHalve.\n</think>\nIt is 4.", ["Add.", "Halve.", "It is 4."]),
    ],
)
def test_steps_follow_the_texts_own_structure(response, steps):
    assert list(split_steps(response)) == steps


def test_grades_agree_with_the_labels_of_real_model_solutions():
    agreed = [
        grade(
            solution["solution"], row["ground_truth"].rpartition("A:")[2], row["question"]
        ).correct
        == solution["is_correct"]
        for row in read_lines(shared("gsm8k/model-solutions.jsonl"))
        for solution in row.values()
        if isinstance(solution, dict)
    ]

    assert len(agreed) == 3776
    assert sum(agreed) / len(agreed) >= 0.995
