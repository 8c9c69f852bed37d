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
from reasonlab.plugins.toolkit.graph import units

Agreement = Literal["equal", "running", "unknown", "unequal"]
"""`running` is "3 + 4 = 7 * 2", where the right side carries on from the left."""

ROUNDING = frozenset(
    "round rounded rounding rounds remainder remaining leftover whole full complete "
    "least floor ceiling nearest fraction partial".split()
)
CONNECTIVES = frozenset(
    "let so then thus therefore hence and where get gives that is have calculate find "
    "as means since because now".split()
)


def close(a: float, b: float) -> bool:
    return abs(a - b) <= 1e-9 * max(abs(a), abs(b), 1e-3)


def rounds_to(exact: float, written: float, grain: float) -> bool:
    """Whether `written` is `exact`, rounded, or cut short after a decimal point."""
    gap = abs(exact - written)
    return gap <= grain * 0.500001 or (
        grain < 1 and gap < grain * 0.999999 and abs(written) < abs(exact)
    )


def unit_of(tokens: list[Token], at: int) -> str:
    after = tokens[at + 1]
    return after.text if after.kind in (WORD, LETTER) else ""


def compare(
    tokens: list[Token], left: Side, right: Side, a: float, b: float, known: Mapping[str, Value]
) -> Agreement:
    """`a` and `b` are the values of the two sides as they stand."""
    if close(a, b):
        return "equal"
    for one in _readings(tokens, left, right, a, known):
        if any(
            _near(tokens, left, right, one, other)
            for other in _readings(tokens, right, left, b, known)
        ):
            return "equal"
    if (
        not right.lone
        and right.items[0].kind == NUMBER
        and rounds_to(a, *right.items[0][2:4])
        and _goes_on(tokens, right)
    ):
        return "running"
    if left.cut or right.cut or _is_compound(tokens, left) or _is_compound(tokens, right):
        return "unknown"
    if left.lone or _is_fraction(left):
        return _against_a_value(tokens, left, right)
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


def _goes_on(tokens: list[Token], side: Side) -> bool:
    return side.cut or tokens[side.end].kind == EQUALS or tokens[side.end - 1].kind == WORD


def _is_fraction(side: Side) -> bool:
    return (
        len(side.items) == 3
        and side.items[1].text == TIGHT
        and side.items[0].value < side.items[2].value
        and side.end > side.leaves[-1] + 1
    )


def _against_a_value(tokens: list[Token], left: Side, right: Side) -> Agreement:
    """A lone number on the left is often a label, as in "Day 2 = 40" and "5 apples = $10"."""
    if not left.leaves:
        return "unknown"
    own, other = (
        unit_of(tokens, left.leaves[-1]),
        unit_of(tokens, right.leaves[-1]) if right.leaves else "",
    )
    if own:
        bare = left.end == left.leaves[-1] + 2 and right.lone and right.end == right.start + 2
        factors = units.factors(own, other)
        # "1 day = 8 hours" may be a working day.
        return (
            "unequal"
            if bare
            and factors
            and factors != [1]
            and not own.startswith(("day", "week", "year", "cup"))
            else "unknown"
        )
    before = tokens[left.start - 1]
    if left.items[-1].percent or other or (right.lone and not left.link):
        return "unknown"
    return (
        "unequal" if left.link or before.kind == STOP or before.text in CONNECTIVES else "unknown"
    )


def _is_compound(tokens: list[Token], side: Side) -> bool:
    """Whether a quantity such as "2 hours 30 minutes" is cut in two by the side's edge."""
    before = [
        token.text for token in tokens[max(0, side.start - 2) : side.start] if token.text != "and"
    ]
    after = tokens[side.end + (tokens[side.end].text == "and")]
    if (
        side.leaves
        and not side.link
        and before
        and units.factors(before[-1], unit_of(tokens, side.leaves[0]))
    ):
        return True
    return after.kind == NUMBER and (
        tokens[side.end - 1].text in units.UNITS or tokens[side.end - 1].text.lower() == "r"
    )


def _near(tokens: list[Token], left: Side, right: Side, a: float, b: float) -> bool:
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
    # A side that holds a rounded decimal is itself only about right.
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


def _readings(
    tokens: list[Token], side: Side, other: Side, value: float, known: Mapping[str, Value]
) -> Iterator[float]:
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
    own = [unit_of(tokens, at) for at in side.leaves]
    target = (
        target if target in units.UNITS or not any(u.startswith("cent") for u in own) else "dollars"
    )
    for unit in set(own):
        yield from (value * factor for factor in units.factors(unit, target))
    if target.startswith("cent") and not any(unit.startswith("cent") for unit in own):
        yield value * 100
    ratios = iter([next(iter(units.factors(unit, target)), 1.0) for unit in own])
    if len(own) == sum(item.kind == NUMBER for item in items):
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
