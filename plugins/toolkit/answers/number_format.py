"""The answer format `number`."""

import re
from fractions import Fraction
from functools import lru_cache

import attrs

from reasonlab.core import Problem, about, within
from reasonlab.plugins.toolkit.answers.locales import as_an_accountant, in_english
from reasonlab.plugins.toolkit.answers.maths import as_latex, expression_in
from reasonlab.plugins.toolkit.answers.numeric import Found, locate_number
from reasonlab.plugins.toolkit.answers.prose import NO_ANSWER, Answer, ProseFormat, route
from reasonlab.plugins.toolkit.formulas import Convention, find_statements, value_of
from reasonlab.plugins.toolkit.text.numbers import Number, find_numbers, same_number, tidy
from reasonlab.plugins.toolkit.text.units import convert, unit_at

# What shows that a number is only part of an expression, as in "9\pi", "2^5" and "10 - 6i".
_GOES_ON = re.compile(
    r" ?(?:\\(?:pi|sqrt|ln|log|pm|frac)|[π√±]|pi\b|sqrt|\^[{(]?[-\d]|!(?=\S)|[ixy]\b(?! ?[\d$(])"
    r"|[-+] ?(?:[\d.]{0,9}(?:[a-z]\b(?! [a-z])|\\|[π√])))|[²³]|\([\d\\]|\}\{"
)
_LED_INTO = re.compile(
    r"(?:\\(?:sqrt|frac|ln|log|pi)(?:\{[^{}]*\})?|√|sqrt|\^|π|\b[a-z] ?[-+/])[ {(/]{0,2}$"
)
_A_LOSS = re.compile(
    r"\b(?:loss|lost|loses|deficit|owes?|overdrawn|below zero|decrease[sd]?|fell)\b"
)


@lru_cache(maxsize=4096)
def gold_number(gold: str) -> tuple[Number, str] | None:
    """The one number that a gold holds, and the text after it."""
    text = as_an_accountant(in_english(tidy(gold)))
    text = re.sub(r"^\(([\d.,]+%?)\)$", r"-\1", text.strip())
    numbers = list(find_numbers(text))
    return (numbers[0], text[numbers[0].end :].strip()) if len(numbers) == 1 else None


@attrs.frozen
class NumberFormat(ProseFormat):
    """The answer is a number, compared by value. If the gold has a unit, so is the unit."""

    name = "number"
    wanted = "the number"

    tolerance: float = attrs.field(
        default=0.0,
        validator=within(0),
        metadata=about("Accept an answer within this share of the gold: 0.01 is 1%."),
    )
    margin: float = attrs.field(
        default=0.0,
        validator=within(0),
        metadata=about("Accept an answer within this distance of the gold."),
    )

    def read(self, problem: Problem, said: str) -> Answer:
        found = locate_number(said, problem.question)
        golds = [parsed for gold in problem.golds if (parsed := gold_number(gold))]
        if problem.golds and not golds:
            return Answer(
                str(found.number) if found and found.number else None,
                None,
                how="the gold is not a number",
                guess=True,
            )
        if found is None or found.number is None:
            return Answer(None, False if golds else None, how=NO_ANSWER)
        number = _in_the_golds_unit(found, found.number, golds[0][1]) if golds else found.number
        shown = str(number)
        if (expression := _expression(found, number)) is not None:
            shown, value = expression, _value(expression)
            if value is None:
                return Answer(
                    shown,
                    False if golds else None,
                    how=route(found.stated, "an expression, not a number"),
                )
            number = attrs.evolve(number, value=value, places=0)
        if not golds:
            return Answer(shown, None)
        after = found.sentence[number.end :][:60]
        verdicts = [self._compare(number, after, *gold) for gold in golds]
        correct, comparison = max(verdicts)
        guess = found.guess or (len(golds) == 2 and golds[0][0].value == 1000 * golds[1][0].value)
        if (
            not correct
            and any(gold.value == -number.value < 0 for gold, _ in golds)
            and _A_LOSS.search(found.sentence)
        ):
            correct, comparison, guess = True, "a loss, as a negative", True
        if comparison == "in another unit":
            shown = f"{shown} {after.split()[0].strip('.,')}"
        return Answer(shown, correct, how=route(found.stated, comparison), guess=guess)

    def _compare(self, answer: Number, after: str, gold: Number, unit: str) -> tuple[bool, str]:
        how = "by value"
        if (
            unit
            and after.split()[:1] != [unit]
            and (wanted := unit_at(unit))
            and (given := unit_at(after)) not in (None, wanted)
        ):
            how = "in another unit"
            if (value := convert(answer.value, str(given), wanted)) is None:
                return False, how
            answer = attrs.evolve(answer, value=value)
        if same_number(answer, gold):
            return True, how
        allowed = max(Fraction(str(self.tolerance)) * abs(gold.value), Fraction(str(self.margin)))
        scales = (
            [1]
            if answer.percent == gold.percent
            else [1, Fraction(1, 100) if answer.percent else 100]
        )
        close = allowed > 0 and any(
            abs(answer.value * scale - gold.value) <= allowed for scale in scales
        )
        return (True, "within the tolerance") if close else (False, how)


def _in_the_golds_unit(found: Found, number: Number, unit: str) -> Number:
    """Of one quantity in two units, as in "40 km (24.9 miles)", the one in the gold's."""
    if not (unit and (wanted := unit_at(unit))):
        return number
    units = {one: unit_at(found.sentence[one.end :][:60]) for one in find_numbers(found.sentence)}
    own = units.get(number)
    value = convert(number.value, own, wanted) if own and own != wanted else None
    same = (
        one
        for one, its in units.items()
        if value and its == wanted and abs(one.value - value) < abs(value) / 100
    )
    return next(same, number)


def _expression(found: Found, number: Number) -> str | None:
    """The whole expression, if the number is only a part of one."""
    sentence = found.sentence
    if not (
        _GOES_ON.match(sentence, number.end)
        or _LED_INTO.search(sentence[max(0, number.start - 30) : number.start])
    ):
        return None
    source = found.stated.text if found.stated else sentence
    whole = expression_in(source, first=bool(found.stated), several=False)
    return whole and whole.rpartition("=")[2].strip()


def _value(expression: str) -> Fraction | None:
    found = find_statements([f"\\[ 0 = {as_latex(expression)} \\]"])
    tree = found[0].sides[-1].tree if len(found) == 1 else None
    value = value_of(tree, {}, Convention()) if tree else None
    if value is None or isinstance(value, complex) or not -1e100 < value < 1e100:
        return None
    return Fraction(f"{value:.12g}") if isinstance(value, float) else Fraction(value)
