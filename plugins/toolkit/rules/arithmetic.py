"""Arithmetic in prose. A mismatch is a fault only if no informal way of writing explains it.

Each function in `_EXCUSES` returns whether a mismatch is an instance of one such way of writing.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import pairwise

import attrs

from reasonlab.plugins.toolkit.arithmetic import (
    CLOSE,
    EQUALS,
    LETTER,
    NUMBER,
    OPEN,
    SAID,
    SIGN,
    STOP,
    TIGHT,
    WORD,
    Token,
    evaluate,
)
from reasonlab.plugins.toolkit.graph import Mismatch
from reasonlab.plugins.toolkit.rules.parsing import OTHER_BASE, Parsed
from reasonlab.plugins.toolkit.rules.rule import Fault, Passed
from reasonlab.plugins.toolkit.text import UNITS, close, conversion_factors

_NEGATIVE_WORDS = frozenset(
    "ago fewer less loss lost lose loses debt owes below short deficit decrease down behind "
    "difference absolute minus subtract subtracting".split()
)
_DENIALS = frozenset(
    "not isn't no false impossible contradiction wrong incorrect can't cannot".split()
)
_MODULO = re.compile(r"mod(?:ulo)?\b")
_ABOUT_LETTERS = re.compile(r"alphabet|cipher|wrap(?:s|ping)?[- ]around|\brot-?\d", re.IGNORECASE)
_LETTERS = 26
_NEARBY = 120
_close = partial(close, relative=1e-6)


def check_arithmetic(parsed: Parsed) -> Iterator[Fault | Passed]:
    """Check each equality between numbers."""
    reading = parsed.reading
    for step in {node.step for node in reading.nodes if node.verified and node.step >= 0}:
        yield Passed(step)
    for finding in reading.findings:
        if (mismatch := finding.mismatch) is None:
            continue
        step = finding.node.step
        claim = _Claim(parsed, reading.tokens[step], step, mismatch)
        if not any(excuse(claim) for excuse in _EXCUSES):
            # In "12 = 3 * 5", the wrong value is on the left.
            flipped = mismatch.left.lone and not mismatch.right.lone and not mismatch.left.link
            wrong, right = (mismatch.a, mismatch.b) if flipped else (mismatch.b, mismatch.a)
            yield Fault(step, finding.reason, finding.node, wrong, right, claim.offset)


@attrs.frozen(slots=False)
class _Claim:
    """An equality whose sides differ, with the text around it."""

    parsed: Parsed
    tokens: list[Token]
    step: int
    sides: Mismatch

    @cached_property
    def before(self) -> list[Token]:
        """The tokens before the left side, nearest first."""
        start = self.sides.left.start
        return [*self.tokens[max(0, start - 8) : start][::-1], *self.tokens[-3:]]

    @cached_property
    def after(self) -> list[Token]:
        return self.tokens[self.sides.right.end : self.sides.right.end + _NEARBY]

    def is_known(self, value: float) -> bool:
        """Return whether the question or a recent step has this number."""
        tokens = self.parsed.reading.tokens
        texts = (tokens[-1], *tokens[max(0, self.step - 3) : self.step + 1])
        return any(
            t.kind == NUMBER and _close(t.value, value) for text in texts for t in text[:2000]
        )

    @property
    def offset(self) -> int | None:
        """Where the right side ends in the step's text."""
        if not self.sides.right.leaves:
            return None
        at = self.sides.right.leaves[-1]
        written = self.tokens[at].text
        earlier = sum(token.text == written for token in self.tokens[:at])
        matches = list(
            re.finditer(
                rf"(?<![\d.]){re.escape(written)}(?!\d|[.,]\d)", self.parsed.steps[self.step]
            )
        )
        return matches[min(earlier, len(matches) - 1)].end() if matches else None


def _top_level_operators(items: Sequence[Token]) -> Iterator[int]:
    """Yield the indices of the operators that are outside all brackets."""
    depth = 0
    for at, item in enumerate(items):
        depth += (item.kind == OPEN) - (item.kind == CLOSE)
        if (
            not depth
            and at
            and item.kind == SIGN
            and items[at - 1].kind in (NUMBER, CLOSE)
            and item.text != TIGHT
        ):
            yield at


def _evaluates_to(items: Sequence[Token], value: float) -> bool:
    result = evaluate(items, {})
    return isinstance(result, float) and _close(result, value)


