"""Templates give exact golds and filled-in questions, or are refused before any work."""

from pathlib import Path

import pytest

from reasonlab.core import InputError, draw
from reasonlab.plugins.edits.numbers import Numbers
from reasonlab.plugins.puzzles.template import Template


def template(question, answer="a", variables="a = [1200], b = [1.15]"):
    Path("t.toml").write_text(
        f"[[problem]]\nquestion = '{question}'\nanswer = '{answer}'\nvariables = {{{variables}}}"
    )
    return Template(Path("t.toml"))


@pytest.mark.parametrize(
    ("answer", "gold"),
    [
        ("floor(b * 100)", "115"),
        ("ceil(1.1 * 100)", "110"),
        ("0.3 // 0.1", "3"),
        ("round(2.675, 2)", "2.68"),
        ("round(-2.5)", "-3"),
        ("20 / 3", "20/3"),
        ("2 ** -12", "0.000244140625"),
        ("10 ** 20 / 4 + 1", "25000000000000000001"),
        ("floor(sqrt(3) * sqrt(3))", "3"),
        ("1000 ** (1 / 3)", "10"),
        ("round(sqrt(2), 3)", "1.414"),
        ("0.1 + 0.2 == 0.3", "yes"),
        ("sqrt(8) == 2 * sqrt(2)", "yes"),
    ],
)
def test_golds_are_exact(answer, gold):
    assert next(draw(template("What of {a}?", answer))).gold == gold


@pytest.mark.parametrize(
    ("question", "text"),
    [
        ("{a:,} {a:,.2f} {b:.0%} {b:.1f} {a:06d}", "1,200 1,200.00 115% 1.2 001200"),
        (r"\frac{1}{2} of {a} \text{ cm}", r"\frac{1}{2} of 1200 \text{ cm}"),
        (r"\sqrt{\frac{a}{b}} + x^{a}", r"\sqrt{\frac{1200}{1.15}} + x^{1200}"),
        (r"\frac{x + {a}}{{b} - 1}", r"\frac{x + 1200}{1.15 - 1}"),
        (r"\frac{{{a}}}{{2}} {{b}}", r"\frac{1200}{2} {b}"),
        (r"\{{a}, 2\} and \{x\} and {1, 2}", r"\{1200, 2\} and \{x\} and {1, 2}"),
        ("2^{a} / {a / 7}", "2^1200 / (1200/7)"),
    ],
)
def test_slots_are_filled_and_other_braces_stay(question, text):
    assert next(draw(template(question))).question == text


@pytest.mark.parametrize(
    ("question", "answer", "message"),
    [
        ("{a}", "sqrt(a)", "irrational"),
        ("{a}", "sqrt(b - a)", "negative"),
        ("{b:d}", "a", "format 'd'"),
        ("{c:,}", "a", "'c'"),
        (r"\frac{x + a}{2}", "a", "mixes variables"),
        (r"\frac{{a}}{2}", "a", "never gives a"),
    ],
)
def test_what_cannot_be_exact_is_refused(question, answer, message):
    with pytest.raises(InputError, match=message):
        template(question, answer).check()


@pytest.mark.parametrize(
    ("question", "right", "wrong"),
    [
        ("Is {a} more than {b}?", "yes", "no"),
        ("Is {b} / {a} between 0 and 1?", "yes", "no"),
        ("Is {a} more than {b}? Write 1 for yes and 0 for no.", "1", "0"),
        ("Is {a} more than {b} (1 = yes, 0 = no)?", "1", "0"),
    ],
)
def test_a_comparison_is_graded_as_the_question_asks(question, right, wrong):
    problem = next(draw(template(question, "a > b")))

    grades = [problem.format.read(problem, f"The answer is {x}.").correct for x in (right, wrong)]

    assert (problem.gold, problem.factors["chance"], grades) == (right, 0.5, [True, False])


def test_new_numbers_keep_a_comparison_in_words():
    source = template("Is {a} more than {b}?", "a > b", 'a = "1..9", b = "1..9"')

    problems = list(draw(source, [Numbers()], n=20))

    assert {(p.gold, p.format.name) for p in problems} == {("yes", "text"), ("no", "text")}
