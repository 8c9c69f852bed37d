"""The shared grammar of numbers, and that the grader and the step checker agree on it."""

from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reasonlab
from reasonlab.plugins.toolkit.answers import extract_number
from reasonlab.plugins.toolkit.arithmetic import NUMBER, calculate, tokenise
from reasonlab.plugins.toolkit.formulas import Convention, find_statements, value_of
from reasonlab.plugins.toolkit.text import (
    NUMERAL,
    close,
    conversion_factors,
    find_numbers,
    numeral_value,
)

SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
).split()
TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
SCALES = {10**9: "billion", 10**6: "million", 1000: "thousand", 100: "hundred"}


def in_words(value, joiner=" "):
    if value < 20:
        return SMALL[value]
    if value < 100:
        return TENS[value // 10 - 2] + (f"-{SMALL[value % 10]}" if value % 10 else "")
    scale = next(scale for scale in SCALES if scale <= value)
    count, rest = divmod(value, scale)
    head = f"{in_words(count, joiner)} {SCALES[scale]}"
    if not rest:
        return head
    return head + (joiner if rest < 100 else " ") + in_words(rest, joiner)


def indian(value):
    digits = str(value)
    groups = [digits[-3:]]
    for end in range(len(digits) - 3, 0, -2):
        groups.insert(0, digits[max(0, end - 2) : end])
    return ",".join(groups)


DIGIT_STYLES = [
    str,
    "{:,}".format,
    "{:,}.00".format,
    indian,
    lambda value: f"{value:,}".replace(",", "{,}"),
    lambda value: indian(value).replace(",", "{,}"),
]
STYLES = [
    *DIGIT_STYLES,
    in_words,
    lambda value: in_words(value, " and "),
    lambda value: in_words(value).title(),
    lambda value: f"{value / 10**6:.6f} million",
    lambda value: f"{value / 1000:.3f}e3",
]
integers = st.integers(0, 2000) | st.integers(0, 10**11)


def first_error(step):
    # The question repeats the left side, so that only the arithmetic can be at fault.
    return reasonlab.check(f"What is {step.partition(' =')[0]}?", [step]).first_error


@given(integers, st.sampled_from(STYLES))
def test_the_grader_and_the_step_checker_read_a_number_alike(value, style):
    text = style(value)

    assert extract_number(f"The answer is {text}.").value == value
    assert calculate(text) == pytest.approx(value, rel=1e-13)


@given(integers, st.sampled_from(DIGIT_STYLES))
def test_formulas_read_the_same_digits(value, style):
    (statement,) = find_statements([f"\\[ x = {style(value)} \\]"])

    assert value_of(statement.sides[1].tree, {}, Convention()) == value


@settings(deadline=None, max_examples=40)
@given(st.integers(3, 10**7), st.sampled_from(STYLES), st.sampled_from(DIGIT_STYLES))
def test_a_sum_is_flagged_only_if_it_is_false(value, style, result_style):
    assert first_error(f"{style(value)} + 50 = {result_style(value + 50)}") is None
    assert first_error(f"{style(value)} + 50 = {result_style(2 * value + 70)}") == 0


@pytest.mark.parametrize(
    ("left", "right", "wrong"),
    [
        ("two hundred + 50", "250", "52"),
        ("1,00,000 + 50,000", "1,50,000", "1,60,000"),
        ("twenty-five * 4", "100", "20"),
        ("one hundred and five - 5", "100", "0"),
        ("a thousand + 1", "1,001", "1,002"),
        ("one thousand, two hundred + 5", "1,205", "205"),
        ("150 + 50", "two hundred", "three hundred"),
        ("1.5 million + 500,000", "2 million", "3 million"),
        ("2 hundred thousand + 7", "200,007", "207"),
        ("two point five * 4", "10", "20"),
        ("1.25 * 2", "two and a half", "three and a half"),
        ("two and a half million + 7", "2,500,007", "2,000,007"),
        ("50 * twenty percent", "10", "15"),
        ("1.5e3 + 7", "1507", "10"),
        ("2 lakh + 3 lakh", "5 lakh", "6 lakh"),
    ],
)
def test_a_true_sum_passes_and_its_false_twin_does_not(left, right, wrong):
    assert first_error(f"{left} = {right}") is None
    assert first_error(f"{left} = {wrong}") == 0


@pytest.mark.parametrize(
    "step",
    [
        "$5k + $3k = $8,000",
        "5 lakh + 50,000 = 5,50,000",
        "0.5 + 0.25 = three quarters",
        "two dozen + 5 = 29",
    ],
)
def test_a_word_that_may_be_a_multiplier_or_a_unit_is_no_false_positive(step):
    assert first_error(step) is None


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("between one hundred and two hundred", [100, 200]),
        ("from two thousand and three thousand", [2000, 3000]),
        ("one million and five thousand", [1_005_000]),
        ("two three-hour shifts", [2, 3]),
        ("ten and five", [10, 5]),
        ("two thousand, three of which are red", [2000, 3]),
        ("bundles of twenty-five's", [25]),
        ("fifteen hundred", [1500]),
        ("often someone is tense", []),
        ("gcd(12,18,120)", [12, 18, 120]),
        ("(1,00,000)", [100_000]),
    ],
)
def test_both_readers_agree_where_a_number_ends(text, values):
    assert [number.value for number in find_numbers(text)] == values
    assert [token.value for token in tokenise(text) if token.kind == NUMBER] == values


def test_numerals_are_found_in_place():
    text = "Pay 1,25,000.50 or 1,250 or .5, not twenty."

    assert [numeral_value(match[0]) for match in NUMERAL.finditer(text)] == [125000.5, 1250, 0.5]


def test_close_allows_for_floating_point_error_only():
    assert close(0.1 + 0.2, 0.3)
    assert close(1j * 1j, -1)
    assert not close(0.3, 0.3001)
    assert not close(10**12, 10**12 + 1)
    assert not close(10**400, 1.0)
    assert close(Fraction(1, 3), Fraction(33, 100), relative=0.02)


def test_units_convert_only_within_a_family():
    assert conversion_factors("hours", "min") == [60]
    assert conversion_factors("hours", "miles") == []
