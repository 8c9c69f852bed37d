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
    close,
    conventions,
    is_denied,
    shown_value,
    tolerance,
)
from reasonlab.plugins.toolkit.rules.parsing import OTHER_BASE, Parsed
from reasonlab.plugins.toolkit.rules.rule import Fault, Passed

_OWN_OPERATION = re.compile(
    r"\b(?:operation|define[ds]?)\b.*(?:\*|\\ast|\\times|\\cdot|\\circ)|(?:\*|\\ast).*\b(?:operation|define[ds]?)\b",
    re.IGNORECASE,
)
_DIVIDES_WHOLE = re.compile(r"remainder|quotient|round|floor|whole|integer|\bR\b|\br\b|full")
_SUPPOSING = frozenset(
    "if whether check suppose assume does is need want require must verify test".split()
)
_HOLDS = {
    "<": lambda a, b: a < b,
    ">": lambda a, b: a > b,
    "≤": lambda a, b: a <= b,
    "≥": lambda a, b: a >= b,
}


def is_closed(side: Side) -> bool:
    return side.tree is not None and side.names <= {"i"}


def _values(left: Side, right: Side) -> list[tuple[Any, Any]] | None:
    """The two values under each convention, or None if any cannot be worked out."""
    pairs = []
    for convention in conventions(left, right):
        if (left.names or right.names) and not convention.constants:
            continue
        a, b = (value_of(side.tree, {}, convention) for side in (left, right) if side.tree)
        if a is None or b is None:
            return None
        pairs.append((a, b))
    return pairs


def _links(
    parsed: Parsed, relations: str
) -> Iterator[tuple[Statement, Side, Side, list[tuple[Any, Any]]]]:
    for statement in parsed.statements:
        for left, right in pairwise(statement.sides):
            wanted = right.step >= 0 and right.relation in relations
            if wanted and is_closed(left) and is_closed(right) and (values := _values(left, right)):
                yield statement, left, right, values


def _is_tested(statement: Statement, left: Side) -> bool:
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
    if not parsed.statements or _OWN_OPERATION.search(parsed.question[:1000]):
        return
    for statement, left, right, values in _links(parsed, "=≈"):
        slack = tolerance(left, right)
        if any(close(a, b, slack) for a, b in values):
            if not (left.lone and right.lone):
                yield Passed(right.step)
            continue
        a, b = values[0]
        nearby = right.source[max(0, left.start - 60) : right.end + 60]
        simple = (left.operators | right.operators) <= {
            "number",
            "+",
            "-",
            "*",
            "/",
            "group",
            "negate",
            "either",
        }
        if (
            statement.modulus
            or (
                left.lone
                and (right.lone or (left is statement.sides[0] and not _stands_alone(statement)))
            )
            or is_denied(right, 25 if parsed.deliberative else 70)
            or _is_tested(statement, left)
            or ("mod" not in left.operators and any(_congruent(a, b, m) for m in parsed.moduli))
            or (OTHER_BASE.search(right.source) or (simple and OTHER_BASE.search(parsed.question)))
            or (
                right.lone
                and "/" in left.operators
                and abs(a - b) < 1
                and _DIVIDES_WHOLE.search(nearby)
            )
            # The rule `arithmetic` knows how such sums are written while thinking or among units.
            or (simple and "\\" not in nearby)
            or (
                parsed.deliberative
                and not right.lone
                and "\\" not in nearby
                and right is not statement.sides[-1]
            )
            or _is_converted(a, b, right)
            or _splits_a_sum(parsed, left, b)
        ):
            continue
        flipped = left.lone and not right.lone
        reason = (
            f"{left} is not {right}." if flipped else f"{left} is {shown_value(a)}, not {right}."
        )
        yield Fault(right.step, reason, None, as_float(b), as_float(a), right.end)


def _stands_alone(statement: Statement) -> bool:
    """Whether a number opens its own formula, as in "$168 = 2^3 * 21$", and is no label."""
    first = statement.sides[0]
    return (
        first.source[: first.start].rstrip().endswith(("$", "\\(", "\\["))
        and len(statement.sides) == 2
    )


def _is_converted(a: Any, b: Any, right: Side) -> bool:
    """Whether a unit follows, and the gap is that between two units."""
    unit = re.match(r"[ ,\\]{0,4}(?:text|[A-Za-z]{2}|%)", right.source[right.end : right.end + 10])
    factors = (10, 12, 60, 100, 1000, 3600, 144, 24, 180 / math.pi)
    return bool(unit) and any(close(a * f, b, 1e-4) or close(a, b * f, 1e-4) for f in factors)


def _splits_a_sum(parsed: Parsed, left: Side, b: Any) -> bool:
    """Whether the value is that of the last term alone, as in "57,600 + 288 * 60 = 17,280"."""
    tree = left.tree
    if not (parsed.deliberative and tree and tree[0] in ("+", "-", "*") and tree[2][0] != "number"):
        return False
    return bool(value_of(tree[2], {}, conventions(left)[0]) == b)


def check_comparisons(parsed: Parsed) -> Iterator[Fault | Passed]:
    for statement, left, right, values in _links(parsed, "<>≤≥"):
        if any(isinstance(value, complex) for pair in values for value in pair):
            continue
        slack = tolerance(left, right)
        if any(
            _HOLDS[right.relation](a, b)
            or (close(a, b, slack) and (slack > 1e-9 or right.relation in "≤≥"))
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
    for statement, left, right, values in _links(parsed, "=≡"):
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
            rest = a % modulus if a % 1 == 0 else None
            truth = "not" if rest is None else f"{rest}, not"
            reason = f"Modulo {modulus}, {left} is {truth} {right}."
            yield Fault(right.step, reason, None, as_float(b), as_float(rest), side.end)
