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
"""The `link` of an equality stated in words, as in "3 + 4 is 7"."""

_CANNOT_START = frozenset((WORD, STOP))
_MAX_DEPTH = 40
_MAX_TOKENS = 600
_MAX_UNIT_WORDS = 6
_MAX_SHOWN_TOKENS = 40
_TIMES, _JOINED = Token(SIGN, "*"), Token(SIGN, JOINED)
# Words that end a quantity's unit, since a new clause or a new quantity begins with them.
_ENDS_UNIT = frozenset(
    "and or so then thus therefore hence but which is are was were be has have had "
    "gives give makes make means because since if when while where we get than leaving "
    "giving mod modulo squared cubed remainder".split()
)
_PREPOSITIONS = frozenset("to of at from through versus vs".split())
_EQUALITY_VERBS = frozenset(["is", "gives", "makes", "yields"])
_APPROXIMATION_WORDS = frozenset(["about", "approximately", "roughly", "around", "nearly"])
# After these, an expression is the end of a longer one that starts in words.
_MODIFIERS = frozenset(
    "half twice double triple thrice third thirds quarter quarters fourth fifth times "
    "than root percent negative mod log ln sin cos tan gcd lcm max min average mean".split()
)
# These may multiply the number before them, or be its unit: "5k", "three quarters".
_MULTIPLIERS_OF_DIGITS = frozenset("k K lakh lakhs crore crores".split())
_MULTIPLIERS_OF_WORDS = _MULTIPLIERS_OF_DIGITS.union(FRACTION_WORDS, ["dozen"])


@attrs.define
class Side:
    """One expression of a chain.

    `leaves` are the token indices of its numbers. `link` is the relation to the previous side.
    `cut` is true if the expression seems to continue in words, so that its value may be incomplete.
    """

    items: list[Token]
    leaves: list[int]
    start: int
    end: int
    cut: bool
    link: str = ""

    @property
    def lone(self) -> bool:
        """Whether it is a single number or variable, with no calculation."""
        return len(self.items) == 1 or (
            len(self.items) < 5
            and sum(token.kind <= LETTER for token in self.items) == 1
            and self.items[0].text != ROOT
        )

    @property
    def symbolic(self) -> bool:
        return any(item.kind == LETTER for item in self.items)

    def __str__(self) -> str:
        pieces = []
        for at, token in enumerate(self.items[:_MAX_SHOWN_TOKENS]):
            is_binary = token.text in "+-*/" and at and self.items[at - 1].kind not in (SIGN, OPEN)
            pieces.append(f" {token.text} " if is_binary else token.text)
        text = "".join(pieces).replace(TIGHT, "/").replace(JOINED, "")
        return f"{text}…" if len(self.items) > _MAX_SHOWN_TOKENS else text


def find_chains(tokens: list[Token], variables: Collection[str] = ()) -> Iterator[list[Side]]:
    """Yield chains of equal sides. Each number and variable is in exactly one, maybe alone."""
    done = 0
    starts = [at for at, token in enumerate(tokens) if token[0] not in _CANNOT_START]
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
        if (side := _read_side(tokens, at, variables)) is None:
            continue
        side.cut |= _continues_earlier_text(tokens, at)
        chain = [side]
        while (side := _next_side(tokens, chain[-1], variables)) is not None:
            chain.append(side)
        _mark_ambiguous_multipliers(tokens, chain, variables)
        done = chain[-1].end
        yield chain


def calculate(text: str, known: Mapping[str, float] | None = None) -> float | None:
    """Return the value of a text that is exactly one arithmetic expression, or None."""
    tokens = tokenise(text.strip().removesuffix("="))
    side = _read_side(tokens, 0, known or ())
    if side is None or side.cut or side.end < len(tokens) - 3:
        return None
    value = evaluate(side.items, known or {}, loose=True)
    return value if isinstance(value, float) else None


def _mark_ambiguous_multipliers(
    tokens: list[Token], chain: list[Side], variables: Collection[str]
) -> None:
    """Mark a side as cut if it has a multiplier that another side lacks: "5k + 3k = 8,000"."""
    if len(chain) == 1:
        return
    # In "x = 3k", k is a variable if it has been given a value.
    ignored = {"", *map(str.lower, variables)}
    multipliers = [
        {_multiplier_after(tokens, at) for at in side.leaves} - ignored for side in chain
    ]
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
        before.kind in (EQUALS, OPEN, STOP)
        or before.text in _ENDS_UNIT
        or before.text in _PREPOSITIONS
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


