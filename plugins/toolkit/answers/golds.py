"""Choosing an answer format from the gold answer."""

import re
from collections.abc import Sequence
from functools import lru_cache

from reasonlab.plugins.toolkit.answers.dates import parse_moment
from reasonlab.plugins.toolkit.answers.formats import DateFormat, OpenFormat, TextFormat
from reasonlab.plugins.toolkit.answers.locales import normalise_numerals, parentheses_to_minus
from reasonlab.plugins.toolkit.answers.math_format import MathFormat
from reasonlab.plugins.toolkit.answers.maths import looks_like_maths
from reasonlab.plugins.toolkit.answers.number_format import NumberFormat, gold_number
from reasonlab.plugins.toolkit.answers.prose import ProseFormat
from reasonlab.plugins.toolkit.text.numbers import tidy
from reasonlab.plugins.toolkit.text.units import unit_at

# What may stand beside a number that is still only a number: a currency, or a unit.
_BEFORE_NUMBER = re.compile(r" ?(?:[$€£¥₹]|[a-z] ?=|USD|EUR|GBP)? ?")
_AFTER_NUMBER = re.compile(
    r"\$? ?(?:°[CF]?|[a-z²³/]+(?: [a-z]+)?|USD|EUR|GBP|[€£元円]|(?P<symbol>[A-Za-zµμΩ/]{1,4}))?\.?"
)
# As in "1990s", "3rd place" and "2x".
_NOT_A_UNIT = re.compile(r"(?:st|nd|rd|th|pi|[a-fi-kn-zA-Z])\b")
_ASKS_WHEN = re.compile(r"\bwhen\b[^,]*$|^when\b|\b(?:what|which) year\b", re.IGNORECASE)
_IN_NOTATION = re.compile(r"\\(?:[dt]?frac|sqrt|pi|begin)|\\circ")


@lru_cache(maxsize=4096)
def as_number(gold: str) -> str | None:
    """Return a gold as a plain number with its unit, or None if it holds anything else."""
    if len(gold) > 250 or not (parsed := gold_number(gold)) or parsed[0].in_words:
        return None
    number, after = parsed
    text = parentheses_to_minus(normalise_numerals(tidy(gold))).strip()
    before = (
        "" if text.startswith("(") and text.endswith(")") and not after else text[: number.start]
    )
    suffix = _AFTER_NUMBER.fullmatch(after)
    is_not_unit = text[number.end : number.end + 1] != " " and _NOT_A_UNIT.match(after)
    if not (suffix and _BEFORE_NUMBER.fullmatch(before)) or is_not_unit:
        return None
    has_unit = bool(after) and unit_at(after) is not None
    if suffix["symbol"] and not has_unit:
        return None
    return f"{number} {after.rstrip('.')}" if has_unit else str(number)


def format_for(golds: Sequence[str], question: str = "") -> ProseFormat:
    """Return the format for golds that are not options, or `text` if they differ in kind."""
    if not golds:
        return OpenFormat()
    all_integers = all(gold.isdecimal() for gold in golds)
    if all(map(parse_moment, golds)) and (
        not all_integers
        or (_ASKS_WHEN.search(question[-300:]) and not _IN_NOTATION.search(question))
    ):
        return DateFormat()
    numbers = [as_number(gold) for gold in golds]
    if all(numbers) and not any(map(_IN_NOTATION.search, golds)):
        return NumberFormat()
    if all(number or looks_like_maths(gold) for number, gold in zip(numbers, golds, strict=True)):
        return MathFormat()
    return TextFormat()
