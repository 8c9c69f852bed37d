"""Comparing formulas by their values at random points, under every convention that they allow."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import product
from typing import Any

from reasonlab.core import derive_seed
from reasonlab.plugins.toolkit.formulas import Convention, Side, value_of
from reasonlab.plugins.toolkit.text import close

_ANGLES = frozenset("sin cos tan cot sec csc arcsin arccos arctan degrees".split())
_STARTS = (0.37, 1.9, -1.3, 7.7, -11.0, 60.0, 900.0, 0.4 + 1.1j, -0.8 - 2.3j)
_MAX_SECANT_STEPS = 30
_DENIAL = re.compile(
    r"\?|\b(?:not|no|false|impossible|contradict\w*|invalid|extraneous|fails?|wrong|incorrect|absurd"
    r"|cannot|reject\w*|discard\w*)\b|n't|\\neq?\b|≠",
    re.IGNORECASE,
)


def conventions(*sides: Side) -> list[Convention]:
    """Return every convention for reading these sides, omitting choices that do not affect them."""
    operators = frozenset[str]().union(*(side.operators for side in sides))
    names = frozenset[str]().union(*(side.names for side in sides))

    def both(matters: object) -> tuple[bool, ...]:
        return (True, False) if matters else (False,)

    choices = product(
        both(names & {"i", "e"}),
        both(operators & _ANGLES),
        (10.0, 2.718281828459045, 2.0) if "log" in operators else (10.0,),
        both("either" in operators),
        both("±" in operators),
    )
    return [Convention(*choice) for choice in choices]


def point(names: Iterable[str], draw: int) -> dict[str, float]:
    """Return a value from 1.1 to 3.1 for each name, which is the same in every formula."""
    return {name: 1.1 + derive_seed(name, draw) % 10_007 / 5003 for name in names}


def tolerance(*sides: Side) -> float:
    """Return the relative difference that rounding explains, since a decimal may be rounded."""
    slack = 1e-9
    for side in sides:
        slack = max(slack, 0.03 if side.relation == "≈" else 0)
        for symbol in side.symbols:
            if (
                "." in symbol.text[:-1]
                and symbol.text[-1].isdigit()
                and (value := float(symbol.text))
            ):
                slack += min(0.06, 2 * 10.0 ** -len(symbol.text.partition(".")[2]) / value)
    return slack


def values_agree(a: Any, b: Any, slack: float) -> bool:
    """Return whether the values of two formulas agree within the relative tolerance `slack`."""
    if isinstance(a, int | Fraction) and isinstance(b, int | Fraction):
        return close(a, b, slack)
    # Evaluating a whole formula accumulates more floating-point error than a single operation.
    return close(a, b, max(slack, 1e-7), absolute=1e-9)


def identical(left: Side, right: Side, known: Mapping[str, Any] = {}) -> bool | None:
    """Return whether two sides have the same value everywhere, or None if that is undecided."""
    if not (left.tree and right.tree):
        return None
    names, slack = left.names | right.names, tolerance(left, right)
    for convention in conventions(left, right):
        agree = []
        for draw in range(2 if names else 1):
            values = {**point(names, draw), **known}
            a, b = (value_of(side.tree, values, convention) for side in (left, right) if side.tree)
            if a is None or b is None:
                return None
            agree.append(values_agree(a, b, slack))
        if all(agree):
            return True
    return False


def _gap(
    sides: Sequence[Side], values: Mapping[str, Any], convention: Convention
) -> tuple[Any, float] | None:
    """Return the left side minus the right side, and the larger of their magnitudes."""
    a, b = (value_of(side.tree, values, convention) for side in sides if side.tree)
    if a is None or b is None:
        return None
    try:
        return complex(a) - complex(b), max(abs(complex(a)), abs(complex(b)))
    except OverflowError:
        return None


def _roots(gap: Callable[[complex], Any]) -> Iterator[complex]:
    """Yield distinct zeros of a function, by the secant method from several starting points."""
    roots: list[complex] = []
    for start in _STARTS:
        x0, x1 = start, start * 1.07
        f0, f1 = gap(x0), gap(x1)
        for _ in range(_MAX_SECANT_STEPS):
            if f0 is None or f1 is None or f0 == f1 or abs(x1) > 1e9:
                break
            x0, x1, f0 = x1, x1 - f1 * (x1 - x0) / (f1 - f0), f1
            x1 = x1.real if abs(x1.imag) < 1e-12 else x1
            f1 = gap(x1)
            if f1 is not None and (
                f1 == 0 or (abs(x1 - x0) < 1e-11 * (1 + abs(x1)) and abs(f1) < 1e-7)
            ):
                if all(abs(x1 - other) > 1e-6 for other in roots):
                    roots.append(x1)
                    yield x1
                break


def share_a_solution(first: Sequence[Side], second: Sequence[Side]) -> bool | None:
    """Return whether two equations have a common root, or None if that is undecided.

    Each variable is solved for in turn, with the others fixed at arbitrary values.
    """
    all_sides = (*first, *second)
    slack, decided = max(tolerance(*all_sides), 1e-6), True
    for convention in conventions(*all_sides):
        names = frozenset[str]().union(*(side.names for side in all_sides))
        names -= {"i", "e"} if convention.constants else set()
        solved: set[int] = set()
        for unknown, (source, target) in product(
            sorted(names)[:3], ((second, first), (first, second))
        ):
            values: dict[str, Any] = point(names, 0)

            def gap(
                x: complex,
                sides: Sequence[Side] = source,
                values: dict[str, Any] = values,
                unknown: str = unknown,
                convention: Convention = convention,
            ) -> Any:
                values[unknown] = x
                difference = _gap(sides, values, convention)
                return difference[0] if difference else None

            for root in _roots(gap):
                here, beside = gap(root, target), gap(root * (1 + slack) + 1e-7, target)
                if here is None or beside is None:
                    continue
                values[unknown] = root
                size = (_gap(target, values, convention) or (0, 0.0))[1]
                if abs(here) <= 3 * abs(beside - here) + slack * size + 1e-9:
                    return True
                solved.add(id(source))
        decided &= len(solved) == 2
    return False if decided else None


def is_denied(side: Side, reach: int = 70) -> bool:
    """Return whether the words after a formula doubt it, as when a candidate fails its test."""
    return bool(_DENIAL.search(side.source, side.end, side.end + reach))


def as_float(value: Any) -> float | None:
    try:
        return None if value is None or isinstance(value, complex) else float(value)
    except OverflowError:
        return None


def shown_value(value: Any) -> str:
    if isinstance(value, int | Fraction) and abs(value.numerator) + value.denominator < 10**15:
        return str(value)
    number = value if isinstance(value, complex) else as_float(value)
    return "a number too large to show" if number is None else f"{number:.6g}".replace("j", "i")
