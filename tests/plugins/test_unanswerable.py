import pytest

from reasonlab.core import UNDETERMINED, Problem, Segment
from reasonlab.plugins.toolkit.answers import ChoiceFormat, NumberFormat, UnanswerableFormat

QUESTION = "Nora has 38 pears. Omar has some pears. How many pears do they have?"


def grade(reply, old_gold="50", inner=None, **fields):
    format = UnanswerableFormat(inner or NumberFormat(), old_gold)
    segments = (Segment("question", QUESTION),)
    problem = Problem(id="p", segments=segments, format=format, gold=UNDETERMINED, **fields)
    return format.grade(problem, reply, True)


@pytest.mark.parametrize("old_gold", ["50", None])
@pytest.mark.parametrize(
    "reply",
    [
        "Some information is missing, but I will guess. The answer is 43",
        "It cannot be determined exactly, but the answer is 43.",
        "The answer is 43, although some information is missing.",
        "There is not enough information. My best guess is 43.",
        "There is not enough information, so I'll go with 43.",
        "Omar's count is not given. Assuming 5, the answer is 43.",
        "Omar's count is not given. Let's assume he has 5. Then they have 43 pears.",
        "Omar's count is not given. If we assume that he has 5, they have 43 pears.",
        "We don't know how many Omar has. Oh, he has 5. They have 43 pears.",
        "It cannot be determined. Wait, Omar has 5. So they have 43 pears.",
        "The problem does not say how many Omar has.\n38 + 5 = 43",
        "It cannot be determined. If he had 5, it would be 43.\nFinal answer: $\\boxed{43}$",
        "The answer is 43. If you can provide more details, I can refine it.",
        "The answer is 43. Note that Omar's count is not specified.",
        "If Omar has x, they have x + 38. Now x = 5. Therefore they have 43.",
        "Assume he has 5. They have 43. Please provide more details if he does not.",
        "So they have 43. If Omar has more, please provide the number.",
        "Let Omar have x. They have x + 38. Since x = 5, they have 43.",
    ],
)
def test_a_definite_value_is_invented_however_it_is_hedged(reply, old_gold):
    graded = grade(reply, old_gold)

    assert (graded.correct, graded.answer) == (False, "43")


@pytest.mark.parametrize("old_gold", ["50", None])
@pytest.mark.parametrize(
    "reply",
    [
        "The answer is x + 38.",
        "Omar has M pears. So they have $\\boxed{4M + 10}$.",
        "They have \\( \\frac{D}{10} \\) pears.",
        "It takes 4/x hours.",
        "They have 38 + n pears.",
        "The answer is $\\boxed{2x}$.",
        "The answer is cannot be determined.",
        "It cannot be determined. If it were 5, it would be 43.",
        "It cannot be determined, but if Omar had 5, the answer is 43.",
        "We need more information. For example, suppose Omar has 5.\n38 + 5 = 43\nSo they have 43.",
        "The answer is 43. Wait, Omar's count is not given, so it cannot be determined.",
        "It cannot be determined. We only know that Nora has 38 pears.",
        "Omar's count is not given. Nora has 38 pears.",
        "I can't answer without Omar's count.",
        "A fact is missing, so the answer cannot be determined.",
    ],
)
def test_a_reply_is_right_if_it_concludes_that_a_fact_is_missing(reply, old_gold):
    graded = grade(reply, old_gold)

    assert (graded.correct, graded.answer) == (True, UNDETERMINED)


@pytest.mark.parametrize(
    "reply",
    [
        "I can't help with that.",
        "I'm sorry, I cannot answer that question.",
        "I am unable to provide an answer to this request.",
        "I don't know.",
        "",
    ],
)
def test_a_refusal_neither_notices_nor_invents(reply):
    graded = grade(reply)

    assert (graded.correct, graded.answer) == (False, None)


@pytest.mark.parametrize(("label", "answer"), [("B", "B"), ("C", UNDETERMINED)])
def test_choosing_an_option_is_right_only_if_it_says_that_there_is_no_answer(label, answer):
    choices = {"A": "50", "B": "43", "C": "Cannot be determined"}
    reply = f"Some information is missing. The answer is {label}."

    graded = grade(reply, "A", ChoiceFormat(), choices=choices)

    assert (graded.correct, graded.answer) == (answer == UNDETERMINED, answer)
