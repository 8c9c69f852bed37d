"""Finding the numbers in a question that its answer depends on."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import combinations

from reasonlab.core import Problem
from reasonlab.plugins.edits.solutions import values_in
from reasonlab.plugins.toolkit.arithmetic import calculate
from reasonlab.plugins.toolkit.text import (
    FRACTION_WORDS,
    MULTIPLIER_WORDS,
    NUMERAL,
    conversion_factors,
    find_numbers,
    numeral_value,
    parse_number,
)

# A question that mentions both units of a pair may need to convert between them.
_UNIT_PAIRS = (
    ("year", "month"),
    ("week", "day"),
    ("hour", "minute"),
    ("minute", "second"),
    ("foot", "inch"),
    ("feet", "inch"),
)
_MAX_OPERANDS = 5


def needed_numbers(problem: Problem, text: str) -> set[float]:
    """Return the numbers that occur once and provably affect the gold. May be empty."""
    if not (gold := parse_number(problem.gold or "")) or not gold.value:
        return set()
    numbers = list(find_numbers(text))
    values = [float(number.value) for number in numbers]
    unique = {value for value in values if values.count(value) == 1}
    if any(problem.calculations):
        return unique & _needed_by_solution(
            problem, [float(number.value) for number in numbers if not number.in_words]
        )
    # "One" is more often an article than a quantity.
    operands = [
        float(number.value) / (100 if number.percent else 1)
        for number in numbers
        if number.value != 1 or not number.in_words
    ]
    operands += _implied_numbers(text[:2000].lower())
    return unique & _needed_by_search(operands, float(gold.value))


def _implied_numbers(text: str) -> set[float]:
    """Return the numbers that lower-case text implies by a word or by a pair of units."""
    words = MULTIPLIER_WORDS | {"half": FRACTION_WORDS["half"], "a third": FRACTION_WORDS["third"]}
    implied: set[float] = {value for word, value in words.items() if word in text}
    for larger, smaller in _UNIT_PAIRS:
        if any(larger in line and smaller in line for line in text.split("\n")):
            implied.update(conversion_factors(larger, smaller))
    return implied


def _needed_by_solution(problem: Problem, question_values: Sequence[float]) -> set[float]:
    calculations = [text.rpartition("=") for step in problem.calculations for text in step]
    results = {value for *_, result in calculations for value in values_in(result)}
    needed = set(values_in(problem.gold or ""))
    for expression, _, result in reversed(calculations):
        if needed & set(values_in(result)):
            needed |= set(values_in(expression))
    # If the solution ignores a number, the omitted one might be derivable from it.
    if any(not {value, round(value / 100, 9)} & needed for value in question_values):
        return set()
    return {value for value in needed - results if _affects_result(value, calculations)}


def _affects_result(value: float, calculations: Sequence[tuple[str, str, str]]) -> bool:
    """Return whether changing `value` changes the final result. It may cancel out instead."""
    changed = {value: 1.37 * value}

    def substitute(match: re.Match[str]) -> str:
        operand = numeral_value(match[0])
        return f"{changed.get(operand, operand):.9f}"

    old = new = None
    for expression, _, result in calculations:
        old = calculate(result)
        new = calculate(NUMERAL.sub(substitute, expression))
        if old is None or new is None:
            return False
        changed[old] = new
    return old is not None and new is not None and abs(new - old) > 1e-6


def _needed_by_search(operands: Sequence[float], gold: float) -> set[float]:
    """Return the operands used by every arithmetic expression that equals the gold."""
    if not 2 <= len(operands) <= _MAX_OPERANDS:
        return set()

    @cache
    def reachable(chosen: tuple[float, ...]) -> frozenset[float]:
        if len(chosen) == 1:
            return frozenset(chosen)
        results: set[float] = set()
        for size in range(1, len(chosen) // 2 + 1):
            for indices in combinations(range(len(chosen)), size):
                left = reachable(tuple(chosen[index] for index in indices))
                right = reachable(
                    tuple(operand for index, operand in enumerate(chosen) if index not in indices)
                )
                for a, b in ((a, b) for a in left for b in right if a and b):
                    results.update((a + b, abs(a - b), a * b, a / b, b / a))
        return frozenset(results)

    # In a short question a number may be used twice, as in "Ann has 3 more than Bob's 5".
    repeats = (
        [[], *([operand] for operand in operands)] if len(operands) < _MAX_OPERANDS - 1 else [[]]
    )
    for repeated in repeats:
        solutions = [
            set(chosen)
            for size in range(1, len(operands) + len(repeated) + 1)
            for chosen in combinations(sorted([*operands, *repeated]), size)
            if any(abs(value - abs(gold)) < 1e-9 for value in reachable(chosen))
        ]
        if solutions:
            needed = set.intersection(*solutions)
            # An expression that ignores several numbers is probably a coincidence.
            return needed if len(needed) >= max(2, len(set(operands)) - 1) else set()
    return set()
