"""Signs that a worked solution would not hold if its question had other numbers."""

import re
from collections.abc import Sequence
from itertools import combinations

from reasonlab.core import Problem
from reasonlab.plugins.toolkit.answers import find_numbers

NUMBER = re.compile(r"(?<![\d.])(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|(?<![\w.])\.\d+")
Sum = tuple[str, float]
"""A calculation, such as "3*4", and its result."""

_N = f"(?:{NUMBER.pattern})"
_RESULT = re.compile(rf"=\s?\$?({_N})(?![\d.,]*\s?[-+*/x×]\s?[$(\d])")
# A quantity that is stated as the gap between two others.
_DIFFERENCE = re.compile(
    rf"({_N})(?: (?!times|percent)[a-z]+)? (?:more|less|fewer|[a-z]+er)(?: [a-z]+){{0,2}} than"
    rf"|\b(?:reduc|decreas|increas|cut|lower|rais|drop|shorten)[^.?]{{0,80}}? by \$?({_N})"
    r"(?![\d.]*\s?(?:%|percent|/|times))"
)
_ORDINALS = (
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth "
    "fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth".split()
)
_ORDINAL = re.compile(rf"\b(?:({'|'.join(_ORDINALS)})|(\d+)(?:st|nd|rd|th))\b ?([a-z]*)", re.I)


def value_of(text: str) -> float:
    return float(text.replace(",", ""))


def values_in(text: str) -> list[float]:
    return list(map(value_of, NUMBER.findall(text)))


def is_suspect(problem: Problem, sums: Sequence[Sum]) -> bool:
    """Whether the solution works something out off the record, or seems to misread a quantity."""
    results = {result for _, result in sums}
    stated = {value_of(one) for step in problem.gold_steps for one in _RESULT.findall(step)}
    return (
        not stated <= results
        or _adds_from_nowhere(problem.question, sums)
        or _misuses_a_difference(problem.question, sums)
        or _divides_by_its_own_unit(problem, sums)
    )


def _given(question: str) -> list[float]:
    return [float(number.value) for number in find_numbers(question)]


def _adds_from_nowhere(question: str, sums: Sequence[Sum]) -> bool:
    """A conversion factor multiplies. A term that nothing gives was counted in someone's head."""
    known = {*_given(question), *(result for _, result in sums)}
    for working, _ in sums:
        terms = [term.strip("() ") for term in re.split(r"[-+]", working)]
        bare = {value_of(term) for term in terms if NUMBER.fullmatch(term)}
        whole = {1.0, 100.0} if re.search(r"%|percent|\d/\d", question) else set()
        if len(terms) > 1 and bare - known - whole:
            return True
    return False


def _misuses_a_difference(question: str, sums: Sequence[Sum]) -> bool:
    """ "5 more than" is added or taken away once. Any other use takes it for an amount."""
    for found in _DIFFERENCE.finditer(question):
        value = value_of(found[1] or found[2])
        uses = [working for working, _ in sums for one in values_in(working) if one == value]
        if len(uses) > _given(question).count(value):
            return True
        if any(not re.search(r"[-+]", working) for working in uses):
            return True
    return False


def _divides_by_its_own_unit(problem: Problem, sums: Sequence[Sum]) -> bool:
    """Students over a count of groups gives students to a group, never groups."""
    question, solution = problem.question, " ".join(problem.gold_steps)
    for working, result in sums:
        if division := re.fullmatch(rf"({_N})/({_N})", working.replace(" ", "")):
            top, bottom = (_nouns(question, value_of(one)) for one in division.groups())
            if (bottom - top) & _nouns(solution, result):
                return True
    return False


def _nouns(text: str, value: float) -> set[str]:
    """The plural nouns that follow a number, wherever it is written."""
    after = (text[one.end : one.end + 30] for one in find_numbers(text) if one.value == value)
    return {noun[1] for words in after if (noun := re.match(r" ([a-z]+s)\b", words))}


def tied_numbers(question: str, sums: Sequence[Sum]) -> set[float]:
    """The question's numbers that cannot change alone, because something else depends on them."""
    given = _given(question)
    operands = {value for working, _ in sums for value in values_in(working)}
    unexplained = operands - {*given, *(result for _, result in sums)}
    tied = {value for value in given if value not in operands}
    # The solution writes it in another unit, as 0.50 for 50 cents.
    tied |= {
        value
        for value in given
        for factor in (100, 60, 1000)
        if {round(value / factor, 9), round(value * factor, 9)} & unexplained
    }
    # It counts the terms of a sum, as the divisor of an average does.
    tied |= {float(working.count("+") + 1) for working, _ in sums}
    # Parts and their stated total, or numbers that the solution combined without showing it.
    for a, b in combinations(given, 2):
        if {a + b, abs(a - b), a * b, max(a, b) / (min(a, b) or 1)} & (unexplained - {1, 2}):
            tied |= {a, b}
        if a + b in given:
            tied |= {a, b, a + b}
    for ordinal in _ORDINAL.finditer(question):
        place = float(ordinal[2] or _ORDINALS.index(ordinal[1].lower()) + 1)
        tied |= {v for v in given if abs(v - place) <= 1 or f"{ordinal[3]}s" in _nouns(question, v)}
    # A count of what is then listed, a label such as "grade 5", or an end of a range.
    for pattern in (
        rf"({_N})(?: [a-z]+){{1,3}}(?::|, [A-Z]\w+,? (?:and )?[A-Z])",
        rf"(?i)\b(?:grade|level|room|chapter|number|size|page|day|week|round) ({_N})",
        rf"({_N}) ?(?:-|–|to|through) ?({_N})",
    ):
        tied |= {
            value_of(one) for found in re.finditer(pattern, question) for one in found.groups()
        }
    return tied
