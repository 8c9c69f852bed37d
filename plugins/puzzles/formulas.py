"""Working out a template's formulas. They are arithmetic alone, and are never run as Python.

The arithmetic is exact. Only an irrational root is approximated, and it is never written as a gold.
"""

import ast
import math
import operator
from collections.abc import Callable, Mapping
from decimal import Decimal, localcontext
from fractions import Fraction
from functools import lru_cache
from typing import Any

_MAX_MAGNITUDE = 10**30
_MAX_DENOMINATOR = 10**1000
_ROOT_DIGITS = 150


class _Irrational(Fraction):
    """A close approximation of an irrational number."""


def exact(value: Any) -> Any:
    """Return a float as the decimal that was written, and any other value unchanged."""
    if isinstance(value, float):
        if not math.isfinite(value):
            raise ValueError(f"{value} is not a number that can be worked with")
        return Fraction(repr(value))
    return value


def write_exactly(value: Any) -> str:
    """Return a number as a decimal if that ends, and otherwise as a fraction."""
    if isinstance(value, _Irrational):
        raise ValueError(
            f"it gives an irrational number, {float(value):.6g}..., which cannot be written "
            "exactly. Use round(x, 2) and say so in the question, or add a constraint"
        )
    number = Fraction(exact(value))
    places = number.denominator.bit_length()
    if 10**places % number.denominator:
        return str(number)
    with localcontext(prec=places + len(str(number.numerator))):
        return f"{Decimal(number.numerator) / number.denominator:f}"


def _approximation(value: Fraction) -> Fraction:
    """Return the simple fraction that roots have cancelled to, or else an `_Irrational`."""
    simple = value.limit_denominator(10**20)
    if abs(simple - value) < Fraction(1, 10**90):
        return simple
    return _Irrational(round(value * 10**_ROOT_DIGITS), 10**_ROOT_DIGITS)


def _bounded(value: Any) -> Any:
    if not isinstance(value, int | Fraction) or not -_MAX_MAGNITUDE <= value <= _MAX_MAGNITUDE:
        raise ValueError("it gives something other than a number of modest size")
    if value.denominator > _MAX_DENOMINATOR:
        raise ValueError("it gives a number with too many digits")
    return value.numerator if isinstance(value, Fraction) and value.denominator == 1 else value


def _arithmetic(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*values: Any) -> Any:
        result = function(*map(_bounded, values))
        if _Irrational in map(type, values):
            result = _approximation(Fraction(result))
        return _bounded(result)

    return call


def _power(base: Any, exponent: Any) -> Any:
    if abs(exponent) > 200:
        raise ValueError("it has too large a power")
    if exponent.denominator == 1 or base == 0:
        return Fraction(base) ** exponent.numerator
    if base < 0:
        raise ValueError("it takes a root of a negative number. Add a constraint that prevents it")
    with localcontext(prec=_ROOT_DIGITS):
        base, exponent = (Decimal(x.numerator) / x.denominator for x in (base, exponent))
        return _approximation(Fraction(base.sqrt() if exponent == 0.5 else base**exponent))


def _round(value: Any, places: Any = 0) -> Any:
    """Round halves away from zero, as people and spreadsheets do."""
    scale = Fraction(10) ** _with_small_arguments(int)(places)
    size = math.floor(abs(_bounded(value)) * scale + Fraction(1, 2)) / scale
    return _bounded(-size if value < 0 else size)


def _compare(relation: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    def call(a: Any, b: Any) -> bool:
        if isinstance(a, _Irrational) and isinstance(b, _Irrational):
            return relation(_approximation(a - b), 0)
        return relation(a, b)

    return call


def _with_small_arguments(function: Any) -> Any:
    def call(*values: Any) -> Any:
        if any(abs(_bounded(value)) > 1000 for value in values):
            raise ValueError(f"it gives {function.__name__} too large a number")
        return _bounded(function(*map(_bounded, values)))

    return call


_ARITHMETIC: dict[Any, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: lambda a, b: Fraction(a) / b,
    ast.Mod: lambda a, b: a - b * _floor_divide(a, b),
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_RELATIONS = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_OPERATORS: dict[Any, Any] = {
    **{node: _arithmetic(function) for node, function in _ARITHMETIC.items()},
    **{node: _compare(relation) for node, relation in _RELATIONS.items()},
    ast.FloorDiv: lambda a, b: _floor_divide(a, b),
    ast.Not: operator.not_,
}
_FUNCTIONS: dict[str, Any] = {
    **{function.__name__: function for function in (min, max, math.ceil, math.floor)},
    **{function.__name__: _arithmetic(function) for function in (abs, math.gcd, math.lcm)},
    "sqrt": _arithmetic(lambda value: _power(value, Fraction(1, 2))),
    "round": _round,
    "comb": _with_small_arguments(math.comb),
    "factorial": _with_small_arguments(math.factorial),
}
FUNCTION_NAMES = tuple(_FUNCTIONS)


def _floor_divide(a: Any, b: Any) -> int:
    return math.floor(Fraction(_OPERATORS[ast.Div](a, b)))


@lru_cache(maxsize=1024)
def _parse(formula: str) -> ast.expr:
    return ast.parse(formula.strip(), mode="eval").body


def work_out(formula: str, values: Mapping[str, Any]) -> Any:
    """Evaluate a formula to a number or a boolean. Raises `ValueError` or `ZeroDivisionError`."""
    import simpleeval

    names = {name: exact(value) for name, value in values.items()}
    evaluator = simpleeval.SimpleEval(_OPERATORS, _FUNCTIONS, names)
    evaluator.nodes[ast.Constant] = lambda node: exact(node.value)
    for node in (
        ast.Attribute,
        ast.Subscript,
        ast.JoinedStr,
        ast.Assign,
        ast.AugAssign,
        ast.Import,
    ):
        evaluator.nodes.pop(node, None)
    try:
        return _bounded(evaluator.eval(formula, _parse(formula)))
    except SyntaxError as error:
        raise ValueError(f"the formula {formula!r:.80} cannot be read: {error.msg}") from error
    except (simpleeval.InvalidExpression, TypeError, OverflowError) as error:
        raise ValueError(str(error).rstrip(".")) from error
    except ZeroDivisionError as error:
        raise ZeroDivisionError("division by zero") from error
    except (RecursionError, MemoryError) as error:
        raise ValueError("it is nested too deeply") from error
