"""Finding chains of relations, such as "a = b ≤ c", with the words around them."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

import attrs

from reasonlab.plugins.toolkit.formulas.lexer import (
    EDGE,
    NAME,
    NUMBER,
    RELATION,
    SIGN,
    UNKNOWN,
    WORD,
    Symbol,
    symbols_of,
)
from reasonlab.plugins.toolkit.formulas.parser import Tree, parse
from reasonlab.plugins.toolkit.text.words import SCALE_WORDS

# Beside one of these, a formula is only part of an expression that continues in words.
_OPERATOR_WORDS = frozenset(
    "times plus minus of by than over squared cubed choose root percent half twice double negative "
    "factorial power".split()
).union(SCALE_WORDS)
_OPENERS, _CLOSERS = ("(", "[", "{", "⌊", "⌈"), (")", "]", "}", "⌋", "⌉")
_MAX_QUOTE_LENGTH = 90


@attrs.frozen(slots=False, eq=False)
class Side:
    """An expression, and the relation that joins it to the one before.

    Its `tree` is None if it cannot be read, or if it continues in words.
    """

    symbols: Sequence[Symbol] = attrs.field(repr=False)
    step: int
    source: str = attrs.field(repr=False)
    relation: str = ""
    whole: bool = True

    @cached_property
    def tree(self) -> Tree | None:
        return parse(self.symbols) if self.whole else None

    @cached_property
    def operators(self) -> frozenset[str]:
        return frozenset(node[0] for node in _nodes(self.tree))

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(node[1] for node in _nodes(self.tree) if node[0] == "name") - {"pi"}

    @cached_property
    def key(self) -> str:
        """The expression's text without spaces or braces, for comparing sides."""
        return "".join(symbol.text for symbol in self.symbols if symbol.text not in ("{", "}"))

    @property
    def lone(self) -> bool:
        """Whether it is one number or one name."""
        return self.operators <= {"number", "name", "negate"}

    @property
    def start(self) -> int:
        return self.symbols[0].start if self.symbols else 0

    @property
    def end(self) -> int:
        return self.symbols[-1].end if self.symbols else 0

    def __str__(self) -> str:
        text = " ".join(
            re.sub(r"\\(?:left|right)\b|&", "", self.source[self.start : self.end]).split()
        )
        return text if len(text) <= _MAX_QUOTE_LENGTH else f"{text[:_MAX_QUOTE_LENGTH]}…"


def _nodes(tree: Tree | None) -> Iterator[Tree]:
    waiting = [tree] if tree else []
    while waiting:
        node = waiting.pop()
        yield node
        if node[0] not in ("number", "name"):
            waiting += node[1:]


@attrs.define(eq=False)
class Statement:
    """One or more sides. `before` holds the words since the statement before it, in lower case."""

    sides: list[Side]
    before: list[str]
    modulus: Side | None = None
    displayed: bool = False

    @property
    def step(self) -> int:
        return self.sides[0].step

    @property
    def lead(self) -> list[str]:
        """The words before it in its own sentence."""
        stops = [at for at, word in enumerate(self.before) if word in (".", "?")]
        return self.before[stops[-1] + 1 :] if stops else self.before


def find_statements(steps: Sequence[str], first: int = 0) -> list[Statement]:
    """Return the formulas of a trace in order. A line starting with "=" continues the last."""
    statements: list[Statement] = []
    words: list[str] = []
    for step, text in enumerate(steps, first):
        symbols = symbols_of(text)
        at = 0
        while at < len(symbols):
            if symbols[at].kind in (WORD, EDGE) or symbols[at].text == ",":
                if symbols[at].kind != EDGE:
                    words.append(symbols[at].text.lower())
                at += 1
                continue
            end = _end_of_run(symbols, at)
            statement = _statement(symbols, at, end, step, text, words)
            opening, *others = statement.sides
            starts_with_relation = others and not opening.symbols
            adjoins = starts_with_relation and set(words) <= {",", ":", "."}
            resumes = (
                statement.displayed
                and statements
                and statements[-1].displayed
                and len(words) < 20
                and len(statements[-1].sides) > 1
            )
            if starts_with_relation and statements and (adjoins or resumes):
                statements[-1].sides += others
                statements[-1].modulus = statement.modulus or statements[-1].modulus
                words = []
            elif others or len(opening.symbols) > 2:
                statements.append(statement)
                words = []
            at = end
    return statements


