"""Working out an expression. Its value is a number, a linear form, or None if it is neither."""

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
_BINDING = {"+": 1, "-": 1, "*": 2, "/": 2, JOINED: 3, TIGHT: 4, _NEGATE: 5, "^": 6, ROOT: 7}
_LOOSE = _BINDING | {TIGHT: 2, JOINED: 2}
_LARGEST = 1e100
_MOST_VARIABLES = 16


def evaluate(items: Sequence[Token], known: Mapping[str, Value], loose: bool = False) -> Value:
    """The value of a well-formed run of tokens. If `loose`, 3/4 and 3x bind like any product."""
    if len(items) == 1 and items[0].kind == NUMBER:
        return items[0].value
    binding = _LOOSE if loose else _BINDING
    values: list[Value] = []
    signs: list[str] = []
    expecting = True
    for item in items:
        kind, text = item.kind, item.text
        if kind == OPEN:
            signs.append("(")
        elif kind == CLOSE:
            while (sign := signs.pop()) != "(":
                _apply(sign, values)
        elif kind <= LETTER:
            values.append(
                item.value
                if kind == NUMBER
                else known.get(text, {text: 1.0})
                if kind == LETTER
                else None
            )
            expecting = False
        elif expecting:
            signs += {"-": [_NEGATE], ROOT: [ROOT]}.get(text, [])
        else:
            # A power groups from the right.
            strength = binding[text] + (text == "^")
            while signs and signs[-1] != "(" and binding[signs[-1]] >= strength:
                _apply(signs.pop(), values)
            signs.append(text)
            expecting = True
    while signs:
        _apply(signs.pop(), values)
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
    return result if abs(result) < _LARGEST else None


def _combine_linear(sign: str, left: float | Linear, right: float | Linear) -> Value:
    if sign in "+-":
        total = dict(left) if isinstance(left, dict) else {"": left}
        for name, weight in (right if isinstance(right, dict) else {"": right}).items():
            before = total.get(name, 0.0)
            after = before + weight if sign == "+" else before - weight
            total[name] = after if abs(after) > 1e-10 * abs(before) else 0.0
        return _simplest(total)
    if sign in ("*", JOINED) and not isinstance(left, dict):
        left, right = right, left
    if sign == "^" or isinstance(right, dict) or not isinstance(left, dict):
        return None
    factor = right if sign in ("*", JOINED) else 1 / right if right else math.inf
    return _simplest({name: weight * factor for name, weight in left.items()})


def _simplest(form: Linear) -> Value:
    if len(form) > _MOST_VARIABLES or not all(abs(weight) < _LARGEST for weight in form.values()):
        return None
    kept = {name: weight for name, weight in form.items() if weight}
    return kept if kept.keys() - {""} else kept.get("", 0.0)
