"""What a trace's equations have settled about its variables."""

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

_MOST_KNOWN = 24
_MOST_WAITING = 6


def variables_in(steps: Iterable[list[Token]]) -> set[str]:
    """The letters that stand for numbers somewhere in a trace, as against units and articles."""
    found = set()
    for tokens in steps:
        for at in [at for at, token in enumerate(tokens) if token.kind == LETTER]:
            before, token, after = tokens[at - 1], tokens[at], tokens[at + 1]
            if before.text == "let" and after.text in ("be", "=", "represent", "denote", "and"):
                found.add(token.text)
            elif before.kind in (NUMBER, CLOSE):
                if re.fullmatch("[xyzn]", token.text) and after.kind in (SIGN, EQUALS, CLOSE):
                    found.add(token.text)
            elif before.text == "/" and tokens[at - 2].kind in (WORD, LETTER):
                continue
            elif (
                after.kind == EQUALS
                or (after.kind == SIGN and (before.kind != WORD or tokens[at + 2].kind != WORD))
                or (before.kind in (SIGN, EQUALS, OPEN) and after.kind not in (WORD, NUMBER))
            ):
                found.add(token.text)
    return found


@attrs.define
class System:
    """Linear equations, solved as they come. Others wait until their variables are known.

    `known` gives each solved variable in terms of unsolved ones, and `origin` the latest node
    that said something of it.
    """

    known: dict[str, Value] = attrs.field(factory=dict)
    origin: dict[str, Node] = attrs.field(factory=dict)
    _waiting: deque[tuple[Side, Side]] = attrs.field(factory=lambda: deque(maxlen=_MOST_WAITING))

    def forget(self, names: Iterable[str]) -> None:
        """Free these variables for a new meaning."""
        for name in names:
            self.origin.pop(name, None)
            self.known = {
                k: v
                for k, v in self.known.items()
                if k != name and not (isinstance(v, dict) and name in v)
            }
            self._waiting.clear()

    def wait(self, left: Side, right: Side) -> None:
        self._waiting.append((left, right))

    def assume(self, zero: Linear, prefer: str = "") -> tuple[Side, Side] | None:
        """Take it that a form is 0. Gives any waiting equation which that makes false."""
        name = prefer if prefer and prefer in zero else next(key for key in zero if key)
        rest: Linear = {key: weight for key, weight in zero.items() if key != name}
        solution = combine("/", combine("+", rest, 0.0), -zero[name])
        for other, value in self.known.items():
            if isinstance(value, dict) and name in value:
                without = {key: weight for key, weight in value.items() if key != name}
                self.known[other] = combine("+", without, combine("*", value[name], solution))
        self.known[name] = solution
        if len(self.known) > _MOST_KNOWN:
            self.forget([next(iter(self.known))])
        for left, right in list(self._waiting):
            a, b = evaluate(left.items, self.known), evaluate(right.items, self.known)
            if isinstance(a, float) and isinstance(b, float):
                self._waiting.remove((left, right))
                if abs(a - b) > 0.01 * max(abs(a), abs(b), 1):
                    return left, right
        return None
