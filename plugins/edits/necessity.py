"""Finding the numbers in a question that its answer depends on."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from itertools import combinations

from reasonlab.core import Problem
from reasonlab.plugins.edits.nouns import counted_things
from reasonlab.plugins.edits.prose import sentence_spans
from reasonlab.plugins.edits.solutions import values_in
from reasonlab.plugins.toolkit.arithmetic import calculate
from reasonlab.plugins.toolkit.text import (
    FRACTION_WORDS,
    MULTIPLIER_WORDS,
    NUMERAL,
    UNITS,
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
# Numbers that a reader supplies on seeing a word that starts in one of these ways.
_KNOWN_NUMBERS = {
    r"pair|couple|both|twin|round.trip|back\b|every other|bi(?:cycle|ke)": (2,),
    r"tri(?:ang|cyc|o\b|plet|pod)": (3,),
    r"square|rectang|quad|rhomb|season|cars?\b": (4,),
    r"quarter": (3, 4, 15, 25),
    r"pentag|weekday|work(?:ing)? ?(?:day|week)": (5,),
    r"hexag|cube|dice|die\b": (6,),
    r"octag|octop|spider": (8,),
    r"week": (7,),
    r"fortnight": (2, 14),
    r"degrees|angle": (90, 180, 360),
    r"deck": (52,),
    r"percent": (100,),
}
# The table of units has no fixed ratio between these.
_CALENDAR = {
    ("year", "week"): (52,),
    ("year", "da"): (365,),
    ("month", "da"): (28, 30, 31),
    ("month", "week"): (4,),
}
_OMITS_ITS_NOUN = re.compile(r"(?i)\bhow many (?:has|have|do|does|did|is|are|were|now|remain)\b")
_ASKS_FOR_MONEY = re.compile(
    r"(?i)how much|\$|\b(?:cost|price|pa[yi]|spen|earn|money|dollar|cents|profit|total|bill|change)"
)


def needed_numbers(problem: Problem, text: str) -> set[float]:
    """Return the numbers that occur once and that the arithmetic of the gold uses.

    The match may be a coincidence, which `is_surely_needed` rules out.
    """
    if not (gold := parse_number(problem.gold or "")) or not gold.value:
        return set()
    numbers = list(find_numbers(text))
    values = [float(number.value) for number in numbers]
    unique = {value for value in values if values.count(value) == 1}
    if any(problem.calculations):
        return unique & _needed_by_solution(
            problem, [float(number.value) for number in numbers if not number.in_words]
        )
    operands = [*_operands(text), *_implied_numbers(text[:2000].lower())]
    return unique & _needed_by_search(operands, float(gold.value))


def is_surely_needed(problem: Problem, text: str, start: int, end: int) -> bool:
    """Return whether the number at `start:end` is more than a bystander with a needed value.

    In "A gardener with 3 dogs lays out a triangle", the answer needs a 3, but not that one.
    """
    value = float(next(find_numbers(text[start:end])).value)
    supplied = _supplied_numbers(text[:start] + text[end:])
    if value in supplied or not (gold := parse_number(problem.gold or "")):
        return False
    if any(problem.calculations):
        return _is_connected(text, start, end, " ".join(problem.gold_steps))
    others = _operands(f"{text[:start]} some {text[end:]}")
    is_plain_total = not supplied and len(others) > 1 and sum(others) + value == gold.value
    return (is_plain_total or _is_connected(text, start, end, "")) and not _has_other_route(
        others, supplied, float(gold.value)
    )


def _operands(text: str) -> list[float]:
    # "One" is more often an article than a quantity.
    return [
        float(number.value) / (100 if number.percent else 1)
        for number in find_numbers(text)
        if number.value != 1 or not number.in_words
    ]


def _supplied_numbers(text: str) -> set[float]:
    """Return every number that a reader might bring to a text, from its words and units."""
    text = text.lower().replace("%", " percent")
    words = set(re.findall(r"[a-z]+", text))
    number_words = MULTIPLIER_WORDS | FRACTION_WORDS
    supplied: set[float] = {value for word, value in number_words.items() if word in words}
    for start, values in _KNOWN_NUMBERS.items():
        if re.search(rf"\b(?:{start})", text):
            supplied.update(values)
    units = {word for word in words & UNITS if word != "s"}
    units |= {"dollar"} if "$" in text else set()
    for a, b in combinations(units, 2):
        supplied.update(round(max(ratio, 1 / ratio), 9) for ratio in conversion_factors(a, b))
    for pair, values in _CALENDAR.items():
        if all(any(unit.startswith(start) for unit in units) for start in pair):
            supplied.update(values)
    return supplied - {1}


def _is_connected(text: str, start: int, end: int, solution: str) -> bool:
    """Return whether what a number measures is asked for, is in a rate, or is in the solution."""
    before, after = text[:start].lower(), text[end:].lower()
    asked_from = sentence_spans(text)[-1][0]
    if text[start] in "$€£":
        return bool(
            solution
            or _ASKS_FOR_MONEY.search(text, asked_from)
            or re.search(r"[$€£]", before + after)
        )
    phrase = re.match(r"(?: [a-z]+)?? ([a-z]{2,}s|people|children|men|women|feet)\b", after)
    if not phrase:
        return False
    noun, rest = phrase[1], f"{before} {after[phrase.end() :]}"
    if after[phrase.end() :].startswith(" old"):
        return bool(re.search(r"(?i)\b(?:old|young|age|born|years)", text[asked_from:]))
    if noun in UNITS:
        units = UNITS.intersection(re.findall(r"[a-z]{2,}", f"{rest} {solution.lower()}"))
        return any(conversion_factors(noun, unit) for unit in units)
    irregular = {"people": "person", "children": "child", "men": "man", "women": "woman"}
    singular = irregular.get(noun) or re.sub(r"(?:ies|ves|(?<=[sxho])es|s)$", "", noun)
    mention = rf"\b(?:{noun}|{singular}(?:y|fe?|e)?)\b"
    return bool(
        re.search(mention, solution.lower())
        or re.search(rf"\b(?:how|what)\b[^.?]*{mention}", rest)
        or re.search(rf"(?:\b(?:each|every|per|an?|one)|\d) (?:[a-z]+ )?{mention}", rest)
        or re.match(r" (?:at|for|of|with) \S*\d\S*(?: \w+)? each\b", after[phrase.end() :])
        or (_OMITS_ITS_NOUN.search(text, asked_from) and list(counted_things(text)) == [noun])
    )


def _has_other_route(operands: Sequence[float], supplied: set[float], gold: float) -> bool:
    """Return whether the gold follows from these, with a repeat or what a reader supplies."""
    # A share needs a 1, as in 1 + 10%.
    has_share = 100 in supplied or any(operand < 1 for operand in operands)
    extras = [*operands, *sorted(supplied)[:8], *([1.0] if has_share else [])]
    reachable = _reachable_values()
    return any(
        abs(value - abs(gold)) < 1e-9
        for added in combinations(extras, 2 if supplied and 0 < len(operands) < 3 else 1)
        for size in range(1, _MAX_OPERANDS + 1)
        for chosen in combinations(sorted([*operands, *added]), size)
        for value in reachable(chosen)
    )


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

    reachable = _reachable_values()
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


def _reachable_values() -> Callable[[tuple[float, ...]], frozenset[float]]:
    """Return a function, with its own cache, for the values that use each operand once."""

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

    return reachable
