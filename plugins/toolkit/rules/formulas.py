"""Formulas without variables: calculations, comparisons and congruences."""

import math
import re
from collections.abc import Iterator
from fractions import Fraction
from itertools import pairwise
from typing import Any

from reasonlab.plugins.toolkit.formulas import Side, Statement, value_of
from reasonlab.plugins.toolkit.rules.comparing import (
    as_float,
    conventions,
    is_denied,
    shown_value,
    tolerance,
    values_agree,
)
from reasonlab.plugins.toolkit.rules.parsing import OTHER_BASE, Parsed
from reasonlab.plugins.toolkit.rules.rule import Fault, Passed
from reasonlab.plugins.toolkit.text import close

_CUSTOM_OPERATION = re.compile(
    r"\b(?:operation|define[ds]?)\b.*(?:\*|\\ast|\\times|\\cdot|\\circ)|(?:\*|\\ast).*\b(?:operation|define[ds]?)\b",
    re.IGNORECASE,
)
_INTEGER_DIVISION = re.compile(r"remainder|quotient|round|floor|whole|integer|\bR\b|\br\b|full")
_SUPPOSING = frozenset(
    "if whether check suppose assume does is need want require must verify test".split()
)
_BASIC_OPERATORS = frozenset("number + - * / group negate either".split())
_HOLDS = {
    "<": lambda a, b: a < b,
    ">": lambda a, b: a > b,
    "≤": lambda a, b: a <= b,
    "≥": lambda a, b: a >= b,
}


def is_closed(side: Side) -> bool:
    return side.tree is not None and side.names <= {"i"}


def _values(left: Side, right: Side) -> list[tuple[Any, Any]] | None:
    """Return the two values under each convention, or None if any cannot be evaluated."""
    pairs = []
    for convention in conventions(left, right):
        if (left.names or right.names) and not convention.constants:
            continue
        a, b = (value_of(side.tree, {}, convention) for side in (left, right) if side.tree)
        if a is None or b is None:
            return None
        pairs.append((a, b))
    return pairs


def _closed_pairs(
    parsed: Parsed, relations: str
) -> Iterator[tuple[Statement, Side, Side, list[tuple[Any, Any]]]]:
    """Yield each pair of adjacent sides without variables that one of `relations` joins."""
    for statement in parsed.statements:
        for left, right in pairwise(statement.sides):
            wanted = right.step >= 0 and right.relation in relations
            if wanted and is_closed(left) and is_closed(right) and (values := _values(left, right)):
                yield statement, left, right, values


def _is_tested(statement: Statement, left: Side) -> bool:
    """Return whether a formula is being tested or assumed, and is not asserted."""
    return (
        left is statement.sides[0]
        and not _SUPPOSING.isdisjoint(statement.lead[-2:])
        and statement.lead[-1:] != ["is"]
    )


def _congruent(a: Any, b: Any, modulus: int) -> bool | None:
    if not (isinstance(a, int | Fraction) and isinstance(b, int | Fraction)):
        return None
    gap = Fraction(a - b)
    return gap.numerator % modulus == 0 if math.gcd(gap.denominator, modulus) == 1 else None


def check_calculations(parsed: Parsed) -> Iterator[Fault | Passed]:
    """Check each equality between formulas without variables."""
    if not parsed.statements or _CUSTOM_OPERATION.search(parsed.question[:1000]):
        return
    for statement, left, right, values in _closed_pairs(parsed, "=≈"):
        slack = tolerance(left, right)
        if any(values_agree(a, b, slack) for a, b in values):
            if not (left.lone and right.lone):
                yield Passed(right.step)
            continue
        a, b = values[0]
        if _is_excused(parsed, statement, left, right, a, b):
            continue
        flipped = left.lone and not right.lone
        reason = (
            f"{left} is not {right}." if flipped else f"{left} is {shown_value(a)}, not {right}."
        )
        yield Fault(right.step, reason, None, as_float(b), as_float(a), right.end)


