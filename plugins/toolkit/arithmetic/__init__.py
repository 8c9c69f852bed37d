"""Reading arithmetic in prose and LaTeX, at a cost that is linear in its length."""

from reasonlab.plugins.toolkit.arithmetic.chains import SAID, Side, calculate, find_chains
from reasonlab.plugins.toolkit.arithmetic.expressions import Linear, Value, combine, evaluate
from reasonlab.plugins.toolkit.arithmetic.plain import TIGHT
from reasonlab.plugins.toolkit.arithmetic.tokens import (
    CLOCK,
    CLOSE,
    EQUALS,
    LETTER,
    NUMBER,
    OPEN,
    SIGN,
    STOP,
    WORD,
    Token,
    tokenise,
)

__all__ = [
    "CLOCK",
    "CLOSE",
    "EQUALS",
    "LETTER",
    "NUMBER",
    "OPEN",
    "SAID",
    "SIGN",
    "STOP",
    "TIGHT",
    "WORD",
    "Linear",
    "Side",
    "Token",
    "Value",
    "calculate",
    "combine",
    "evaluate",
    "find_chains",
    "tokenise",
]
