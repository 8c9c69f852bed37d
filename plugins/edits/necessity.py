"""Which of a question's numbers its answer cannot do without."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import combinations

from reasonlab.core import Problem
from reasonlab.plugins.edits.solutions import NUMBER, value_of, values_in
from reasonlab.plugins.toolkit.answers import find_numbers, parse_number
from reasonlab.plugins.toolkit.arithmetic import calculate

# The numbers that a word brings with it.
_IMPLIED = {
    r"twice|double|half": 2,
    r"triple|thrice|a third": 3,
    r"dozen|year.*month|month.*year|f[eo]+t.*inch|inch.*f[eo]+t": 12,
    r"hour.*minute|minute.*hour|minute.*second|second.*minute": 60,
    r"week.*day|day.*week": 7,
}
_MAX_OPERANDS = 5


def needed_numbers(problem: Problem, text: str) -> set[float]:
    """The numbers, each written once, that lead to the gold. Empty if that cannot be shown."""
    if not (gold := parse_number(problem.gold or "")) or not gold.value:
        return set()
    numbers = list(find_numbers(text))
    given = [float(number.value) for number in numbers]
    once = {value for value in given if given.count(value) == 1}
    if any(problem.calculations):
        return once & _by_solution(problem, [float(n.value) for n in numbers if not n.in_words])
    # "One" is more often an article than a quantity.
    operands = [
        float(n.value) / (100 if n.percent else 1)
        for n in numbers
        if n.value != 1 or not n.in_words
    ]
    operands += [
        value for words, value in _IMPLIED.items() if re.search(words, text[:2000].lower())
    ]
    return once & _by_search(operands, float(gold.value))


def _by_solution(problem: Problem, given: Sequence[float]) -> set[float]:
    sums = [text.rpartition("=") for step in problem.calculations for text in step]
    results = {value for *_, result in sums for value in values_in(result)}
    needed = set(values_in(problem.gold or ""))
    for working, _, result in reversed(sums):
        if needed & set(values_in(result)):
            needed |= set(values_in(working))
    # From a number that the solution passes over, the missing one might be worked out.
    if any(not {value, round(value / 100, 9)} & needed for value in given):
        return set()
    return {value for value in needed - results if _moves_the_result(value, sums)}


def _moves_the_result(value: float, sums: Sequence[tuple[str, str, str]]) -> bool:
    """Whether the last sum comes out differently with another value, which may cancel out."""
    changed, old, new = {value: 1.37 * value}, None, None
    for working, _, result in sums:
        old = calculate(result)
        new = calculate(NUMBER.sub(lambda n: f"{changed.get(v := value_of(n[0]), v):.9f}", working))
        if old is None or new is None:
            return False
        changed[old] = new
    return old is not None and new is not None and abs(new - old) > 1e-6


def _by_search(operands: Sequence[float], gold: float) -> set[float]:
    """The operands that are in every way of reaching the gold by arithmetic."""
    if not 2 <= len(operands) <= _MAX_OPERANDS:
        return set()

    @cache
    def reach(chosen: tuple[float, ...]) -> frozenset[float]:
        if len(chosen) == 1:
            return frozenset(chosen)
        found: set[float] = set()
        for size in range(1, len(chosen) // 2 + 1):
            for places in combinations(range(len(chosen)), size):
                left = reach(tuple(chosen[at] for at in places))
                right = reach(tuple(one for at, one in enumerate(chosen) if at not in places))
                for a, b in ((a, b) for a in left for b in right if a and b):
                    found.update((a + b, abs(a - b), a * b, a / b, b / a))
        return frozenset(found)

    # In a short question a number may be used twice, as in "Ann has 3 more than Bob's 5".
    repeats = [[], *([one] for one in operands)] if len(operands) < _MAX_OPERANDS - 1 else [[]]
    for repeated in repeats:
        ways = [
            set(chosen)
            for size in range(1, len(operands) + len(repeated) + 1)
            for chosen in combinations(sorted([*operands, *repeated]), size)
            if any(abs(value - abs(gold)) < 1e-9 for value in reach(chosen))
        ]
        if ways:
            needed = set.intersection(*ways)
            # A way that passes over several numbers is more likely chance than the solution.
            return needed if len(needed) >= max(2, len(set(operands)) - 1) else set()
    return set()
