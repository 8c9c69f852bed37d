"""Claims about integers that are written in words."""

import math
import re
from collections.abc import Iterator

from reasonlab.plugins.toolkit.rules.parsing import OTHER_BASE, Parsed
from reasonlab.plugins.toolkit.rules.rule import Fault, Passed
from reasonlab.plugins.toolkit.text import DIGITS, numeral_value

_MARKUP = re.compile(r"\\(?:text|mathrm)\{([^{}]{0,40})\}|\\[()\[\], ;]|\\q?quad|\*\*|\$")
# A number with no decimals, of at most 15 characters so that a float holds it exactly.
_INTEGER = rf"(?<![\d.,^_{{])(?![\d,]{{16}}|[\d,]*\.\d)({DIGITS})(?![\d^_!]|[.,]\d)"
# An integer that is not an operand of a longer expression, at the start and end of a claim.
_FIRST = rf"(?<![-+×*/] )(?<![-+×*/])(?<!\\times )(?<!\\cdot ){_INTEGER}"
_LAST = rf"{_INTEGER}(?! ?[-+×*/\\])"
_PROPERTY = re.compile(
    rf"(?:^ ?|[.,:;(-] |\b(?:[Ss]ince|[Bb]ecause|[Ss]o|[Bb]ut|that) |= (?=\d+, which)){_INTEGER}"
    r",? (?:which )?is (not |indeed |also )?(?:an? )?"
    rf"(?:(prime)(?: number)?|(perfect square)|(?:divisible by|multiple of) {_INTEGER})"
    r"(?= ?[.,;:)](?!\d)| ?$| (?:because|since|and so|so)\b| \()"
)
_HYPOTHETICAL = re.compile(
    r"\b(?:if|whether|check|suppose|assume|verify|see|ensure)\b[^.]*$|\d ?$", re.IGNORECASE
)
_DIVISION = re.compile(
    rf"{_FIRST} ?(?:÷|/|\\div|divided by) ?{_INTEGER},? ?(?:=|is|gives|equals) (?:a quotient of )?"
    rf"{_INTEGER},? ?(?:with |and )?(?:a )?(?:remainder|R|r)(?: of| is| =)? ?{_LAST}"
)
_REMAINDER = re.compile(
    rf"{_FIRST} (?:is )?divided by {_INTEGER},? "
    rf"(?:(?:leaves|gives|has) a remainder of|the remainder is) {_LAST}"
)
_GCD_OR_LCM = re.compile(
    r"(?:(GCD|GCF|gcd|greatest common (?:divisor|factor))|LCM|lcm|least common multiple)"
    rf"(?: \(\w+\))? of {_INTEGER} and {_INTEGER}(?:,? which)? is {_LAST}"
)
_MAX_PRIME_TEST = 10**10


def _integer(numeral: str) -> int:
    return int(numeral_value(numeral))


def _steps_with(parsed: Parsed, *words: str) -> Iterator[tuple[int, str]]:
    """Yield the index and text, without markup, of each step that has any of these words."""
    if any(word in parsed.text for word in words):
        for step, text in enumerate(parsed.steps):
            if any(word in text for word in words):
                bare = _MARKUP.sub(lambda match: f" {match[1] or ''} ", text.replace("\n", " ; "))
                yield step, " ".join(bare.split()).replace(" ,", ",")


def check_properties(parsed: Parsed) -> Iterator[Fault | Passed]:
    """Check claims that a number is prime, a perfect square, or divisible by another."""
    for step, text in _steps_with(parsed, "prime", "divisible", "perfect s", "multiple of"):
        for claim in _PROPERTY.finditer(text):
            n, divisor = _integer(claim[1]), _integer(claim[5] or "1")
            before = text[max(0, claim.start(1) - 80) : claim.start(1)].removesuffix(", ")
            supposed = _HYPOTHETICAL.search(before) and "which" not in claim[0]
            if not divisor or supposed or (claim[3] and n > _MAX_PRIME_TEST):
                continue
            if claim[3]:
                holds = n > 1 and all(n % d for d in range(2, math.isqrt(n) + 1))
            else:
                holds = math.isqrt(n) ** 2 == n if claim[4] else n % divisor == 0
            if holds != (claim[2] == "not "):
                yield Passed(step)
            else:
                property_name = claim[3] or (
                    "a perfect square" if claim[4] else f"divisible by {divisor}"
                )
                yield Fault(
                    step, f"{n} is {'' if holds else 'not '}{property_name}.", offset=claim.end()
                )


def check_divisions(parsed: Parsed) -> Iterator[Fault | Passed]:
    """Check quotients, remainders, greatest common divisors and least common multiples."""
    for step, text in _steps_with(parsed, "remainder", " R ", "GC", "LCM", "gcd", "lcm", "common "):
        if "_" in text and OTHER_BASE.search(text):
            continue
        for match, right, written in _divisions(text):
            if right == written:
                yield Passed(step)
                continue
            at = -1 if right[-1] != written[-1] else 0
            reason = f"{match[0]} is wrong: it is {' remainder '.join(map(str, right))}."
            yield Fault(step, reason, None, written[at], right[at], match.end())


def _divisions(text: str) -> Iterator[tuple[re.Match[str], tuple[int, ...], tuple[int, ...]]]:
    """Yield each claim, with the correct numbers and the numbers that it states."""
    for match in _DIVISION.finditer(text):
        a, b, *written = map(_integer, match.groups())
        if b:
            yield match, divmod(a, b), tuple(written)
    for match in _REMAINDER.finditer(text):
        a, b, remainder = map(_integer, match.groups())
        if b:
            yield match, (a % b,), (remainder,)
    for match in _GCD_OR_LCM.finditer(text):
        a, b, stated = map(_integer, match.groups()[1:])
        yield match, (math.gcd(a, b) if match[1] else math.lcm(a, b),), (stated,)
