"""Recording the wrong answers that an edit's shortcut would give."""

from collections.abc import Iterable

import attrs

from reasonlab.core import Problem
from reasonlab.plugins.toolkit.answers import as_number, listed_choices, parse_number, write_number


def with_shortcut(problem: Problem, answers: Iterable[str]) -> Problem:
    """Return the problem with these as its shortcut's answers, except any that is a gold."""
    wrong = [answer for answer in dict.fromkeys(answers) if answer not in problem.golds]
    return attrs.evolve(problem, factors={**problem.factors, "shortcut": wrong})


def without_shortcut(problem: Problem) -> Problem:
    """Return the problem without the shortcut that an earlier edit stated."""
    factors = {name: value for name, value in problem.factors.items() if name != "shortcut"}
    return attrs.evolve(problem, factors=factors)


def with_offset_shortcut(problem: Problem, numbers: Iterable[int]) -> Problem:
    """State the gold minus and plus each number as the shortcut, if the gold is a quantity."""
    gold = parse_number(as_number(problem.gold or "") or "")
    if gold is None or problem.choices or listed_choices(problem.question):
        return problem
    golds = {number.value for number in map(parse_number, problem.golds) if number is not None}
    values = (gold.value + sign * number for number in numbers for sign in (-1, 1))
    return with_shortcut(problem, (write_number(value) for value in values if value not in golds))
