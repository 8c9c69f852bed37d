"""Mutated input is read, or refused with a message. benchmarks/fuzz.py searches for longer."""

from random import Random

import pytest

from reasonlab.core import InputError
from reasonlab.plugins.toolkit.answers import find_numbers

from support.fuzzing import QUESTION, TARGETS, attempt
from support.mutation import mutated


@pytest.mark.parametrize("name", TARGETS)
def test_sound_input_is_read_and_mutated_input_raises_nothing_but_a_refusal(name):
    read, seeds = TARGETS[name]
    rng = Random(1)

    for text in seeds:
        read(text)
        for _ in range(15):
            attempt(name, mutated(text, rng))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("spec", "train" + ".n" * 2000 + " = 1", "more than 50 deep"),
        ("template", "variables = " + "{ n = " * 2000, "not valid TOML"),
        ("template", "variables = " + "[" * 2000, "not valid TOML"),
    ],
    ids=["spec", "tables", "lists"],
)
def test_deep_nesting_is_refused(name, text, cause):
    with pytest.raises(InputError, match=cause):
        TARGETS[name][0](text)


def test_a_number_that_no_float_holds_is_passed_over():
    TARGETS["shift"][0](QUESTION.replace("$1.50", "1e999"))

    assert [number.value for number in find_numbers("1e999 or 1e3")] == [1000]
