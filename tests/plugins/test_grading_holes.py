"""Wrong answers that look like the gold, which training would learn to give."""

import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reasonlab
from reasonlab.core import Problem, Segment
from reasonlab.plugins.toolkit.answers import MathFormat, as_number, format_for

FRAMES = [r"\boxed{%s}", "The answer is $%s$.", "<answer>%s</answer>"]


def grade(gold, response, question="What is it?", form=None):
    form = form or format_for([gold], question)
    problem = Problem(id="1", segments=(Segment("question", question),), format=form, gold=gold)
    return form.grade(problem, response, True)


def listed(answers):
    return [answer.strip() for answer in answers.split("|")]


def passing(gold, answers, frame, **options):
    return [answer for answer in answers if grade(gold, frame % answer, **options).correct]


@pytest.mark.parametrize("frame", FRAMES)
def test_a_number_inside_an_expression_is_not_the_answer(frame):
    answers = r"""
        \pm 6 | ±6 | +/-6 | \mp 6 | 6 \pm 1 | 6 + 5 | 6+5 | 6 - 5 | 6-7 | 5 + 6 | 6 \cdot 2 | 6 * 2
        | 6 \div 2 | 6a | 6n
        | 6 n | 6ab | 6xy | 6g + 5 | 6 + n | n + 6 | n - 6 | n -6 | 6/n | 6^n | 6g^2
        | 6(n + 1) | 6\theta | 6\sin x | \sin 6 | \cos(6) | f(6) | \log_2 6 | \binom{6}{2} | 6_8
        | x > 6 | x < 6 | x \le 6 | x >= 6 | x \neq 6 | x != 6 | 6:5 | 6.\overline{3} | -(6)
        | (6,5) | (6, 5) | (5, 6) | [6, 7) | \{6, 7\} | (6,7,8) | (6, y) | 6; 7 | 6 \quad 7 | 6,7,8
        | 6 apples + 5 | 6 \text{ cm} + 5 | 6 plus 5 | 6 squared | plus or minus 6
        | 6 apples or 7 apples | 2 + 4 + n | 2 + 4 \pm 1 | (2 + 4, 1) | 2 \cdot 3 apples + 1
        | 2 + 4 | 2 \times 3 | (1 + 2) * 2 | 6:10
    """

    assert passing("6", listed(answers), frame) == []


@pytest.mark.parametrize("frame", FRAMES)
def test_a_number_passes_with_a_unit_or_as_the_value_of_an_expression(frame):
    answers = r"""
        6 | +6 | x = 6 | \$6 | 6g | 6 m | 6cm | 6th | 6 \text{ cm}^2 | 6m^2
        | 6 m/s | 6 km/h | 6^\circ
        | 6 p.m. | 6 a day | \$6/hour | 6-day | \sqrt{36} | 6:00 | 2 + 4 = 6 | 6 = 2 \times 3
        | 6 (2 + 4) | \mathbf{6} | \displaystyle 6 | \approx 6 | 6 hours or 360 minutes
    """

    assert passing("6", listed(answers), frame) == listed(answers)


def test_a_box_is_read_as_mathematics():
    answers = r"""
        6! | - 6 | \pi | n | 6 + ab | ab + 6 | 6 + -2 | 6 < x | (6, \infty) | x = 6, y = 7
        | 6α | 6{x} | 6\mathrm{i} | 6 \text{ to } 8 | 6 \left(x + 1\right) | 6 + \text{tax}
        | \begin{pmatrix} 6 \\ 5 \end{pmatrix}
    """

    assert passing("6", listed(answers), r"First, 2 + 4 = 6. So \boxed{%s}") == []


@pytest.mark.parametrize("gold", ["3g", "3h", "3m", "3t", "3s", "3c", "3d", "3x", "n"])
def test_a_term_does_not_pass_as_part_of_an_expression(gold):
    answers = [form % gold for form in ("%s", "%s + 5", "%s-5", "5 + %s", "-%s", "%s/2", "%s^4")]

    assert passing(gold, answers, r"\boxed{%s}") == [gold]


@pytest.mark.parametrize(
    "question", ["Simplify g + 2g.", "Simplify 5g - 2g.", "Give it in terms of $g$."]
)
def test_a_variable_of_the_question_is_not_a_unit(question):
    answers = ["3g", "3", "3000 mg", "3h", "3g^2"]

    assert passing("3g", answers, r"\boxed{%s}", question=question) == ["3g"]
    assert passing("3", ["3g", "3"], r"\boxed{%s}", question=question) == ["3"]


def test_a_unit_of_the_question_may_be_left_out_or_converted():
    answers, question = ["3g", "3", "3000 mg"], "Of 5 g, 2g is lost. What is left, in g?"

    assert passing("3g", answers, r"\boxed{%s}", question=question) == answers


@pytest.mark.parametrize(
    ("gold", "right", "wrong"),
    [
        ("2t", r"t \cdot 2", "2"),
        ("x + 3c", "3c + x", "x + 3"),
        (r"\pi r^2 h", r"h \pi r^2", r"\pi r^2"),
        (r"\sqrt{2}", r"\sqrt{2} \text{ cm}^2", r"\sqrt{2}t"),
        (r"\sqrt{2}", r"\sqrt{2} m/s", r"\sqrt{2} \text{ or } \sqrt{3}"),
        (r"\sqrt{2}", r"\sqrt{2} square units", r"\pm \sqrt{2}"),
        (r"\pm 6", "6, -6", "6"),
        ("6", "x = 6", r"\pm 6"),
    ],
)
def test_math_removes_units_but_no_variable_or_alternative(gold, right, wrong):
    assert passing(gold, [right, wrong], r"\boxed{%s}", form=MathFormat()) == [right]