def _continues_earlier_text(tokens: list[Token], at: int) -> bool:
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
    elif tokens[at].text in _EQUALITY_VERBS and not last.lone and tokens[last.end - 1].kind != WORD:
        link = SAID
    else:
        return None
    if tokens[at + 1].text in _APPROXIMATION_WORDS:
        at, link = at + 1, "≈"
    if side := _read_side(tokens, at + 1, variables):
        side.link = link
    return side


def _read_side(tokens: list[Token], start: int, variables: Collection[str]) -> Side | None:
    """Return the longest complete expression from `start`, without the words of its units."""
    items: list[Token] = []
    leaves: list[int] = []
    at, depth, words, expects_operand = start, 0, 0, True
    last_complete = (0, 0, start)
    while len(items) < _MAX_TOKENS and depth < _MAX_DEPTH:
        token = tokens[at]
        kind, text = token.kind, token.text
        if expects_operand:
            if kind <= LETTER and _is_operand(tokens, at, variables):
                if kind != LETTER:
                    leaves.append(at)
                expects_operand, words = False, 0
            elif kind == OPEN:
                depth += 1
            elif text not in ("-", "+", ROOT):
                break
            items.append(token)
        elif kind == CLOSE and depth:
            items.append(token)
            depth -= 1
        elif (skipped := _unit_length(tokens, at, words, variables)) and words < _MAX_UNIT_WORDS:
            if _multiplies(tokens, at, items, words, variables):
                items.append(_TIMES)
                expects_operand = True
                if tokens[at + 1].text == "the":
                    at += 1
            else:
                words += 1
                at += skipped - 1
        elif kind == SIGN:
            items.append(token)
            expects_operand = True
        elif (
            kind == OPEN
            and not words
            and items[-1].kind != LETTER
            and any(
                other.kind == LETTER and other.text in variables
                for other in tokens[at + 1 : at + 4]
            )
        ):
            items += [_TIMES, token]
            depth, expects_operand = depth + 1, True
        elif kind == LETTER and text in variables and not words:
            if _multiplies(tokens, at, items, words, variables):
                items.append(_TIMES)
                expects_operand = True
            else:
                items += [_JOINED, token]
        else:
            break
        at += 1
        if not expects_operand and not depth:
            last_complete = (len(items), len(leaves), at)
    token_count, leaf_count, end = last_complete
    if not token_count:
        return None
    after = tokens[end]
    cut = after.kind in (SIGN, OTHER, LETTER) or after.text in ("squared", "cubed", "mod")
    cut |= after.kind in (NUMBER, OPEN) and tokens[end - 1].kind == LETTER
    # In "3xy", the letters are a product and not a unit.
    if variables:
        cut |= any(
            other.kind == WORD
            and len(other.text) == 2
            and other.text[0] in variables
            and other.text[1] in variables
            for other in tokens[start:end]
        )
    return Side(items[:token_count], leaves[:leaf_count], start, end, cut)


def _multiplies(
    tokens: list[Token], at: int, items: list[Token], words: int, variables: Collection[str]
) -> bool:
    """Return whether the word at `at` means multiplication, as in "3 x 4" or "20% of 50"."""
    text, after = tokens[at].text, tokens[at + 1]
    if text in ("x", "X", "times"):
        variable = after.kind == LETTER and after.text in variables and after.text != "a"
        return after.kind in (NUMBER, OPEN) or variable
    if text != "of" or words:
        return False
    is_fraction = (
        items[-1].percent or items[-1].value < 1 or (len(items) > 2 and items[-2].text == TIGHT)
    )
    return is_fraction and (tokens[at + 2] if after.text == "the" else after).kind in (NUMBER, OPEN)


def _unit_length(tokens: list[Token], at: int, words: int, variables: Collection[str]) -> int:
    """Return how many tokens from `at` form a unit, such as "miles", "/hour" or "(Monday)"."""
    token, after = tokens[at], tokens[at + 1] if at + 1 < len(tokens) else tokens[at]
    if token.kind == WORD:
        # In "99 to -99" the minus begins a new quantity.
        starts_quantity = after.text == "-" and token.text in _PREPOSITIONS
        return 0 if token.text in _ENDS_UNIT or starts_quantity else 1
    if token.kind == LETTER:
        is_unit = token.text not in variables or (words > 0 and token.text in "axX")
        return 1 if is_unit else 0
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
    return 1 if token.text == "°" else 0
