"""Evaluating a tree, exactly where possible, and at a bounded cost."""

import cmath
import math
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

import attrs

from reasonlab.plugins.toolkit.formulas.parser import Tree

Number = int | Fraction | float | complex

_MAX_BITS = 20_000
_MAX_FACTORIAL = 1000


@attrs.frozen
class Convention:
    """One way to resolve ambiguous notation.

    `constants` takes i and e for the imaginary unit and Euler's number. `second` takes the second
    reading of "1/2x" and "2\\frac12", and `minus` the lower sign of ±.
    """

    constants: bool = False
    degrees: bool = False
    log_base: float = 10.0
    second: bool = False
    minus: bool = False


def value_of(tree: Tree, values: Mapping[str, Number], convention: Convention) -> Number | None:
    """Return a tree's value, or None if it is undefined, too large or has an unset variable."""
    try:
        value = _value(tree, values, convention)
        if isinstance(value, complex) and abs(value.imag) <= 1e-12 * abs(value.real):
            value = value.real
        return value if isinstance(value, int | Fraction) or cmath.isfinite(value) else None
    except (ArithmeticError, ValueError, TypeError, KeyError, RecursionError):
        return None


def _value(tree: Tree, values: Mapping[str, Number], convention: Convention) -> Any:
    operator = tree[0]
    if operator == "number":
        return tree[1]
    if operator == "name":
        if tree[1] == "pi":
            return math.pi
        if convention.constants and tree[1] in ("i", "e"):
            return 1j if tree[1] == "i" else math.e
        return values[tree[1]]
    if operator == "either":
        return _value(tree[2] if convention.second else tree[1], values, convention)
    operands = [_value(operand, values, convention) for operand in tree[1:]]
    if operator == "±":
        operator = "-" if convention.minus else "+"
    elif operator == "degrees":
        return operands[0] if convention.degrees else operands[0] * math.pi / 180
    elif operator == "log":
        return cmath.log(*operands) / math.log(convention.log_base)
    elif operator in _TRIGONOMETRIC:
        return _TRIGONOMETRIC[operator](
            *(x * math.pi / 180 if convention.degrees else x for x in operands)
        )
    elif operator in _INVERSE:
        return _INVERSE[operator](*operands) * (180 / math.pi if convention.degrees else 1)
    result = _OPERATORS[operator](*operands)
    if isinstance(result, int | Fraction) and _bits(result) > _MAX_BITS:
        raise OverflowError
    return result


def _bits(x: int | Fraction) -> int:
    return x.numerator.bit_length() + x.denominator.bit_length()


def _as_integer(x: Any) -> int:
    if not isinstance(x, int | Fraction) or x.denominator != 1:
        raise ValueError
    return int(x)


def _as_small_integer(x: Any) -> int:
    if _as_integer(x) > 100 * _MAX_FACTORIAL:
        raise OverflowError
    return int(x)


def _divide(a: Any, b: Any) -> Any:
    return Fraction(a, b) if isinstance(a, int) and isinstance(b, int) else a / b


def _power(a: Any, b: Any) -> Any:
    if isinstance(b, int | Fraction) and b.denominator == 1:
        if not isinstance(a, int | Fraction):
            return a ** float(b) if abs(int(b)) > 100 else a ** int(b)
        if a not in (1, -1) and _bits(a) * abs(int(b)) > 2 * _MAX_BITS:
            raise OverflowError
        return Fraction(a) ** int(b)
    # An odd root of a negative number is the real one.
    if isinstance(b, Fraction) and b.denominator % 2 and not isinstance(a, complex) and a < 0:
        return (-1) ** b.numerator * float(-a) ** float(b)
    return complex(a) ** complex(b)


def _factorial(x: Any) -> int:
    if _as_integer(x) > _MAX_FACTORIAL:
        raise OverflowError
    return math.factorial(int(x))


def _choose(count: Callable[[int, int], int], n: Any, k: Any) -> int:
    factors = (
        min(_as_integer(k), _as_small_integer(n) - _as_integer(k))
        if count is math.comb
        else _as_integer(k)
    )
    if factors > _MAX_FACTORIAL:
        raise OverflowError
    return count(_as_small_integer(n), _as_integer(k))


def _as_real(x: Any) -> Any:
    if isinstance(x, complex):
        if abs(x.imag) > 1e-12:
            raise ValueError
        x = x.real
    # A root that is whole may be slightly too small in floating point.
    return round(x, 9) if isinstance(x, float) else x


_TRIGONOMETRIC: dict[str, Callable[..., Any]] = {
    "sin": cmath.sin,
    "cos": cmath.cos,
    "tan": cmath.tan,
    "cot": lambda x: cmath.cos(x) / cmath.sin(x),
    "sec": lambda x: 1 / cmath.cos(x),
    "csc": lambda x: 1 / cmath.sin(x),
}
_INVERSE: dict[str, Callable[..., Any]] = {
    "arcsin": cmath.asin,
    "arccos": cmath.acos,
    "arctan": cmath.atan,
}
_OPERATORS: dict[str, Callable[..., Any]] = {
    "+": lambda a, b: a + b,
    "-": lambda a, b: a - b,
    "*": lambda a, b: a * b,
    "/": _divide,
    "^": _power,
    "root": lambda a, n: _power(a, _divide(1, n)),
    "negate": lambda a: -a,
    "group": lambda a: a,
    "factorial": _factorial,
    "binom": lambda n, k: _choose(math.comb, n, k),
    "perm": lambda n, k: _choose(math.perm, n, k),
    "mod": lambda a, b: _as_integer(a) % _as_integer(b),
    "gcd": lambda *xs: math.gcd(*map(_as_integer, xs)),
    "lcm": lambda *xs: math.lcm(*map(_as_integer, xs)),
    "max": lambda *xs: max(map(_as_real, xs)),
    "min": lambda *xs: min(map(_as_real, xs)),
    "floor": lambda a: math.floor(_as_real(a)),
    "ceil": lambda a: math.ceil(_as_real(a)),
    "abs": abs,
    "ln": lambda a: cmath.log(a),
    "exp": cmath.exp,
}
