"""Redrawing a word problem's quantities and recomputing its gold."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from random import Random

import attrs

from reasonlab.core import Problem, Trace
from reasonlab.plugins.edits.shortcuts import without_shortcut
from reasonlab.plugins.edits.solutions import (
    Calculation,
    is_suspect,
    tied_numbers,
    values_in,
)
from reasonlab.plugins.toolkit.arithmetic import calculate, tokenise
from reasonlab.plugins.toolkit.graph import quantities, units
from reasonlab.plugins.toolkit.structures import Renumberable
from reasonlab.plugins.toolkit.text import NUMERAL, SCALE_WORDS, numeral_value, parse_number

_FIXED_SUFFIX = re.compile(
    r"\s?(?:%|percent|[/:]\s?\d|(?:st|nd|rd|th)\b|[ap]\.?m\b|o'clock"
    rf"|{'|'.join(SCALE_WORDS)})",
    re.IGNORECASE,
)
# If a solution compares, rounds or selects, its calculations alone do not determine the answer.
_UNSAFE = re.compile(
    r"\b(?:round|nearest|at least|at most|maximum|minimum|cheape|whichever|largest|smallest|"
    r"highest|lowest|fastest|slowest|greatest|best|better|enough|remainder|whole|up to|exceed|"
    r"median|mode|times (?:more|less|fewer))",
    re.IGNORECASE,
)
# The largest plausible value of a quantity, by the words that follow it.
_CAPS = {
    r"hours? (?:a|per|each|every) (?:day|night)": 14,
    r"days? (?:a|per|each|every) week": 7,
    r"years?[ -]old": 90,
    r"f(?:ee|oo)t tall": 7,
    r"inch(?:es)? tall": 72,
    r"months? (?:a|per|each|every|of the) year": 12,
    r"weeks? (?:a|per|each|every|of the) year": 52,
    r"days? (?:a|per|each|every|of the) month": 28,
    r"minutes? (?:per|each|every|of the) hour": 59,
}
_MAX_TRIES = 300


@attrs.frozen
class Numbers:
    """Redraw a problem's quantities, and recompute the gold.

    This needs a generator that can redraw its own numbers, or a worked solution in GSM8K's layout.
    A problem is skipped, and counted, unless every number in the solution has exactly one source
    and the calculations alone lead to the gold. Whole results stay whole, and quantities keep their
    order of size. `old_answer` is how often the model still gives the original answer.
    """

    name = "numbers"
    axis = "recital"
    changes_gold = True
    needs = ("question",)
    shown_metrics = dict.fromkeys(("old_answer",), "share")

    def apply(self, problem: Problem, rng: Random) -> Problem | None:
        problem = without_shortcut(problem)
        if isinstance(problem.structure, Renumberable):
            structure = problem.structure.renumbered(rng)
            edited = None if structure is None else structure.rewrite(problem)
        else:
            edited = _redraw(problem, rng)
        if edited is None or edited.gold == problem.gold:
            return None
        return attrs.evolve(edited, factors={**edited.factors, "old_golds": list(problem.golds)})

    def observe(self, problem: Problem, trace: Trace) -> Mapping[str, float]:
        if trace.status == "truncated":
            return {}
        old_golds = problem.factors.get("old_golds", ())
        return {"old_answer": any(_same_answer(trace.answer or "", old) for old in old_golds)}


def _same_answer(answer: str, gold: str) -> bool:
    answer_number, gold_number = parse_number(answer), parse_number(gold)
    return (
        answer_number.value == gold_number.value
        if answer_number and gold_number
        else answer.lower() == gold.lower()
    )


def _redraw(problem: Problem, rng: Random) -> Problem | None:
    calculations = _checked_calculations(problem)
    if not calculations or problem.choices or is_suspect(problem, calculations):
        return None
    tied = tied_numbers(problem.question, calculations)
    caps = _redrawable_numbers(problem.question, problem.gold_steps, calculations)
    caps = {value: cap for value, cap in caps.items() if value not in tied}
    if not caps:
        return None
    old_gold = calculations[-1][1]
    for _ in range(_MAX_TRIES):
        values = {old: _draw(old, cap, rng) for old, cap in caps.items()}
        if _recompute(calculations, values) and values[old_gold] != old_gold:
            return _substitute_values(problem, values, caps, values[old_gold])
    return None


def _checked_calculations(problem: Problem) -> list[Calculation]:
    """Return the calculations if every step has one, all are right, and they end in the gold."""
    by_step = problem.calculations
    if not all(by_step) or _UNSAFE.search(" ".join([problem.question, *problem.gold_steps])):
        return []
    calculations = []
    for text in (text for step in by_step for text in step):
        expression, _, result_text = text.rpartition("=")
        value, result = calculate(expression), calculate(result_text)
        if (
            value is None
            or result is None
            or abs(value - result) > 1e-9
            or len(values_in(expression)) < 2
        ):
            return []
        calculations.append((expression, result))
    return (
        calculations
        if calculations and calculate(problem.gold or "") == calculations[-1][1]
        else []
    )


def _redrawable_numbers(
    question: str, steps: Sequence[str], calculations: Sequence[Calculation]
) -> dict[float, float]:
    """Return the numbers that can be redrawn, each with its cap. Empty if any is ambiguous."""
    tokens = tokenise(question)
    question_quantities = list(quantities(tokens))
    occurrences = Counter(
        round(value, 9) for *_, values, _ in question_quantities for value in set(values)
    )
    constants = (
        units.constants({token.text for token in tokens})
        | {1, 2}
        | ({100, 0.01} if "%" in question or "percent" in question else set())
    )
    results = [result for _, result in calculations]
    operands = [value for expression, _ in calculations for value in values_in(expression)]
    derived: set[float] = set()
    for expression, result in calculations:
        if any(
            value not in derived and value not in occurrences and value not in constants
            for value in values_in(expression)
        ):
            return {}
        if (
            result in derived
            or result in occurrences
            or (result in constants and result in operands)
        ):
            return {}
        derived.add(result)
    # A quantity that no calculation uses may matter implicitly, as a count or a threshold.
    if any(
        required and not set(values) & set(operands) for *_, values, required in question_quantities
    ):
        return {}
    if any(result not in operands for result in results[:-1]):
        return {}
    if any(
        value not in derived
        and value not in occurrences
        and value not in constants
        and value not in operands
        for step in steps
        for value in values_in(step)
    ):
        return {}
    return {
        value: cap
        for value, cap in _candidate_numbers(question)
        if occurrences[value] == 1
        and value not in constants
        and value > 2
        and (value > 4 or operands.count(value) == 1)
    }


def _candidate_numbers(question: str) -> Iterator[tuple[float, float]]:
    """Yield (value, cap) for each number that is not a percentage, fraction, time or year."""
    for number in NUMERAL.finditer(question):
        after, before = question[number.end() :], question[: number.start()]
        if (
            not _FIXED_SUFFIX.match(after)
            and not re.search(r"\d\s?[/:]\s?$", before)
            and not re.fullmatch(r"(?:19|20)\d\d", number[0])
        ):
            caps = (cap for words, cap in _CAPS.items() if re.match(rf"[ -]{words}", after))
            yield numeral_value(number[0]), next(caps, float("inf"))


def _draw(old: float, cap: float, rng: Random) -> float:
    """Return a number of about the same size as `old`, and equally round."""
    grains = (size for size in (1000, 100, 10) if old % size == 0 and old >= 3 * size)
    grain = next(grains, 1 if old % 1 == 0 else 0.05)
    if grain == 1 and old % 5 == 0 and old > 10:
        grain = 5
    count = round(old / grain)
    new = round(grain * rng.randint(max(2, round(0.6 * count)), max(4, round(1.7 * count))), 2)
    return new if new <= cap else old


def _recompute(calculations: Sequence[Calculation], values: dict[float, float]) -> bool:
    """Add each calculation's new result to `values`. Return whether all are still plausible."""

    def substitute(match: re.Match[str]) -> str:
        operand = numeral_value(match[0])
        return _format_number(values.get(operand, operand), "")

    for expression, old in calculations:
        new = calculate(NUMERAL.sub(substitute, expression))
        places = 0 if old % 1 == 0 else 2
        if new is None or new <= 1 < old or new <= 0 or abs(new - round(new, places)) > 1e-9:
            return False
        values[old] = round(new, places)
    new_values = {
        value: value for expression, _ in calculations for value in values_in(expression)
    } | values
    # Every two values must stay distinct and in the same order.
    return all(
        (a < b) == (new_values[a] < new_values[b]) and new_values[a] != new_values[b]
        for a, b in combinations(new_values, 2)
    )


def _format_number(value: float, like: str) -> str:
    """Format a value with the thousands separators and decimal places of the text `like`."""
    places = 2 if value % 1 or re.search(r"\.\d\d$", like) else 0
    separator = "," if "," in like else ""
    text = f"{value:{separator}.{places}f}"
    return text if round(value, places) == value else repr(value)


def _substitute_values(
    problem: Problem, values: dict[float, float], redrawn: dict[float, float], gold: float
) -> Problem:
    def change(text: str, only: dict[float, float] = values) -> str:
        return NUMERAL.sub(
            lambda match: (
                _format_number(values[old], match[0])
                if (old := numeral_value(match[0])) in only
                else match[0]
            ),
            text,
        )

    calculations = [[change(text) for text in step] for step in problem.calculations]
    return attrs.evolve(
        problem,
        segments=tuple(
            attrs.evolve(segment, text=change(segment.text, redrawn))
            for segment in problem.segments
        ),
        gold=_format_number(gold, ""),
        other_golds=(),
        structure=None,
        gold_steps=tuple(map(change, problem.gold_steps)),
    ).with_calculations(calculations)
