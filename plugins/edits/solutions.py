"""Signs that a worked solution would not hold if its question had other numbers."""

import re
from collections.abc import Sequence
from itertools import combinations

from reasonlab.core import Problem
from reasonlab.plugins.toolkit.text import NUMERAL, ORDINAL_WORDS, find_numbers, numeral_value

Calculation = tuple[str, float]
"""A calculation, such as "3*4", and its result."""

_NUMERAL = NUMERAL.pattern
_RESULT = re.compile(rf"=\s?\$?({_NUMERAL})(?![\d.,]*\s?[-+*/x×]\s?[$(\d])")
# A quantity that is stated as the gap between two others.
_DIFFERENCE = re.compile(
    rf"({_NUMERAL})(?: (?!times|percent)[a-z]+)? "
    r"(?:more|less|fewer|[a-z]+er)(?: [a-z]+){0,2} than"
    rf"|\b(?:reduc|decreas|increas|cut|lower|rais|drop|shorten)[^.?]{{0,80}}? by \$?({_NUMERAL})"
    r"(?![\d.]*\s?(?:%|percent|/|times))"
)
_ORDINAL = re.compile(rf"\b(?:({'|'.join(ORDINAL_WORDS)})|(\d+)(?:st|nd|rd|th))\b ?([a-z]*)", re.I)


def values_in(text: str) -> list[float]:
    return list(map(numeral_value, NUMERAL.findall(text)))


def is_suspect(problem: Problem, calculations: Sequence[Calculation]) -> bool:
    """Return whether the solution has an unmarked calculation or seems to misread a quantity."""
    results = {result for _, result in calculations}
    stated = {
        numeral_value(result_text)
        for step in problem.gold_steps
        for result_text in _RESULT.findall(step)
    }
    return (
        not stated <= results
        or _adds_unexplained_term(problem.question, calculations)
        or _misuses_a_difference(problem.question, calculations)
        or _divides_by_its_own_unit(problem, calculations)
    )


def _question_values(question: str) -> list[float]:
    return [float(number.value) for number in find_numbers(question)]


def _adds_unexplained_term(question: str, calculations: Sequence[Calculation]) -> bool:
    """Return whether a term has no source. Unlike a factor, it cannot be a unit conversion."""
    known = {*_question_values(question), *(result for _, result in calculations)}
    for expression, _ in calculations:
        terms = [term.strip("() ") for term in re.split(r"[-+]", expression)]
        term_values = {numeral_value(term) for term in terms if NUMERAL.fullmatch(term)}
        wholes = {1.0, 100.0} if re.search(r"%|percent|\d/\d", question) else set()
        if len(terms) > 1 and term_values - known - wholes:
            return True
    return False


def _misuses_a_difference(question: str, calculations: Sequence[Calculation]) -> bool:
    """Return whether the 5 of "5 more than" is used other than to add or subtract it once."""
    for match in _DIFFERENCE.finditer(question):
        value = numeral_value(match[1] or match[2])
        uses = [
            expression
            for expression, _ in calculations
            for operand in values_in(expression)
            if operand == value
        ]
        if len(uses) > _question_values(question).count(value):
            return True
        if any(not re.search(r"[-+]", expression) for expression in uses):
            return True
    return False


def _divides_by_its_own_unit(problem: Problem, calculations: Sequence[Calculation]) -> bool:
    """Return whether a quotient has its divisor's unit, as in students / groups = groups."""
    question, solution = problem.question, " ".join(problem.gold_steps)
    for expression, result in calculations:
        if division := re.fullmatch(rf"({_NUMERAL})/({_NUMERAL})", expression.replace(" ", "")):
            dividend_nouns, divisor_nouns = (
                _nouns_after(question, numeral_value(operand)) for operand in division.groups()
            )
            if (divisor_nouns - dividend_nouns) & _nouns_after(solution, result):
                return True
    return False


def _nouns_after(text: str, value: float) -> set[str]:
    """Return the plural nouns that follow any mention of a value."""
    after = (
        text[number.end : number.end + 30] for number in find_numbers(text) if number.value == value
    )
    return {noun[1] for words in after if (noun := re.match(r" ([a-z]+s)\b", words))}


def tied_numbers(question: str, calculations: Sequence[Calculation]) -> set[float]:
    """Return the question's numbers that cannot change alone, since others depend on them."""
    values = _question_values(question)
    operands = {value for expression, _ in calculations for value in values_in(expression)}
    unexplained = operands - {*values, *(result for _, result in calculations)}
    tied = {value for value in values if value not in operands}
    # The solution writes it in another unit, as 0.50 for 50 cents.
    tied |= {
        value
        for value in values
        for factor in (100, 60, 1000)
        if {round(value / factor, 9), round(value * factor, 9)} & unexplained
    }
    # It counts the terms of a sum, as the divisor of an average does.
    tied |= {float(expression.count("+") + 1) for expression, _ in calculations}
    # Parts and their stated total, or numbers that the solution combined without showing it.
    for a, b in combinations(values, 2):
        if {a + b, abs(a - b), a * b, max(a, b) / (min(a, b) or 1)} & (unexplained - {1, 2}):
            tied |= {a, b}
        if a + b in values:
            tied |= {a, b, a + b}
    for ordinal in _ORDINAL.finditer(question):
        position = float(ordinal[2] or ORDINAL_WORDS[ordinal[1].lower()])
        tied |= {
            value
            for value in values
            if abs(value - position) <= 1 or f"{ordinal[3]}s" in _nouns_after(question, value)
        }
    # A count of what is then listed, a label such as "grade 5", or an end of a range.
    for pattern in (
        rf"({_NUMERAL})(?: [a-z]+){{1,3}}(?::|, [A-Z]\w+,? (?:and )?[A-Z])",
        rf"(?i)\b(?:grade|level|room|chapter|number|size|page|day|week|round) ({_NUMERAL})",
        rf"({_NUMERAL}) ?(?:-|–|to|through) ?({_NUMERAL})",
    ):
        tied |= {
            numeral_value(group)
            for match in re.finditer(pattern, question)
            for group in match.groups()
        }
    return tied