def _names_only_the_last_term(claim: _Claim) -> bool:
    """Match a result of the last term alone, as in "80 plus 1 * 8 = 8"."""
    left, right = claim.sides.left, claim.sides.right
    if not (claim.parsed.deliberative or right.link == SAID):
        return False
    tails = [left.items[at + 1 :] for at in _top_level_operators(left.items)]
    if left.items[0].text == "-":
        tails.append(left.items[1:])
    return any(len(tail) > 2 and _evaluates_to(tail, claim.sides.b) for tail in tails)


def _is_unfinished(claim: _Claim) -> bool:
    """Match unfinished work, as in "32 + 30 + 5 = 32 + 30 = 62" and "1 - 1/4 = 3/4 of 20"."""
    left, right, a = claim.sides.left, claim.sides.right, claim.sides.a
    if right.lone:
        return False
    if any(_evaluates_to(right.items[:at], a) for at in _top_level_operators(right.items)):
        return claim.parsed.deliberative or right.items[0].percent or right.items[1].text == TIGHT
    if not claim.parsed.deliberative:
        return False
    left_values = {item.value for item in left.items if item.kind == NUMBER}
    restarts = all(item.value in left_values for item in right.items if item.kind == NUMBER)
    return restarts or any(token.kind == NUMBER and _close(token.value, a) for token in claim.after)


def _is_a_share_of_something(claim: _Claim) -> bool:
    """Match a fraction of an unstated whole, as in "Bill gets 1/3, which is 4"."""
    left, right, a, b = attrs.astuple(claim.sides, recurse=False)
    shares = all(item.percent or item.kind != NUMBER for item in left.items)
    fraction = len(left.items) == 3 and left.items[1].text == TIGHT
    if not ((fraction or shares) and 0 < a <= 1 and right.lone):
        return False
    return claim.is_known(b / a) or (b >= 1 and (right.link == SAID or claim.parsed.deliberative))


def _changes_unit(claim: _Claim) -> bool:
    """Match a change of unit, as in "= 60 minutes = 1 hour" and "80k + 50k is 130,000"."""
    left, right, a, b = attrs.astuple(claim.sides, recurse=False)
    left_units = [claim.tokens[at + 1].text for at in left.leaves]
    if {"k", "K"} & {*left_units, *(claim.tokens[at + 1].text for at in right.leaves)}:
        return _close(1000 * a, b) or _close(a, 1000 * b)
    if not (left.leaves and right.leaves):
        return False
    left_unit, right_unit = left_units[-1], claim.tokens[right.leaves[-1] + 1].text
    if any(_close(a * factor, b) for factor in conversion_factors(left_unit, right_unit)):
        return True
    differ = (
        left_unit != right_unit
        and WORD
        == claim.tokens[left.leaves[-1] + 1].kind
        == claim.tokens[right.leaves[-1] + 1].kind
    )
    return (
        left.lone and bool(left.link) and differ and not conversion_factors(left_unit, right_unit)
    )


def _has_an_unwritten_grouping(claim: _Claim) -> bool:
    """Match implied brackets, as in "1600 calories / 200 calories/100 ml" and "3 hundreds - 1"."""
    left = claim.sides.left
    left_tokens = claim.tokens[left.start : left.end]
    if any(item.percent and before.text == TIGHT for before, item in pairwise(left.items)):
        return True
    rate = any(
        a.kind == WORD and b.text == "/" and c.kind == NUMBER
        for a, b, c in zip(left_tokens, left_tokens[1:], left_tokens[2:], strict=False)
    )
    return (
        (rate and sum(item.text == "/" for item in left.items) > 1)
        or any(token.text in ("hundreds", "tens", "thousands") for token in left_tokens)
        or any(token.text == "%" for token in left_tokens)
    )


def _has_an_unknown_in_words(claim: _Claim) -> bool:
    """Match a variable written as a word, as in "1,800 + 2 monitors = 2,400" and "year2"."""
    left, right = claim.sides.left, claim.sides.right
    first = claim.tokens[left.start].text
    if claim.before[0].kind in (WORD, LETTER) and re.search(
        rf"(?<![A-Za-z])(?!(?:is|by|to|of)\d){re.escape(claim.before[0].text)}_?{re.escape(first)}(?!\d)",
        claim.parsed.steps[claim.step],
        re.IGNORECASE,
    ):
        return True
    if any(
        not item.text[0].isdigit() and not item.spelled and item.text[0] != "."
        for item in left.items
        if item.kind == NUMBER
    ):
        return claim.parsed.deliberative or claim.parsed.formal or not right.lone
    following = [claim.tokens[at + 1] for at in left.leaves]
    nouns = [
        token
        for token in following
        if token.kind in (WORD, LETTER) and token.text not in UNITS and token.text not in "xX"
    ]
    bare = not right.leaves or claim.tokens[right.leaves[-1] + 1].kind not in (WORD, LETTER)
    adds = {item.text for item in left.items if item.kind == SIGN} <= {"+", "-"}
    return (
        claim.parsed.deliberative
        and adds
        and bare
        and 0 < len(nouns) < len(following)
        and right.link != SAID
    )


