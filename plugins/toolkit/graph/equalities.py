"""Whether two sides of an equals sign agree, under any reading that their writer could mean."""

import math
from collections.abc import Iterator, Mapping
from typing import Literal

from reasonlab.plugins.toolkit.arithmetic import (
    EQUALS,
    LETTER,
    NUMBER,
    SAID,
    SIGN,
    STOP,
    TIGHT,
    WORD,
    Side,
    Token,
    Value,
    evaluate,
)
from reasonlab.plugins.toolkit.text import UNITS, close, conversion_factors

Agreement = Literal["equal", "running", "unknown", "unequal"]
"""`running` is for "3 + 4 = 7 * 2", where the right side continues from the left side's value."""

ROUNDING = frozenset(
    "round rounded rounding rounds remainder remaining leftover whole full complete "
    "least floor ceiling nearest fraction partial".split()
)
CONNECTIVES = frozenset(
    "let so then thus therefore hence and where get gives that is have calculate find "
    "as means since because now".split()
)


def rounds_to(exact: float, written: float, grain: float) -> bool:
    """Return whether `written` is `exact` rounded to a multiple of `grain`, or truncated."""
    gap = abs(exact - written)
    return gap <= grain * 0.500001 or (
        grain < 1 and gap < grain * 0.999999 and abs(written) < abs(exact)
    )


def unit_of(tokens: list[Token], at: int) -> str:
    """Return the word that follows the number at token `at`, or "" if there is none."""
    after = tokens[at + 1]
    return after.text if after.kind in (WORD, LETTER) else ""


def compare(
    tokens: list[Token], left: Side, right: Side, a: float, b: float, known: Mapping[str, Value]
) -> Agreement:
    """Return how two sides agree. `a` and `b` are their values, read literally."""
    if close(a, b):
        return "equal"
    for left_value in _possible_values(tokens, left, right, a, known):
        if any(
            _equal_up_to_rounding(tokens, left, right, left_value, right_value)
            for right_value in _possible_values(tokens, right, left, b, known)
        ):
            return "equal"
    if (
        not right.lone
        and right.items[0].kind == NUMBER
        and rounds_to(a, right.items[0].value, right.items[0].grain)
        and _continues(tokens, right)
    ):
        return "running"
    if left.cut or right.cut or _is_compound(tokens, left) or _is_compound(tokens, right):
        return "unknown"
    if left.lone or _is_fraction(left):
        return _compare_lone_number(tokens, left, right)
    before = {token.text for token in tokens[max(0, left.start - 3) : left.start]}
    if (right.link == SAID and not right.lone) or "remainder" in before:
        return "unknown"
    # In "Day 2 - 3 * 4 = 12", the first number is part of a label.
    if (
        tokens[left.start - 1].capital
        and tokens[left.start - 1].text not in CONNECTIVES
        and left.items[0].kind == NUMBER
        and left.items[1].text == "-"
    ):
        rest = evaluate(left.items[2:], known)
        if isinstance(rest, float) and close(rest, b):
            return "unknown"
    return "unequal"


def _continues(tokens: list[Token], side: Side) -> bool:
    return side.cut or tokens[side.end].kind == EQUALS or tokens[side.end - 1].kind == WORD


def _is_fraction(side: Side) -> bool:
    return (
        len(side.items) == 3
        and side.items[1].text == TIGHT
        and side.items[0].value < side.items[2].value
        and side.end > side.leaves[-1] + 1
    )


def _compare_lone_number(tokens: list[Token], left: Side, right: Side) -> Agreement:
    """Compare a lone number with the right side.

    Such a number is often only a label, as in "Day 2 = 40" and "5 apples = $10".
    """
    if not left.leaves:
        return "unknown"
    left_unit = unit_of(tokens, left.leaves[-1])
    right_unit = unit_of(tokens, right.leaves[-1]) if right.leaves else ""
    if left_unit:
        bare = left.end == left.leaves[-1] + 2 and right.lone and right.end == right.start + 2
        factors = conversion_factors(left_unit, right_unit)
        # Some units have no fixed size: "1 day = 8 hours" may be a working day.
        size_varies = left_unit.startswith(("day", "week", "year", "cup"))
        is_conversion = bare and factors and factors != [1] and not size_varies
        return "unequal" if is_conversion else "unknown"
    before = tokens[left.start - 1]
    if left.items[-1].percent or right_unit or (right.lone and not left.link):
        return "unknown"
    return (
        "unequal" if left.link or before.kind == STOP or before.text in CONNECTIVES else "unknown"
    )