def _is_excused(
    parsed: Parsed, statement: Statement, left: Side, right: Side, a: Any, b: Any
) -> bool:
    """Return whether two sides with the different values `a` and `b` may still not be an error."""
    nearby = right.source[max(0, left.start - 60) : right.end + 60]
    basic = (left.operators | right.operators) <= _BASIC_OPERATORS
    is_label = left.lone and (
        right.lone or (left is statement.sides[0] and not _stands_alone(statement))
    )
    if statement.modulus or is_label or any(map(_is_a_table_row, (left, right))):
        return True
    if is_denied(right, 25 if parsed.deliberative else 70) or _is_tested(statement, left):
        return True
    if "mod" not in left.operators and any(_congruent(a, b, m) for m in parsed.moduli):
        return True
    if OTHER_BASE.search(right.source) or (basic and OTHER_BASE.search(parsed.question)):
        return True
    if right.lone and "/" in left.operators and _is_integer_division(a, b, nearby):
        return True
    # Arithmetic outside LaTeX is left to the rule `arithmetic`, which knows informal writing.
    unfinished = parsed.deliberative and not right.lone and right is not statement.sides[-1]
    if "\\" not in nearby and (basic or unfinished):
        return True
    return _is_converted(a, b, right) or _gives_only_the_last_term(parsed, left, b)


def _is_a_table_row(side: Side) -> bool:
    """Return whether the bars in a formula divide cells, and do not take an absolute value."""
    line = side.source[side.source.rfind("\n", 0, side.start) + 1 :].partition("\n")[0].strip()
    return "|" in str(side) and line.startswith("|") and line.endswith("|")


def _is_integer_division(a: Any, b: Any, nearby: str) -> bool:
    """Return whether `b` may be the quotient `a` rounded to an integer, as the text nearby says."""
    a, b = as_float(a), as_float(b)
    return None not in (a, b) and abs(a - b) < 1 and bool(_INTEGER_DIVISION.search(nearby))


def _stands_alone(statement: Statement) -> bool:
    """Return whether a number opens a formula, as in "$168 = 2^3 * 21$", and so is not a label."""
    first = statement.sides[0]
    return (
        first.source[: first.start].rstrip().endswith(("$", "\\(", "\\["))
        and len(statement.sides) == 2
    )


def _is_converted(a: Any, b: Any, right: Side) -> bool:
    """Return whether a unit follows, and the values differ by a common conversion factor."""
    unit = re.match(r"[ ,\\]{0,4}(?:text|[A-Za-z]{2}|%)", right.source[right.end : right.end + 10])
    factors = (10, 12, 60, 100, 1000, 3600, 144, 24, 180 / math.pi)
    a, b = as_float(a), as_float(b)
    if not unit or a is None or b is None:
        return False
    return any(close(a * factor, b, 1e-4) or close(a, b * factor, 1e-4) for factor in factors)


def _gives_only_the_last_term(parsed: Parsed, left: Side, b: Any) -> bool:
    """Return whether `b` is the last term alone, as in "57,600 + 288 * 60 = 17,280"."""
    tree = left.tree
    if not (parsed.deliberative and tree and tree[0] in ("+", "-", "*") and tree[2][0] != "number"):
        return False
    return bool(value_of(tree[2], {}, conventions(left)[0]) == b)


def check_comparisons(parsed: Parsed) -> Iterator[Fault | Passed]:
    """Check each inequality between formulas without variables."""
    for statement, left, right, values in _closed_pairs(parsed, "<>≤≥"):
        if any(isinstance(value, complex) for pair in values for value in pair):
            continue
        slack = tolerance(left, right)
        if any(
            _HOLDS[right.relation](a, b)
            or (values_agree(a, b, slack) and (slack > 1e-9 or right.relation in "≤≥"))
            for a, b in values
        ):
            yield Passed(right.step)
        elif not (
            is_denied(right, 160)
            or not _SUPPOSING.isdisjoint(statement.lead[-8:])
            or "⇒" in statement.lead
            or "when" in statement.lead
            or "for" in statement.lead
        ):
            yield Fault(right.step, f"{left} {right.relation} {right} is false.", offset=right.end)


def check_congruences(parsed: Parsed) -> Iterator[Fault | Passed]:
    """Check each congruence between formulas without variables."""
    for statement, left, right, values in _closed_pairs(parsed, "=≡"):
        side = statement.modulus
        modulus = (
            side and side.tree and not side.names and value_of(side.tree, {}, conventions(side)[0])
        )
        if not side or not isinstance(modulus, int | Fraction) or modulus < 2 or modulus % 1:
            continue
        a, b = values[0]
        holds = _congruent(a, b, int(modulus))
        if holds:
            yield Passed(right.step)
        elif holds is False and not (
            is_denied(side)
            or _is_tested(statement, left)
            or (left.lone and left is statement.sides[0] and abs(a) < modulus)
        ):
            remainder = a % modulus if a % 1 == 0 else None
            truth = "not" if remainder is None else f"{remainder}, not"
            reason = f"Modulo {modulus}, {left} is {truth} {right}."
            yield Fault(right.step, reason, None, as_float(b), as_float(remainder), side.end)