def _end_of_run(symbols: Sequence[Symbol], start: int) -> int:
    depth = environments = 0
    for at in range(start, len(symbols)):
        kind, text = symbols[at][:2]
        if kind == UNKNOWN and text.startswith("\\begin"):
            environments += 1
        elif kind == UNKNOWN and text.startswith("\\end"):
            environments -= 1
        if environments <= 0 and (kind in (WORD, EDGE) or (text == "," and depth <= 0)):
            return at
        depth += (text in _OPENERS) - (text in _CLOSERS)
    return len(symbols)


def _statement(
    symbols: Sequence[Symbol], start: int, end: int, step: int, text: str, words: list[str]
) -> Statement:
    run = list(symbols[start:end])
    before = symbols[start - 1] if start else Symbol(EDGE, "\n", 0, 0)
    after = symbols[end] if end < len(symbols) else Symbol(EDGE, "\n", 0, 0)
    # A bullet is not a sign.
    if before.text == "\n" and run[0].text in "-*" and text[run[0].end : run[0].end + 1] == " ":
        run = (
            run[1:]
            if text[before.start : before.end] != "\\\\"
            else [run[0]._replace(kind=UNKNOWN), *run[1:]]
        )
    run, modulus = _without_modulus(run)
    parts: list[tuple[str, list[Symbol]]] = [("", [])]
    depth = 0
    for symbol in run:
        depth += (symbol.text in _OPENERS) - (symbol.text in _CLOSERS)
        if symbol.kind == RELATION and depth <= 0:
            parts.append((symbol.text, []))
        else:
            parts[-1][1].append(symbol)
    cut_before = before.kind == WORD and _starts_in_words(before, symbols[max(0, start - 2)], run)
    cut_after = after.kind == WORD and (
        after.text.lower() in _OPERATOR_WORDS or _continues_after_unit(symbols[end + 1 : end + 3])
    )
    cut_after |= after.text == "." and text[after.end : after.end + 1] in ("\\", "(", ".")
    cut_after |= after.text == ":" and text[after.end : after.end + 1].isdigit()
    cut_after |= (
        after.text == "\n"
        and _continues_after_unit(symbols[end + 1 : end + 2])
        and text[after.start] != "\n"
    )
    sides = [
        Side(
            part,
            step,
            text,
            relation,
            not ((cut_before and at == 0) or (cut_after and at == len(parts) - 1)),
        )
        for at, (relation, part) in enumerate(parts)
    ]
    displayed = before.text in ("\\[", "$$") or before.text.startswith("\\begin")
    return Statement(sides, words[-60:], Side(modulus, step, text) if modulus else None, displayed)


def _starts_in_words(word: Symbol, earlier: Symbol, run: Sequence[Symbol]) -> bool:
    """Return whether the words before a formula are part of its first side."""
    if word.text.lower() in _OPERATOR_WORDS or word.text == "$" or not run:
        return True
    if word.end == run[0].start:
        return word.text != ":" or earlier.kind == NUMBER
    # A sign after a unit, as in "3 miles + 4", or with a space after it, joins two things.
    spaced = len(run) > 1 and run[0].end != run[1].start
    after_unit = earlier.kind in (NUMBER, NAME, SIGN, RELATION)
    return run[0].text in "+-" and word.text[-1:].isalpha() and (spaced or after_unit)


def _continues_after_unit(following: Sequence[Symbol]) -> bool:
    """Return whether a calculation continues after a unit, as in "3 miles + 4"."""
    for symbol in following:
        if symbol.kind != WORD or not symbol.text[:1].isalpha():
            return symbol.kind == SIGN and symbol.text in "+-*/÷^"
    return False


def _without_modulus(run: list[Symbol]) -> tuple[list[Symbol], list[Symbol]]:
    """Split a final "(mod m)" from a run of symbols, and return the rest and m."""
    places = [at for at, symbol in enumerate(run) if symbol.text == "mod"]
    relations = [at for at, symbol in enumerate(run) if symbol.kind == RELATION]
    if len(places) != 1 or not relations or places[0] < relations[-1]:
        return run, []
    at = places[0]
    # In "R = 23 mod 4", mod is an operator and not a congruence.
    if (
        at > 2
        and run[0].kind == NAME
        and run[1].text == "="
        and len(relations) == 1
        and run[at].end - run[at].start < 5
        and run[at - 1].text != "("
    ):
        return run, []
    if run[at - 1].text == "(" and run[-1].text == ")":
        return run[: at - 1], run[at + 1 : -1]
    return run[:at], run[at + 1 :]
