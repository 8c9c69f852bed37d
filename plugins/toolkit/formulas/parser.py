"""Parsing one side of a relation into a tree."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from reasonlab.plugins.toolkit.formulas.lexer import FUNCTION, NAME, NUMBER, SIGN, WORD, Symbol

Tree = tuple[Any, ...]
"""An operator and its operands, such as ("+", ("number", 1), ("name", "x"))."""

_CLOSERS = {"(": ")", "[": "]", "{": "}", "⌊": "⌋", "⌈": "⌉", "|": "|"}
_BRACKET_FUNCTIONS = {"⌊": "floor", "⌈": "ceil", "|": "abs"}
_USUAL_FUNCTIONS = frozenset("fghPQCFTSEN")
_END = Symbol(WORD, "", 0, 0)
_MAX_SYMBOLS = 300
_MAX_DEPTH = 25


class _Unreadable(Exception):
    pass


def parse(symbols: Sequence[Symbol]) -> Tree | None:
    """Return the tree of an expression, or None if any part of it is not understood."""
    if not 0 < len(symbols) <= _MAX_SYMBOLS:
        return None
    parser = _Parser(symbols)
    try:
        tree = parser.sum()
    except _Unreadable:
        return None
    return tree if parser.next is _END else None


class _Parser:
    def __init__(self, symbols: Sequence[Symbol]) -> None:
        self._symbols = [*symbols, _END, _END, _END]
        self._at = self._depth = self._open_bars = 0

    @property
    def next(self) -> Symbol:
        return self._symbols[self._at]

    def _take(self, *texts: str) -> str | None:
        symbol = self.next
        if symbol.kind != SIGN or symbol.text not in texts:
            return None
        self._at += 1
        return symbol.text

    def _expect(self, text: str) -> None:
        if not self._take(text):
            raise _Unreadable

    def sum(self) -> Tree:
        tree = self._product()
        while sign := self._take("+", "-", "±", "mod", "\\choose"):
            tree = ("binom" if sign == "\\choose" else sign, tree, self._product())
        return tree

    def _product(self) -> Tree:
        tree = self._signed()
        while True:
            if sign := self._take("*", "/", "÷"):
                right = self._signed()
                # In "1/2x" and "6 ÷ 2/3", the divisor is ambiguous, so both readings are kept.
                if sign != "*" and (self._begins_factor() or self.next.text == "/"):
                    tree = ("either", *self._both_groupings(tree, right))
                else:
                    tree = ("*" if sign == "*" else "/", tree, right)
            elif self._begins_factor():
                tree = self._implicit_product(tree)
            else:
                return tree

    def _both_groupings(self, left: Tree, right: Tree) -> tuple[Tree, Tree]:
        sign = self._take("/") or "*"
        rest = self._power()
        return (sign, ("/", left, right), rest), ("/", left, (sign, right, rest))

    def _implicit_product(self, left: Tree) -> Tree:
        last, first = self._symbols[self._at - 1], self.next
        if first.kind == NUMBER and last.kind in (NUMBER, NAME):
            raise _Unreadable
        # In "25 (5^2)", the brackets may be a remark instead of a factor.
        if last.kind == NUMBER and first.text == "(" and first.start > last.end:
            return ("either", left, ("*", left, self._power()))
        right = self._power()
        whole = last.kind == NUMBER and first.text == "\\frac" and right[0] == "/"
        if whole and right[1][0] == right[2][0] == "number":
            if left[0] not in ("number", "negate"):
                raise _Unreadable
            mixed = ("-" if left[0] == "negate" else "+", left, right)
            return ("either", mixed, ("*", left, right))
        return ("*", left, right)

    def _begins_factor(self) -> bool:
        kind, text = self.next[:2]
        if kind == SIGN:
            return (
                text in "([{⌊⌈"
                or text in ("\\frac", "\\binom")
                or (text == "|" and not self._open_bars)
            )
        return kind in (NUMBER, NAME, FUNCTION)

    def _signed(self) -> Tree:
        sign = self._take("-", "+", "±")
        tree = self._power()
        if sign == "-":
            return ("negate", tree)
        return ("±", ("number", 0), tree) if sign == "±" else tree

    def _power(self) -> Tree:
        self._depth += 1
        if self._depth > _MAX_DEPTH:
            raise _Unreadable
        tree = self._atom()
        while sign := self._take("!", "^", "°"):
            if sign == "!":
                if self.next.text == "!":
                    raise _Unreadable
                tree = ("factorial", tree)
            elif sign == "°" or self._degree_mark():
                tree = ("degrees", tree)
            else:
                tree = ("^", tree, self._atom() if self.next.text == "{" else self._signed())
        self._depth -= 1
        return tree

    def _degree_mark(self) -> bool:
        following = [symbol.text for symbol in self._symbols[self._at : self._at + 3]]
        if following == ["{", "°", "}"]:
            self._at += 3
            return True
        return bool(self._take("°"))

    def _atom(self) -> Tree:
        kind, text = self.next[:2]
        self._at += 1
        if kind == NUMBER:
            if self.next.text == "_" or (text[0] == "0" and text[1:2].isdigit()):
                raise _Unreadable
            return ("number", Fraction(text) if "." in text else int(text))
        if kind == NAME:
            return self._name(text)
        if kind == FUNCTION:
            return self._function(text)
        if kind == SIGN and text in ("\\frac", "\\binom"):
            return ("/" if text == "\\frac" else "binom", self._argument(), self._argument())
        if kind != SIGN or text not in _CLOSERS:
            raise _Unreadable
        bars_outside = self._open_bars
        if text == "|":
            self._open_bars += 1
        tree = self.sum()
        self._expect(_CLOSERS[text])
        self._open_bars = bars_outside
        if text in _BRACKET_FUNCTIONS:
            return (_BRACKET_FUNCTIONS[text], tree)
        return tree if text == "{" else ("group", tree)

    def _argument(self) -> Tree:
        """Parse a braced group, or one character, as in \\frac12."""
        symbol = self.next
        if symbol.kind == NUMBER and len(symbol.text) > 1:
            self._symbols[self._at] = symbol._replace(text=symbol.text[1:])
            if not symbol.text.isdigit():
                raise _Unreadable
            return ("number", int(symbol.text[0]))
        self._depth += 1
        if self._depth > _MAX_DEPTH:
            raise _Unreadable
        tree = self._atom()
        self._depth -= 1
        return tree

    def _name(self, name: str) -> Tree:
        if self._take("_"):
            name += "_" + self._skip_group()
        if name in "fgh" and self.next.text == "^":
            raise _Unreadable
        if self.next.text == "(" and name != "pi":
            inner = self._symbols[self._at + 1 : self._at + 5]
            if (
                name in "CP"
                and [symbol.kind for symbol in inner[::2]] == [NUMBER] * 2
                and inner[1].text == ","
            ):
                return ("binom" if name == "C" else "perm", *self._arguments())
            # f(x) is treated as one variable, whereas a(b + c) is a product.
            if name[0] in _USUAL_FUNCTIONS or inner[1].text in (")", ","):
                return ("name", name + self._skip_group())
        return ("name", name)

    def _skip_group(self) -> str:
        start, depth = self._at, 0
        while True:
            symbol = self.next
            if symbol is _END:
                raise _Unreadable
            self._at += 1
            depth += (symbol.text in ("(", "{")) - (symbol.text in (")", "}"))
            if depth <= 0:
                return "".join(part.text for part in self._symbols[start : self._at]).strip("{}")

    def _arguments(self) -> list[Tree]:
        self._expect("(")
        trees = [self.sum()]
        while self._take(","):
            trees.append(self.sum())
        self._expect(")")
        return trees

    def _function(self, name: str) -> Tree:
        if name == "sqrt":
            index = self._atom() if self.next.text == "[" else ("number", 2)
            radicand = self._atom() if self.next.text in ("{", "(") else self._power()
            return ("root", radicand, index)
        base = self._argument() if name == "log" and self._take("_") else None
        power = self._argument() if self._take("^") else None
        if power and power[0] != "number":
            raise _Unreadable
        if self.next.text == "(":
            arguments = self._arguments()
            if self.next.text == "^":
                raise _Unreadable
        else:
            arguments = [self._power()]
            while self.next.kind == NAME:
                arguments = [("*", arguments[0], self._power())]
            if self.next.text in ("/", "("):
                raise _Unreadable
        tree: Tree = (name, *arguments)
        if base:
            tree = ("/", ("ln", *arguments), ("ln", base))
        return ("^", tree, power) if power else tree