def _counts_the_terms(claim: _Claim) -> bool:
    """Match a count of the items in a sum, as in "4 * 10 + 2 * 1 = 6 coins"."""
    items = claim.sides.left.items
    edges = [-1, *(at for at in _top_level_operators(items) if items[at].text == "+"), len(items)]
    terms = [items[start + 1 : end] for start, end in pairwise(edges)]
    if (len(terms) < 2 and claim.sides.right.link != SAID) or all(len(term) == 1 for term in terms):
        return False
    counts = (
        sum(term[end].value if len(term) > 1 else min(term[0].value, 1) for term in terms)
        for end in (0, -1)
    )
    return claim.sides.b in counts


def _drops_a_sign_in_words(claim: _Claim) -> bool:
    """Match a minus sign that is expressed in words, as in "32 - 37 is 5 years ago"."""
    left = claim.sides.left
    words = {
        t.text for t in (*claim.before[:3], *claim.tokens[left.start : claim.sides.right.end + 3])
    }
    return _close(claim.sides.a, -claim.sides.b) and not words.isdisjoint(_NEGATIVE_WORDS)


def _continues_a_total(claim: _Claim) -> bool:
    """Match a sum whose first term is implied, as in "Second stop: -50 + 100 = 190"."""
    left, a, b = claim.sides.left, claim.sides.a, claim.sides.b
    opens_with_sign = left.items[0].text in "+-" and claim.parsed.deliberative
    if opens_with_sign and b > a and claim.is_known(b - a):
        return True
    # In another language, the word before may be "times" or "of".
    return (
        not claim.parsed.english
        and claim.before[0].kind == WORD
        and NUMBER in (claim.before[1].kind, claim.before[2].kind)
        and claim.before[1].kind != STOP
    )


def _is_a_range(claim: _Claim) -> bool:
    """Match a range, as in "the total for days 4-7 is 240" and "the first hour (6-7) is $15"."""
    items = [item for item in claim.sides.left.items if item.kind not in (OPEN, CLOSE)]
    if len(items) != 3 or items[1].text != "-" or not claim.sides.a < 0 < claim.sides.b:
        return False
    return bool(
        re.search(
            rf"[a-z,] \(?{re.escape(items[0].text)}[-–]{re.escape(items[2].text)}",
            claim.parsed.steps[claim.step],
        )
    )


def _is_supposed_or_denied(claim: _Claim) -> bool:
    """Match a claim not asserted, as in "if 3 + 4 = 8, then" and "2 + 3 = 7, which is not true"."""
    if any(token.text in ("if", "whether", "suppose", "does") for token in claim.before[:2]):
        return True
    clause = [token.text for token in claim.after[:7]]
    clause = clause[: clause.index(".")] if "." in clause else clause
    return "?" in clause[:2] or (not _DENIALS.isdisjoint(clause[:5]) and "which" in clause)


def _is_in_other_arithmetic(claim: _Claim) -> bool:
    """Return whether the claim may be in another base, or holds modulo a number in the trace."""
    texts = (claim.parsed.question, claim.parsed.steps[claim.step])
    gap = claim.sides.a - claim.sides.b
    modular = any(re.search(r"mod(?:ulo)?\b|(?:units|last) (?:\w+ )?digit", text) for text in texts)
    congruent = modular and any(gap % modulus == 0 for modulus in claim.parsed.moduli)
    return congruent or any(map(OTHER_BASE.search, texts))


def _is_part_of_a_formula(claim: _Claim) -> bool:
    """Match the tail of a longer formula that the arithmetic parser cannot read."""
    left, right = claim.sides.left, claim.sides.right
    around = claim.tokens[max(0, left.start - 1) : right.end]
    if any(token.text == "choose" for token in around) or (
        claim.before[0].text == "by" and any(token.text == "by" for token in around[1:])
    ):
        return True
    if right.link == SAID and claim.before[0].kind == EQUALS:
        return claim.parsed.formal
    if not claim.parsed.formal:
        return False
    claim_tokens, step = claim.tokens[left.start : right.end], claim.parsed.steps[claim.step]
    return (
        left.lone
        or (
            any(token.text == "x" for token in claim_tokens)
            and re.search(r"(?<![\d ])x\d|[a-z] x\d", step) is not None
        )
        or claim.before[0].kind in (LETTER, SIGN, CLOSE)
        or (claim.before[0].kind not in (STOP, EQUALS) and left.items[0].text in "(\\sqrt")
        or any(token.kind == LETTER and token.text not in "xX" for token in claim_tokens)
        or any(
            token.kind == WORD and token.text in ("over", "choose")
            for token in (*claim_tokens, *claim.after[:1])
        )
        or _is_in_other_arithmetic(claim)
    )


