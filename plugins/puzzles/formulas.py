"""Working out a template's formulas. They are arithmetic alone, and are never run as Python."""

import ast
import math
import operator
from collections.abc import Mapping
from typing import Any

_MAX_MAGNITUDE = 10**30


def _bounded(value: Any) -> Any:
    if not isinstance(value, int | float) or abs(value) > _MAX_MAGNITUDE:
        raise ValueError("it gives something other than a number of modest size")
    return value


def _power(base: Any, exponent: Any) -> Any:
    if abs(_bounded(exponent)) > 200:
        raise ValueError("it has too large a power")
    return _bounded(_bounded(base) ** exponent)


def _with_small_arguments(function: Any) -> Any:
    def call(*values: Any) -> Any:
        if any(abs(_bounded(value)) > 1000 for value in values):
            raise ValueError(f"it gives {function.__name__} too large a number")
        return _bounded(function(*values))

    return call


_ARITHMETIC = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
_OPERATORS: dict[Any, Any] = {
    **{
        node: lambda a, b, apply=apply: _bounded(apply(_bounded(a), _bounded(b)))
        for node, apply in _ARITHMETIC.items()
    },
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_FUNCTIONS: dict[str, Any] = {
    **{
        function.__name__: function
        for function in (abs, min, max, math.ceil, math.floor, math.sqrt, math.gcd)
    },
    "lcm": math.lcm,
    "round": lambda value, places=0: round(value, _with_small_arguments(int)(places)),
    "comb": _with_small_arguments(math.comb),
    "factorial": _with_small_arguments(math.factorial),
}


def work_out(formula: str, values: Mapping[str, Any]) -> Any:
    """Evaluate a formula to a number or a boolean. Raises `ValueError` or `ZeroDivisionError`."""
    import simpleeval

    evaluator = simpleeval.SimpleEval(_OPERATORS, _FUNCTIONS, dict(values))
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
        tree = ast.parse(formula.strip(), mode="eval")
        return _bounded(evaluator.eval(formula, tree.body))
    except SyntaxError as error:
        raise ValueError(f"the formula {formula!r:.80} cannot be read: {error.msg}") from error
    except (simpleeval.InvalidExpression, TypeError, OverflowError) as error:
        raise ValueError(str(error).rstrip(".")) from error
    except (RecursionError, MemoryError) as error:
        raise ValueError("it is nested too deeply") from error
