"""Finding chains such as "3 boxes * $4 each = 12 dollars" among the words of a sentence."""

from collections.abc import Collection, Iterator, Mapping

import attrs

from reasonlab.plugins.toolkit.arithmetic.expressions import JOINED, ROOT, evaluate
from reasonlab.plugins.toolkit.arithmetic.plain import TIGHT
from reasonlab.plugins.toolkit.arithmetic.tokens import (
    CLOCK,
    CLOSE,
    EQUALS,
    LETTER,
    NUMBER,
    OPEN,
    OTHER,
    SIGN,
    STOP,
    WORD,
    Token,
    tokenise,
)
from reasonlab.plugins.toolkit.text.words import FRACTION_WORDS

SAID = "is"
"""The link of an equality that is put in words."""

_INERT = frozenset((WORD, STOP))
_DEEPEST = 40
_LONGEST = 600
_MOST_UNIT_WORDS = 6
_TIMES, _JOINED = Token(SIGN, "*"), Token(SIGN, JOINED)
# Words that end a quantity's unit, since a new clause or a new quantity begins with them.
_ENDS_UNIT = frozenset(
    "and or so then thus therefore hence but which is are was were be has have had "
    "gives give makes make means because since if when while where we get than leaving "
    "giving mod modulo squared cubed remainder".split()
)
_LEADS_IN = frozenset("to of at from through versus vs".split())
_SAYS = frozenset(["is", "gives", "makes", "yields"])
_HEDGES = frozenset(["about", "approximately", "roughly", "around", "nearly"])
# After these, an expression is only the tail of a longer one that is put in words.
_MODIFIERS = frozenset(
    "half twice double triple thrice third thirds quarter quarters fourth fifth times "
    "than root percent negative mod log ln sin cos tan gcd lcm max min average mean".split()
)
# These may multiply the number before them, or be its unit: "5k", "three quarters".
_MULTIPLIERS_OF_DIGITS = frozenset("k K lakh lakhs crore crores".split())
_MULTIPLIERS_OF_WORDS = _MULTIPLIERS_OF_DIGITS.union(FRACTION_WORDS, ["dozen"])


@attrs.define
class Side:
    """One expression of a chain. `leaves` are the places of its numbers among the tokens.

    `link` joins it to the side before. It is `cut` if it seems to go on in words.
    """

    items: list[Token]
    leaves: list[int]
    start: int
    end: int
    cut: bool
    link: str = ""

    @property
    def lone(self) -> bool:
        """Whether it is one number or one variable, and so states a value without working."""
        return len(self.items) == 1 or (
            len(self.items) < 5
            and sum(i.kind <= LETTER for i in self.items) == 1
            and self.items[0].text != ROOT
        )

    @property
    def symbolic(self) -> bool:
        return any(item.kind == LETTER for item in self.items)

    def __str__(self) -> str:
        spaced = (
            f" {i.text} "
            if i.text in "+-*/" and at and self.items[at - 1].kind not in (SIGN, OPEN)
            else i.text
            for at, i in enumerate(self.items[:40])
        )
        return "".join(spaced).replace(TIGHT, "/").replace(JOINED, "") + "…" * (
            len(self.items) > 40
        )


def find_chains(tokens: list[Token], variables: Collection[str] = ()) -> Iterator[list[Side]]:
    """Every number and variable is in exactly one chain, which may be just itself."""
    done = 0
    starts = [at for at, token in enumerate(tokens) if token[0] not in _INERT]
    for at in starts:
        if at < done:
            continue
        token = tokens[at]
        negative = token.text == "-" and _is_negation(tokens, at)
        if not (
            negative
            or token.kind == OPEN
            or token.text == ROOT
            or _is_operand(tokens, at, variables)
        ):
            continue
        if (side := _side(tokens, at, variables)) is None:
            continue
        side.cut |= _follows_on(tokens, at)
        chain = [side]
        while (side := _next_side(tokens, chain[-1], variables)) is not None:
            chain.append(side)
        _mark_ambiguous_multipliers(tokens, chain)
        done = chain[-1].end
        yield chain


def calculate(text: str, known: Mapping[str, float] | None = None) -> float | None:
    """The value of a text that is one arithmetic expression and nothing else."""
    tokens = tokenise(text.strip().removesuffix("="))
    side = _side(tokens, 0, known or ())
    if side is None or side.cut or side.end < len(tokens) - 3:
        return None
    value = evaluate(side.items, known or {}, loose=True)
    return value if isinstance(value, float) else None


def _mark_ambiguous_multipliers(tokens: list[Token], chain: list[Side]) -> None:
    """Mark a side as cut if it has a multiplier that another side lacks: "5k + 3k = 8,000"."""
    if len(chain) == 1:
        return
    multipliers = [{_multiplier_after(tokens, at) for at in side.leaves} - {""} for side in chain]
    shared = set.intersection(*multipliers)
    for side, words in zip(chain, multipliers, strict=True):
        side.cut |= words != shared


def _multiplier_after(tokens: list[Token], at: int) -> str:
    following = tokens[at + 1]
    multipliers = _MULTIPLIERS_OF_WORDS if tokens[at].spelled else _MULTIPLIERS_OF_DIGITS
    return following.text.lower().removesuffix("s") if following.text in multipliers else ""


def _is_negation(tokens: list[Token], at: int) -> bool:
    before = tokens[at - 1]
    return (
        before.kind in (EQUALS, OPEN, STOP) or before.text in _ENDS_UNIT or before.text in _LEADS_IN
    )


