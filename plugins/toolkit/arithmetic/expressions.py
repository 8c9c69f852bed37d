"""Evaluating an expression to a number, a linear form, or None if it is neither."""

import math
from collections.abc import Mapping, Sequence

from reasonlab.plugins.toolkit.arithmetic.plain import TIGHT
from reasonlab.plugins.toolkit.arithmetic.tokens import CLOSE, LETTER, NUMBER, OPEN, Token

Linear = dict[str, float]
"""A coefficient for each variable, and the constant under ""."""
Value = float | Linear | None

ROOT = "\\sqrt"
JOINED = "·"
"""The unwritten product in "3x"."""
_NEGATE = "negate"
_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, JOINED: 3, TIGHT: 4, _NEGATE: 5, "^": 6, ROOT: 7}
_LOOSE_PRECEDENCE = _PRECEDENCE | {TIGHT: 2, JOINED: 2}
_MAX_MAGNITUDE = 1e100
_MAX_VARIABLES = 16


def evaluate(items: Sequence[Token], known: Mapping[str, Value], loose: bool = False) -> Value:
    """Evaluate well-formed tokens. With `loose`, 3/4 and 3x have the precedence of a product."""
    if len(items) == 1 and items[0].kind == NUMBER:
        return items[0].value
    precedence = _LOOSE_PRECEDENCE if loose else _PRECEDENCE
    values: list[Value] = []
    operators: list[str] = []
    expects_operand = True
    for token in items:
        kind, text = token.kind, token.text
        if kind == OPEN:
            operators.append("(")
        elif kind == CLOSE:
            while (sign := operators.pop()) != "(":
                _apply(sign, values)
        elif kind <= LETTER:
            if kind == LETTER:
                values.append(known.get(text, {text: 1.0}))
            else:
                # A time of day has no value in arithmetic.
                values.append(token.value if kind == NUMBER else None)
            expects_operand = False
        elif expects_operand:
            operators += {"-": [_NEGATE], ROOT: [ROOT]}.get(text, [])
        else:
            # Exponentiation is right-associative.
            threshold = precedence[text] + 1 if text == "^" else precedence[text]
            while operators and operators[-1] != "(" and precedence[operators[-1]] >= threshold:
                _apply(operators.pop(), values)
            operators.append(text)
            expects_operand = True
    while operators:
        _apply(operators.pop(), values)
    return values[0]


def _apply(sign: str, values: list[Value]) -> None:
    right = values.pop()
    if sign == _NEGATE:
        values.append(combine("*", -1.0, right))
    elif sign == ROOT:
        values.append(combine("^", right, 0.5))
    else:
        values[-1] = combine(sign, values[-1], right)


def combine(sign: str, left: Value, right: Value) -> Value:
    """Apply a binary operator. Return None if the result is undefined, huge or not linear."""
    if left is None or right is None:
        return None
    if isinstance(left, dict) or isinstance(right, dict):
        return _combine_linear(sign, left, right)
    try:
        if sign in "+-":
            result = left + right if sign == "+" else left - right
        elif sign == "^":
            result = math.pow(left, right)
        else:
            result = left / right if sign in ("/", TIGHT) else left * right
    except (ArithmeticError, ValueError):
        return None
    return result if abs(result) < _MAX_MAGNITUDE else None


def _combine_linear(sign: str, left: float | Linear, right: float | Linear) -> Value:
    if sign in "+-":
        total = dict(left) if isinstance(left, dict) else {"": left}
        for name, weight in (right if isinstance(right, dict) else {"": right}).items():
            before = total.get(name, 0.0)
            after = before + weight if sign == "+" else before - weight
            total[name] = after if abs(after) > 1e-10 * abs(before) else 0.0
        return _simplify(total)
    if sign in ("*", JOINED) and not isinstance(left, dict):
        left, right = right, left
    if sign == "^" or isinstance(right, dict) or not isinstance(left, dict):
        return None
    if sign in ("*", JOINED):
        factor = right
    elif right:
        factor = 1 / right
    else:
        return None
    return _simplify({name: weight * factor for name, weight in left.items()})


def _simplify(form: Linear) -> Value:
    if len(form) > _MAX_VARIABLES or not all(
        abs(weight) < _MAX_MAGNITUDE for weight in form.values()
    ):
        return None
    kept = {name: weight for name, weight in form.items() if weight}
    return kept if kept.keys() - {""} else kept.get("", 0.0)
