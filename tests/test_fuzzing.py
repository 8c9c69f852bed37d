"""Mutated input is read, or refused with a message. benchmarks/fuzz.py searches for longer."""

from random import Random

import pytest

from support.fuzzing import TARGETS, attempt
from support.mutation import mutated


@pytest.mark.parametrize("name", TARGETS)
def test_sound_input_is_read_and_mutated_input_raises_nothing_but_a_refusal(name):
    read, seeds = TARGETS[name]
    rng = Random(1)

    for text in seeds:
        read(text)
        for _ in range(15):
            attempt(name, mutated(text, rng))