def _is_operand(tokens: list[Token], at: int, variables: Collection[str]) -> bool:
    token = tokens[at]
    if token.kind != LETTER:
        return token.kind in (NUMBER, CLOCK)
    if token.text not in variables:
        return False
    # "a" and "I" are words too, and "x" is a sign.
    return not (
        token.text in "aAI"
        and tokens[at + 1].kind in (WORD, NUMBER)
        and tokens[at - 1].kind != SIGN
    )


def _follows_on(tokens: list[Token], at: int) -> bool:
    before = tokens[at - 1]
    if before.kind == OPEN:
        return tokens[at - 2].kind in (SIGN, OTHER, LETTER)
    if before.kind == WORD:
        earlier = tokens[at - 2]
        return before.text in _MODIFIERS or (
            before.text == "of" and (earlier.text in _MODIFIERS or earlier.kind in (NUMBER, CLOSE))
        )
    if before.text == ":":
        return tokens[at - 2].kind == NUMBER and tokens[at - 3].kind in (NUMBER, SIGN, EQUALS)
    return before.kind not in (STOP, EQUALS)


def _next_side(tokens: list[Token], last: Side, variables: Collection[str]) -> Side | None:
    at = last.end
    if tokens[at].text == "," and tokens[at + 1].text == "which":
        at += 2
    if tokens[at].kind == EQUALS:
        link = tokens[at].text
    elif tokens[at].text in _SAYS and not last.lone and tokens[last.end - 1].kind != WORD:
        link = SAID
    else:
        return None
    if tokens[at + 1].text in _HEDGES:
        at, link = at + 1, "≈"
    if side := _side(tokens, at + 1, variables):
        side.link = link
    return side


def _side(tokens: list[Token], start: int, variables: Collection[str]) -> Side | None:
    """The longest whole expression from `start`, with the words of its units left out."""
    items: list[Token] = []
    leaves: list[int] = []
    at, depth, words, expecting = start, 0, 0, True
    whole = (0, 0, start)
    while len(items) < _LONGEST and depth < _DEEPEST:
        token = tokens[at]
        kind, text = token.kind, token.text
        if expecting:
            if kind <= LETTER and _is_operand(tokens, at, variables):
                if kind != LETTER:
                    leaves.append(at)
                expecting, words = False, 0
            elif kind == OPEN:
                depth += 1
            elif text not in ("-", "+", ROOT):
                break
            items.append(token)
        elif kind == CLOSE and depth:
            items.append(token)
            depth -= 1
        elif (skipped := _unit_length(tokens, at, words, variables)) and words < _MOST_UNIT_WORDS:
            if _multiplies(tokens, at, items, words, variables):
                items.append(_TIMES)
                expecting = True
                at += tokens[at + 1].text == "the"
            else:
                words += 1
                at += skipped - 1
        elif kind == SIGN:
            items.append(token)
            expecting = True
        elif (
            kind == OPEN
            and not words
            and items[-1].kind != LETTER
            and any(t.kind == LETTER and t.text in variables for t in tokens[at + 1 : at + 4])
        ):
            items += [_TIMES, token]
            depth, expecting = depth + 1, True
        elif kind == LETTER and text in variables and not words:
            if _multiplies(tokens, at, items, words, variables):
                items.append(_TIMES)
                expecting = True
            else:
                items += [_JOINED, token]
        else:
            break
        at += 1
        if not expecting and not depth:
            whole = (len(items), len(leaves), at)
    count, numbers, end = whole
    if not count:
        return None
    after = tokens[end]
    cut = after.kind in (SIGN, OTHER, LETTER) or after.text in ("squared", "cubed", "mod")
    cut |= after.kind in (NUMBER, OPEN) and tokens[end - 1].kind == LETTER
    # In "3xy", the letters are a product and not a unit.
    cut |= (
        any(
            t.kind == WORD
            and len(t.text) == 2
            and t.text[0] in variables
            and t.text[1] in variables
            for t in tokens[start:end]
        )
        if variables
        else False
    )
    return Side(items[:count], leaves[:numbers], start, end, cut)


def _multiplies(
    tokens: list[Token], at: int, items: list[Token], words: int, variables: Collection[str]
) -> bool:
    text, after = tokens[at].text, tokens[at + 1]
    if text in ("x", "X", "times"):
        variable = after.kind == LETTER and after.text in variables and after.text != "a"
        return after.kind in (NUMBER, OPEN) or variable
    if text != "of" or words:
        return False
    share = items[-1].percent or items[-1].value < 1 or (len(items) > 2 and items[-2].text == TIGHT)
    return share and (tokens[at + 2] if after.text == "the" else after).kind in (NUMBER, OPEN)


def _unit_length(tokens: list[Token], at: int, words: int, variables: Collection[str]) -> int:
    """How many tokens from `at` are a piece of a unit, such as "miles", "/hour" or "(Monday)"."""
    token, after = tokens[at], tokens[at + 1] if at + 1 < len(tokens) else tokens[at]
    if token.kind == WORD:
        # In "99 to -99" the minus begins a new quantity.
        return token.text not in _ENDS_UNIT and not (after.text == "-" and token.text in _LEADS_IN)
    if token.kind == LETTER:
        return token.text not in variables or (words > 0 and token.text in "axX")
    if token.text == "/" and (
        after.kind == WORD or (words and after.kind == LETTER and after.text not in variables)
    ):
        return 2
    if token.text == "^" and words and after.text in ("2", "3"):
        return 2
    if token.kind == OPEN and after.kind == WORD:
        for length, inner in enumerate(tokens[at + 1 : at + 10], 2):
            if inner.kind not in (WORD, LETTER):
                return length if inner.kind == CLOSE else 0
    return token.text == "°"
