"""Formulas with variables: identities, steps in solving an equation, and inequalities."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import islice, pairwise
from typing import Any

from reasonlab.plugins.toolkit.formulas import Convention, Side, Statement, value_of
from reasonlab.plugins.toolkit.rules.comparing import (
    conventions,
    identical,
    is_denied,
    point,
    share_a_solution,
)
from reasonlab.plugins.toolkit.rules.formulas import is_closed
from reasonlab.plugins.toolkit.rules.parsing import Parsed
from reasonlab.plugins.toolkit.rules.rule import Fault, Passed
from reasonlab.plugins.toolkit.text import close

# Stems of the words that announce a rewriting which keeps the value, or the solutions.
_REWRITING = tuple(
    "expand expans simplif factor distribut rewrit combin complet foil cancel".split()
)
_EQUIVALENT = (*_REWRITING, *"impli ⇒ subtract add rearrang".split())
_SOLVING = (*_EQUIVALENT, *"solv divid multipl isolat cross squar mov clear collect".split())
# Stems of the words that introduce a new fact.
_NEW_FACT = tuple(
    "substitut plug second first third equations other another similar also case if when let "
    "suppos assum try check given know since because set from or for where condition recall "
    "consider original note but however must need want should deriv differentiat coefficient "
    "compar equat mod round".split()
)
_NEW_FACT_STEMS = tuple(stem for stem in _NEW_FACT if len(stem) > 3)
_CONNECTIVES = frozenset(
    "so thus hence therefore then this which gives give giving yields we get have to becomes now "
    "next finally obtain , : . ; ⇒".split()
)
_ALGEBRAIC = frozenset("number name + - * / ^ negate group either root ±".split())
_POLYNOMIAL = frozenset("number name + - * ^ negate group".split())
_CALL = re.compile(r"([fghpqPQ])\(([a-z]|-?\d{1,6})\)")
_CONDITION = re.compile(r"[^.\n]{0,20}\b(?:if|when|for)\b")
_MAX_MODULUS, _MAX_CONGRUENCES = 1000, 20
_MAX_RECENT = 12
_MAX_CHECKS = 150


def _has_stem(words: Sequence[str], stems: tuple[str, ...]) -> bool:
    return any(word.startswith(stems) for word in words)


def _introduces_a_fact(words: Sequence[str]) -> bool:
    """Return whether these words may introduce a fact that is not in the previous equation."""
    for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
        harmless = (
            (word == "for" and before.startswith("solv"))
            or (word == "from" and after in ("both", "each"))
            or word in ("equation", "form", "formula", "let's", "order")
            or (word == "first" and after != "equation")
        )
        if not harmless and (
            word in _NEW_FACT or (len(word) > 4 and word.startswith(_NEW_FACT_STEMS))
        ):
            return True
    return False


def _is_algebraic(*sides: Side) -> bool:
    return all(side.tree and side.operators <= _ALGEBRAIC for side in sides)


def _is_factored(side: Side) -> bool:
    return "group" in side.operators


def _same_leading_term(left: Side, right: Side) -> bool:
    """Return whether two sides have the same leading term, as after most errors in expanding."""
    far = {name: 1e5 * value for name, value in point(left.names, 0).items()}
    a, b = (
        value_of(side.tree, far, conventions(left, right)[-1])
        for side in (left, right)
        if side.tree
    )
    return a is not None and b is not None and close(a, b, 0.01)


def _equation(statement: Statement) -> tuple[Side, Side] | None:
    """Return the first and last sides of a chain of equalities, if it has variables."""
    sides = statement.sides
    if len(sides) < 2 or statement.modulus or any(side.relation not in "=≈" for side in sides):
        return None
    first, last = sides[0], sides[-1]
    return (first, last) if _is_algebraic(first, last) and first.names | last.names else None


def check_identities(parsed: Parsed) -> Iterator[Fault | Passed]:
    """Check that each expansion or factorisation keeps the value."""
    statements, checks = parsed.statements, 0
    for place, statement in enumerate(statements):
        for at, (left, right) in enumerate(pairwise(statement.sides)):
            if (
                right.step < 0
                or right.relation != "="
                or statement.modulus
                or left.lone
                or right.lone
            ):
                continue
            if not (_is_algebraic(left, right) and left.names and left.names == right.names):
                continue
            if (checks := checks + 1) > _MAX_CHECKS:
                return
            same = identical(left, right)
            if same:
                yield Passed(right.step)
            elif same is False and not is_denied(right) and _claims_identity(statements, place, at):
                yield Fault(right.step, f"{left} is not the same as {right}.", offset=right.end)


def _claims_identity(statements: Sequence[Statement], place: int, at: int) -> bool:
    """Return whether an equality rewrites its left side, and is not an equation to be solved."""
    statement = statements[place]
    left, right = statement.sides[at : at + 2]
    # An equation that is being solved shares its solutions with those around it.
    for other in statements[max(0, place - 3) : place + 3] if at == 0 else ():
        equation = None if other is statement else _equation(other)
        related = equation and _names(equation) <= left.names and not identical(*equation)
        if equation and related and share_a_solution((left, right), equation) is not False:
            return False
    words = statement.before[-25:]
    if at > 0 and not _has_stem(words, ("substitut", "plug", "set", "equat", "since")):
        return _is_factored(left) or _is_factored(right) or _has_stem(words, _REWRITING)
    reshaped = _is_factored(left) != _is_factored(right)
    return (
        reshaped
        and _has_stem(words, _REWRITING)
        and not _has_stem(words, ("both", "substitut", "set"))
        and (
            _same_leading_term(left, right)
            or (len(statement.sides) == 2 and "equation" not in words)
        )
    )


_Equation = tuple[Side, Side]


def _names(equation: _Equation) -> frozenset[str]:
    return equation[0].names | equation[1].names


def _is_derived(last: _Equation, claimed: _Equation, words: Sequence[str], running: bool) -> bool:
    """Return whether the words between two equations say that the second rewrites the first.

    `running` says that the first was itself derived from the equation before it.
    """
    if _names(claimed) != _names(last):
        return False
    if list(words) == [",", "or"]:
        # This "or" restates. In "x - 2 = 0, or x = 3" it would offer another case.
        return (len(_names(last)) > 1 and "0" not in (last[1].key, claimed[1].key)) or (
            last[1].lone and bool(last[1].names) and not last[0].lone
        )
    if _introduces_a_fact(words):
        return False
    # "y = 2" and then "y = 4 - 6" gives another solution.
    assigns = last[0].lone and bool(last[0].names) and last[0].key == claimed[0].key
    if assigns and (last[1].lone or len(claimed[1].symbols) > len(last[1].symbols)):
        return False
    if _has_stem(words, _SOLVING):
        return True
    # With nothing or a comma between them, equations may be a system or a list.
    if list(words) in ([","], [";"]) or not set(words) <= _CONNECTIVES:
        return False
    # After "therefore", an equation with several variables may follow from any earlier equation.
    return (
        assigns
        or (running and not words)
        or len(_names(last)) == 1
        or (bool(words) and last[1].key == claimed[1].key)
    )


def check_equations(parsed: Parsed) -> Iterator[Fault | Passed]:
    """Check that each derived equation shares a solution with the equation before it."""
    earlier: deque[_Equation] = deque(maxlen=_MAX_RECENT)
    last: _Equation | None = None
    words: list[str] = []
    checks, running = 0, False
    for statement in parsed.statements:
        words += statement.before
        equation = _equation(statement)
        if len(statement.sides) == 1 or (equation and identical(*equation)):
            continue
        opening = (statement.sides[0], statement.sides[1])
        claimed = opening if _is_algebraic(*opening) else equation
        follows = None
        if (
            equation
            and claimed
            and last
            and statement.step >= 0
            and _is_derived(last, claimed, words, running)
        ):
            if (checks := checks + 1) > _MAX_CHECKS:
                return
            follows = share_a_solution(last, claimed)
            others = (
                other for other in earlier if other is not last and _names(other) == _names(claimed)
            )
            if follows:
                yield Passed(statement.step)
            elif (
                follows is False
                and not is_denied(claimed[1], 30)
                and all(share_a_solution(other, claimed) is False for other in others)
            ):
                previous, current = (f"{left} = {right}" for left, right in (last, claimed))
                reason = f"{current} does not follow from {previous}."
                yield Fault(claimed[1].step, reason, offset=claimed[1].end)
        running = bool(follows)
        premise = not {"since", "know", "because", "recall", "if"}.isdisjoint(words[-4:])
        conditional = "if" in statement.sides[-1].source[statement.sides[-1].end :][:12]
        last = None if premise or conditional else equation
        words = []
        if equation:
            earlier.append(equation)


_DIRECTIONS = {"<": -1, "≤": -1, ">": 1, "≥": 1}
_TEST_POINTS = [
    sign * size
    for size in (0.013, 0.31, 0.77, 1.3, 2.1, 2.7, 3.4, 4.4, 5.3, 6.6, 7.9, 11, 17, 61, 977, 1e5)
    for sign in (1, -1)
]


def _truth_values(statement: Statement) -> list[bool] | None:
    """Return whether an inequality in one variable holds at each of the test points."""
    left, right = statement.sides
    (name,) = left.names | right.names
    truths = []
    for test_point in _TEST_POINTS:
        values: list[Any] = [
            value_of(side.tree, {name: test_point}, conventions(left, right)[-1])
            for side in (left, right)
            if side.tree
        ]
        if any(value is None or isinstance(value, complex) for value in values):
            return None
        truths.append((values[0] - values[1]) * _DIRECTIONS[right.relation] > 0)
    return truths


def check_inequalities(parsed: Parsed) -> Iterator[Fault | Passed]:
    """Check that each step in solving an inequality keeps its direction and its solutions."""

    def variable(statement: Statement) -> frozenset[str] | None:
        sides = statement.sides
        fits = len(sides) == 2 and sides[1].relation in _DIRECTIONS and _is_algebraic(*sides)
        return names if fits and len(names := sides[0].names | sides[1].names) == 1 else None

    for first, second in pairwise(
        statement for statement in parsed.statements if len(statement.sides) > 1
    ):
        if second.step < 0 or not variable(first) or variable(first) != variable(second):
            continue
        if _introduces_a_fact(second.before) or not _has_stem(second.before, _SOLVING):
            continue
        previous, current = (
            f"{statement.sides[0]} {statement.sides[1].relation} {statement.sides[1]}"
            for statement in (first, second)
        )
        before, after = _truth_values(first), _truth_values(second)
        if before is None or after is None:
            continue
        if before == after:
            yield Passed(second.step)
        elif all(a != b for a, b in zip(before, after, strict=True)):
            reason = f"{current} points the wrong way: it is the opposite of {previous}."
            yield Fault(second.step, reason, offset=second.sides[1].end)
        elif _has_stem(second.before, _EQUIVALENT) and {(True, False), (False, True)} <= set(
            zip(before, after, strict=True)
        ):
            reason = f"{current} does not have the solutions of {previous}."
            yield Fault(second.step, reason, offset=second.sides[1].end)


def check_congruence_steps(parsed: Parsed) -> Iterator[Fault | Passed]:
    """Check that each derived congruence shares a solution with the congruence before it."""

    def solutions(statement: Statement) -> tuple[Any, set[int]] | None:
        sides, side = statement.sides, statement.modulus
        if not (side and side.key.isdigit() and 1 < int(side.key) <= _MAX_MODULUS):
            return None
        names = sides[0].names | sides[-1].names
        if (
            len(names) != 1
            or not all(s.tree and s.operators <= _POLYNOMIAL for s in (sides[0], sides[-1]))
            or sides[-1].relation != "≡"
        ):
            return None
        residues, modulus = set(), int(side.key)
        for value in range(modulus):
            a, b = (
                value_of(s.tree, dict.fromkeys(names, value), Convention())
                for s in (sides[0], sides[-1])
                if s.tree
            )
            if not (isinstance(a, int | Fraction) and isinstance(b, int | Fraction)) or (a - b) % 1:
                return None
            if (a - b) % modulus == 0:
                residues.add(value)
        return (names, modulus), residues

    pairs = pairwise(statement for statement in parsed.statements if len(statement.sides) > 1)
    for first, second in islice(
        (pair for pair in pairs if pair[0].modulus and pair[1].modulus), _MAX_CONGRUENCES
    ):
        if (
            second.step < 0
            or _introduces_a_fact(second.before)
            or not _has_stem(second.before, _SOLVING)
        ):
            continue
        before, after = solutions(first), solutions(second)
        if not (before and after and before[0] == after[0] and before[1]):
            continue
        if before[1] & after[1]:
            yield Passed(second.step)
        elif not is_denied(second.sides[-1]):
            previous, current = (
                f"{statement.sides[0]} ≡ {statement.sides[-1]}" for statement in (first, second)
            )
            yield Fault(
                second.step, f"{current} does not follow from {previous} modulo {second.modulus}."
            )


def check_function_values(parsed: Parsed) -> Iterator[Fault | Passed]:
    """Check values such as f(3) against the definition of f(x), if there is only one."""
    definitions: dict[str, tuple[str, Side] | None] = {}
    for statement in parsed.statements:
        first, *others = statement.sides
        call = _CALL.fullmatch(first.key)
        if (
            not call
            or not others
            or statement.modulus
            or any(side.relation != "=" for side in others)
        ):
            continue
        name, argument = call.groups()
        body = others[-1]
        if argument.isalpha():
            before = definitions.get(name, (argument, body))
            same = (
                before
                and before[0] == argument
                and _is_algebraic(body)
                and body.names == {argument}
                and identical(before[1], body)
            )
            conditional = not {"if", "when", "for", "case", "suppose", "try"}.isdisjoint(
                statement.before[-6:]
            )
            definitions[name] = (
                (argument, body)
                if same and not conditional and not _CONDITION.match(body.source, body.end)
                else None
            )
        elif (
            (defined := definitions.get(name))
            and statement.step >= 0
            and is_closed(others[0])
            and not is_denied(body)
        ):
            variable, formula = defined
            same = identical(formula, others[0], {variable: int(argument)})
            if same:
                yield Passed(others[0].step)
            elif same is False and not _introduces_a_fact(statement.before[-3:]):
                yield Fault(
                    others[0].step,
                    f"{first} is not {others[0]}, since {name}({variable}) = {formula}.",
                    offset=others[0].end,
                )