def _carries_rounding(claim: _Claim) -> bool:
    """Match a root or power of a rounded value, which can be off by more than its last digit."""
    items = (*claim.sides.left.items, *claim.sides.right.items)
    inexact = any(item.text in ("^", "\\sqrt") for item in items) and any(
        0 < i.grain < 1 for i in items
    )
    return inexact and abs(claim.sides.a - claim.sides.b) < 0.005 * abs(claim.sides.a)


def _rounds_a_term(claim: _Claim) -> bool:
    """Match a sum with rounded terms, as in "100 + 0.4 * 30.23 = 100 + 12.09"."""
    items = claim.sides.right.items
    if claim.sides.right.lone or any(i.kind == SIGN and i.text not in "+-" for i in items):
        return False
    slack = sum(item.grain for item in items if item.kind == NUMBER and item.grain < 1) / 2
    return abs(claim.sides.a - claim.sides.b) <= slack * 0.999


def _states_a_difference(claim: _Claim) -> bool:
    """Match a comparison, as in "31^2 is 600 greater than 19^2"."""
    right = claim.sides.right
    following = claim.tokens[right.leaves[-1] + 1 :][:4] if right.leaves else []
    return right.link == SAID and any(
        token.text in ("than", "times", "away") for token in following
    )


def _is_loosely_bracketed(claim: _Claim) -> bool:
    """Match missing brackets, as in "-6^2 = 36" for the square of -6, and "(3)(5)/(2)(6)"."""
    items, b = claim.sides.left.items, claim.sides.b
    if [item.text for item in items[::2]] == ["-", "^"] and _close(-claim.sides.a, b):
        return "\\" not in claim.parsed.steps[claim.step]
    slashes = [at for at in _top_level_operators(items) if items[at].text == "/"]
    if len(slashes) != 1 or ")(" not in claim.parsed.steps[claim.step]:
        return False
    top, bottom = evaluate(items[: slashes[0]], {}), evaluate(items[slashes[0] + 1 :], {})
    return isinstance(top, float) and isinstance(bottom, float) and _close(top, b * bottom)


def _is_about_a_power(claim: _Claim) -> bool:
    """Match a property of a power, such as its last digit or "the sum of divisors of 3^2 = 13"."""
    if not any(item.text == "^" for item in claim.sides.left.items):
        return False
    digits = "digit" in claim.parsed.steps[claim.step] and (claim.sides.a - claim.sides.b) % 10 == 0
    return digits or (claim.before[0].text == "of" and claim.before[1].text != "value")


def _wraps_around(claim: _Claim) -> bool:
    """Match a result brought back into a cycle, as in "2 - 14 = 14 (after adding 26)".

    The cycle is a modulus that the step names, or the alphabet in a problem about letters.
    """
    gap, parsed = abs(claim.sides.a - claim.sides.b), claim.parsed
    if gap % 1 or claim.sides.a % 1:
        return False
    if _MODULO.search(parsed.steps[claim.step]) and any(gap % m == 0 for m in parsed.moduli):
        return True
    return gap == _LETTERS and bool(_ABOUT_LETTERS.search(f"{parsed.question} {parsed.text}"))


def _runs_on(claim: _Claim) -> bool:
    """Match a result that goes on into the next calculation, as in "1 - 14 = -13 + 26 = 13"."""
    right = claim.sides.right
    return (
        len(right.items) > 3
        and (right.items[0].text, right.items[1].kind) == ("-", NUMBER)
        and _evaluates_to(right.items[:2], claim.sides.a)
        and claim.tokens[right.end].kind == EQUALS
    )


_EXCUSES = (
    _wraps_around,
    _runs_on,
    _is_loosely_bracketed,
    _is_about_a_power,
    _states_a_difference,
    _carries_rounding,
    _rounds_a_term,
    _names_only_the_last_term,
    _is_unfinished,
    _is_a_share_of_something,
    _changes_unit,
    _has_an_unwritten_grouping,
    _has_an_unknown_in_words,
    _counts_the_terms,
    _drops_a_sign_in_words,
    _continues_a_total,
    _is_a_range,
    _is_supposed_or_denied,
    _is_part_of_a_formula,
)
