"""The quantities that a question gives, in digits or in words."""

from collections.abc import Iterator

from reasonlab.plugins.toolkit.arithmetic import CLOCK, NUMBER, TIGHT, WORD, Token
from reasonlab.plugins.toolkit.text import FRACTION_WORDS, MULTIPLIER_WORDS, SCALE_WORDS

Quantity = tuple[int, str, list[float], bool]
"""A quantity's token index, its text, its possible values, and whether a solution must use it."""


def quantities(tokens: list[Token]) -> Iterator[Quantity]:
    """Yield each quantity in the tokens of a question or passage."""
    next_index = 0
    for at, token in enumerate(tokens):
        if at < next_index:
            continue
        if token.kind == NUMBER:
            next_index, quantity = _read_quantity(tokens, at)
            yield quantity
        elif token.kind == CLOCK:
            yield (
                at,
                token.text,
                [token.value, int(token.value), int(token.value) + 12, round(token.value % 1 * 60)],
                False,
            )
        elif token.kind == WORD:
            if token.value:
                yield at, token.text, [token.value, token.value - 1], False
            elif count := MULTIPLIER_WORDS.get(token.text) or SCALE_WORDS.get(token.text):
                yield at, token.text, [count], True
            elif count := FRACTION_WORDS.get(token.text, 0):
                share = token.text == "half" or (
                    tokens[at + 1].text == "of" and tokens[at - 1].text != "the"
                )
                yield (
                    at,
                    token.text,
                    [1 / count, count, 100 / count] if share else [count, 1 / count],
                    share,
                )


def _read_quantity(tokens: list[Token], at: int) -> tuple[int, Quantity]:
    """Return the index after the quantity that starts at token `at`, and that quantity."""
    token = tokens[at]
    value, end = token.value, at + 1
    if (
        tokens[end].text == "+"
        and tokens[at - 1].text == "("
        and tokens[end + 2].text == TIGHT
        and (denominator := tokens[end + 3].value)
    ):
        numerator = tokens[end + 1].value
        return end + 4, (
            at,
            f"{value:g} {numerator:g}/{denominator:g}",
            [
                value + numerator / denominator,
                value,
                numerator,
                denominator,
                numerator / denominator,
                value * denominator + numerator,
            ],
            True,
        )
    if tokens[end].text == TIGHT and (denominator := tokens[end + 1].value):
        share = value / denominator
        return end + 2, (
            at,
            f"{token.text}/{denominator:g}",
            [share, value, denominator, 100 * share],
            True,
        )
    if tokens[end].text == "-":
        end += 1
    if token.spelled and (denominator := FRACTION_WORDS.get(tokens[end].text, 0)):
        return end + 1, (
            at,
            f"{token.text} {tokens[end].text}",
            [value / denominator, value, denominator, 100 * value / denominator],
            True,
        )
    values, end = [value], at + 1
    if tokens[end].text in ("k", "K"):
        values, end = [1000 * value, value], end + 1
    if token.percent:
        values.append(100 * value)
    elif tokens[end].text in ("cent", "cents"):
        values.append(values[0] / 100)
    elif token.grain > 1:
        values += [value / scale for scale in (1e3, 1e6, 1e9)]
    return end, (
        at,
        token.text,
        values,
        not (token.spelled and values[0] == 1) and token.text != "1",
    )