@pytest.mark.parametrize("pair", ["(3,5)", "[3,5]", "(3,5]", r"\{3,5\}", r"\left(3,5\right)"])
def test_a_pair_is_not_a_decimal(pair):
    assert as_number(pair) is None
    assert passing(pair, [pair.replace(",", ", "), "3.5", "-3.5"], FRAMES[0]) == [
        pair.replace(",", ", ")
    ]
    for gold in ("3.5", "-3.5", "3", "5"):
        assert not any(grade(gold, frame % pair).correct for frame in [*FRAMES, "It is at %s."])


def test_a_decimal_comma_is_still_read():
    answers = ["3,5", r"\(3,5\)", "(3,5 kg)"]

    assert passing("3.5", answers, "Es sind %s.") == answers


CHECKS = [
    "Check: %d + 2 = %d.",
    "Let me verify the answer: %d + 2 = %d.",
    "To check the final answer: %d + 2 = %d, as required.",
    r"**Verification:** $%d + 2 = \boxed{%d}$",
    "### Check\n\nWe add them.\n\\[ %d + 2 = \\boxed{%d} \\]",
    "Check: if we add 2 to %d, the answer is %d.",
    "Plugging %d back in, the answer is %d, which matches the total.",
    "This answer is correct because %d + 2 = %d.",
]
REVISIONS = [
    r"Check: %d + 2 is not the total. It is \boxed{%d}.",
    "Check: %d was too low, the answer is %d.",
    "Let me check. We add 2 to %d. So the answer is %d.",
    "Checking %d again, the answer is %d.",
    "Check: we add 2 to %d.\nFinal answer: %d",
    r"Then we add the rest: %d + 2 = \boxed{%d}.",
]
numbers = st.integers(3, 999)


@settings(max_examples=25, deadline=None)
@given(numbers, st.sampled_from(FRAMES), st.sampled_from([" ", "\n", "\n\n"]))
def test_a_check_does_not_replace_the_answer_but_a_revision_does(number, frame, gap):
    def answer_after(text):
        return grade("1", frame % number + gap + text % (number, number + 2)).answer

    assert [text for text in CHECKS if answer_after(text) != str(number)] == []
    assert [text for text in REVISIONS if answer_after(text) != str(number + 2)] == []


def test_a_check_does_not_replace_an_expression():
    response = r"So $\boxed{x+1}$." + "\n" + r"Check: $(x+1) - 1 = \boxed{x}$"

    assert grade("x+1", response).answer == "x+1"


@settings(max_examples=100, deadline=None)
@given(
    numbers,
    numbers,
    st.sampled_from(["+", "-", "*", r"\times ", r"\cdot ", r"\pm "]),
    st.sampled_from(["", "g", "x", r"\pi"]),
    st.sampled_from(["", " "]),
    st.sampled_from(FRAMES),
)
def test_an_operand_never_passes_for_the_whole(first, second, operator, letter, gap, frame):
    response = frame % f"{first}{letter}{gap}{operator}{gap}{second}"

    assert not grade(str(first), response).correct
    assert not grade(str(second), response).correct


@settings(max_examples=50, deadline=None)
@given(st.integers(-99, 99), st.integers(0, 99), st.sampled_from(["()", "[]", "[)"]))
def test_no_pair_passes_for_a_number(first, second, brackets):
    response = rf"\boxed{{{brackets[0]}{first},{second}{brackets[1]}}}"

    for gold in (f"{first}.{second}", str(first), str(second)):
        assert not grade(gold, response).correct


@pytest.mark.parametrize(
    ("question", "response", "answer"),
    [
        (
            "Al keeps 7 of 35 figs. How many does each friend get?",
            "Dividing 28 by 4 gives 7 figs.",
            "7",
        ),
        ("Two cats eat 4 tins each. What is half?", "Half of 8 is 4, so it is 4 tins.", "4"),
        ("How big is the box?", "It is 1/3 of 18, which is 6 litres.", "6"),
        ("How many weeks is it?", "It takes 42 ÷ 2 = 21 days, which is exactly 3 weeks.", "3"),
        ("How many do they have?", "So Al has 20 and Bo has 30. Combined, they have 50.", "50"),
        ("How many are left?", "There are 9 left, which is 3 more than before.", "9"),
    ],
)
def test_the_result_of_a_calculation_in_words_is_the_answer(question, response, answer):
    assert grade("1", response, question).answer == answer


def test_a_broken_pint_stops_the_grading_and_passes_no_wrong_unit(tmp_path):
    (tmp_path / "pint.py").write_text("raise TypeError('cannot inherit frozen dataclass')")
    code = "import reasonlab; print(reasonlab.grade('The answer is 8 cm.', '8 km').correct)"

    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)

    assert not result.stdout
    assert "pip install --upgrade pint" in result.stderr


@pytest.mark.parametrize("backslash", ["\\", "\\\\"])
@pytest.mark.parametrize("row_break", ["\\\\", "\\\\\\\\"])
def test_a_matrix_in_json_keeps_its_rows(backslash, row_break):
    matrix = f"{backslash}begin{{pmatrix}} 1 {row_break} 5 {backslash}end{{pmatrix}}"

    steps = reasonlab.grade(f'{{"reasoning": "It is ${matrix}$", "answer": 5}}', 5).steps

    assert steps[0] == r"It is $\begin{pmatrix} 1 \\ 5 \end{pmatrix}$"