def _is_compound(tokens: list[Token], side: Side) -> bool:
    """Return whether the side starts or ends inside a quantity such as "2 hours 30 minutes"."""
    before = [
        token.text for token in tokens[max(0, side.start - 2) : side.start] if token.text != "and"
    ]
    after = tokens[side.end + 1] if tokens[side.end].text == "and" else tokens[side.end]
    if (
        side.leaves
        and not side.link
        and before
        and conversion_factors(before[-1], unit_of(tokens, side.leaves[0]))
    ):
        return True
    return after.kind == NUMBER and (
        tokens[side.end - 1].text in UNITS or tokens[side.end - 1].text.lower() == "r"
    )


def _equal_up_to_rounding(tokens: list[Token], left: Side, right: Side, a: float, b: float) -> bool:
    """Return whether rounding explains the difference between `a` and `b`."""
    if close(a, b):
        return True
    grain = min((item.grain for item in right.items if item.kind == NUMBER), default=1.0)
    whole = close(a, round(a))
    if right.link == "≈" and abs(a - b) <= 0.02 * abs(a) and (not whole or b % 10 == 0):
        return True
    if right.lone and right.items[-1].percent and abs(a) >= 1 and rounds_to(a / 100, b, grain):
        return True
    if right.lone and (not whole or grain > 1) and rounds_to(a, b, grain):
        return True
    if left.lone and left.items[-1].grain < 1 and rounds_to(b, a, left.items[-1].grain):
        return True
    # A rounded decimal passes its relative error on to the side that contains it.
    inexact = [
        item.grain / abs(item.value)
        for item in (*left.items, *right.items)
        if 0 < item.grain < 0.02 and item.value and not item.percent and _looks_rounded(item)
    ]
    if inexact and abs(a - b) <= sum(inexact) * max(abs(a), abs(b)):
        return True
    if not whole and b in (math.floor(a), math.ceil(a)):
        nearby = tokens[max(0, left.start - 40) : right.end + 40]
        return right.link == "≈" or any(
            token.text in ROUNDING or token.text in ("R", "r", "left", "over") for token in nearby
        )
    return False


def _looks_rounded(item: Token) -> bool:
    decimals = item.text.partition(".")[2]
    return len(decimals) > 2 or decimals in ("33", "66", "67", "17", "83", "14")


def _possible_values(
    tokens: list[Token], side: Side, other: Side, value: float, known: Mapping[str, Value]
) -> Iterator[float]:
    """Yield each value that the writer could mean by `side`, including in `other`'s unit."""
    yield value
    items = side.items
    if isinstance(loose := evaluate(items, known, loose=True), float):
        yield loose
    if any(item.percent for item in items):
        # "80 + 10%" adds a tenth of 80.
        if len(items) == 3 and items[1].text in "+-" and items[2].percent:
            yield items[0].value * (1 + items[2].value * (1 if items[1].text == "+" else -1))
        if not side.lone and (
            any(item.value == 100 for item in items)
            or (other.lone and all(i.percent for i in items if i.kind == NUMBER))
        ):
            yield value * 100
            yield value / 100
    if side.link or not side.leaves or not other.leaves:
        return
    target = unit_of(tokens, other.leaves[-1])
    side_units = [unit_of(tokens, at) for at in side.leaves]
    if target not in UNITS and any(unit.startswith("cent") for unit in side_units):
        target = "dollars"
    for unit in set(side_units):
        yield from (value * factor for factor in conversion_factors(unit, target))
    if target.startswith("cent") and not any(unit.startswith("cent") for unit in side_units):
        yield value * 100
    ratios = iter([next(iter(conversion_factors(unit, target)), 1.0) for unit in side_units])
    if len(side_units) == sum(item.kind == NUMBER for item in items):
        converted = evaluate(
            [i._replace(value=i.value * next(ratios)) if i.kind == NUMBER else i for i in items],
            known,
        )
        if isinstance(converted, float):
            yield converted
    for item in (*items, *other.items):
        if item.grain > 1 and item.kind != SIGN:
            yield from (value * scale for scale in (1e3, 1e6, 1e9, 1e-3, 1e-6, 1e-9))
            break
