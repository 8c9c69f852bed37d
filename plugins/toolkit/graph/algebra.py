"""What a trace's equations imply about its variables."""

import re
from collections import deque
from collections.abc import Iterable

import attrs

from reasonlab.plugins.toolkit.arithmetic import (
    CLOSE,
    EQUALS,
    LETTER,
    NUMBER,
    OPEN,
    SIGN,
    WORD,
    Linear,
    Side,
    Token,
    Value,
    combine,
    evaluate,
)
from reasonlab.plugins.toolkit.graph.records import Node

_MAX_KNOWN = 24
_MAX_DEFERRED = 6


def variables_in(steps: Iterable[list[Token]]) -> set[str]:
    """Return the letters that a trace uses as variables, and not as units or articles."""
    variables = set()
    for tokens in steps:
        for at in [at for at, token in enumerate(tokens) if token.kind == LETTER]:
            before, token, after = tokens[at - 1], tokens[at], tokens[at + 1]
            if before.text == "let" and after.text in ("be", "=", "represent", "denote", "and"):
                variables.add(token.text)
            elif before.kind in (NUMBER, CLOSE):
                if re.fullmatch("[xyzn]", token.text) and after.kind in (SIGN, EQUALS, CLOSE):
                    variables.add(token.text)
            elif before.text == "/" and tokens[at - 2].kind in (WORD, LETTER):
                continue
            elif (
                after.kind == EQUALS
                or (after.kind == SIGN and (before.kind != WORD or tokens[at + 2].kind != WORD))
                or (before.kind in (SIGN, EQUALS, OPEN) and after.kind not in (WORD, NUMBER))
            ):
                variables.add(token.text)
    return variables


@attrs.define
class System:
    """A system of equations. Linear ones are solved at once, and others once their variables are.

    `known` gives each solved variable in terms of the unsolved ones. `origin` gives the latest
    node that involved each variable.
    """

    known: dict[str, Value] = attrs.field(factory=dict)
    origin: dict[str, Node] = attrs.field(factory=dict)
    _deferred: deque[tuple[Side, Side]] = attrs.field(factory=lambda: deque(maxlen=_MAX_DEFERRED))

    def forget(self, names: Iterable[str]) -> None:
        """Drop what is known of these variables, so that they can be redefined."""
        for name in names:
            self.origin.pop(name, None)
            self.known = {
                other: value
                for other, value in self.known.items()
                if other != name and not (isinstance(value, dict) and name in value)
            }
            self._deferred.clear()

    def defer(self, left: Side, right: Side) -> None:
        """Keep a nonlinear equation, to be checked once its variables are known."""
        self._deferred.append((left, right))

    def assume(self, zero: Linear, prefer: str = "") -> tuple[Side, Side] | None:
        """Add the equation `zero` = 0, and return a deferred equation that this makes false."""
        name = prefer if prefer and prefer in zero else next(key for key in zero if key)
        rest: Linear = {key: weight for key, weight in zero.items() if key != name}
        solution = combine("/", combine("+", rest, 0.0), -zero[name])
        for other, value in self.known.items():
            if isinstance(value, dict) and name in value:
                without = {key: weight for key, weight in value.items() if key != name}
                self.known[other] = combine("+", without, combine("*", value[name], solution))
        self.known[name] = solution
        if len(self.known) > _MAX_KNOWN:
            self.forget([next(iter(self.known))])
        for left, right in list(self._deferred):
            a, b = evaluate(left.items, self.known), evaluate(right.items, self.known)
            if isinstance(a, float) and isinstance(b, float):
                self._deferred.remove((left, right))
                if abs(a - b) > 0.01 * max(abs(a), abs(b), 1):
                    return left, right
        return None
