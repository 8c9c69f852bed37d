"""The answer format `number`."""

import re
from fractions import Fraction
from functools import lru_cache

import attrs

from reasonlab.core import Problem, about, within
from reasonlab.plugins.toolkit.answers.locales import normalise_numerals, parentheses_to_minus
from reasonlab.plugins.toolkit.answers.maths import as_latex, expression_in, without_unit
from reasonlab.plugins.toolkit.answers.numeric import LocatedNumber, locate_number
from reasonlab.plugins.toolkit.answers.prose import NO_ANSWER, Answer, ProseFormat, describe_grading
from reasonlab.plugins.toolkit.answers.terms import (
    has_other_symbols,
    is_in_expression,
    is_unit,
    letters_after,
    variables_in,
)
from reasonlab.plugins.toolkit.formulas import Convention, find_statements, value_of
from reasonlab.plugins.toolkit.text.numbers import Number, find_numbers, same_number, tidy
from reasonlab.plugins.toolkit.text.units import convert, unit_at

_NOT_ONE_VALUE = re.compile(
    r"[<>≠:;]|!=|\+/?-|∓|,(?!\d{3})|\\(?:[lg]eq?|[lg]t|neq?|pm|mp|text|mbox|mathrm)(?![a-z])"
    r"|squared|cubed|factorial"
)
_ARITHMETIC = re.compile(r"[-+*/×÷·⋅x\d.,$%() ]+")
_LOSS = re.compile(r"\b(?:loss|lost|loses|deficit|owes?|overdrawn|below zero|decrease[sd]?|fell)\b")


@lru_cache(maxsize=4096)
def gold_number(gold: str) -> tuple[Number, str] | None:
    """Return the only number in a gold and the text after it, or None."""
    text = parentheses_to_minus(normalise_numerals(tidy(gold)))
    text = re.sub(r"^\(([\d.,]+%?)\)$", r"-\1", text.strip())
    numbers = list(find_numbers(text))
    return (numbers[0], text[numbers[0].end :].strip()) if len(numbers) == 1 else None


@attrs.frozen
class NumberFormat(ProseFormat):
    """The answer is a number, compared by value. If the gold has a unit, units are converted."""

    name = "number"
    wanted = "the number"

    tolerance: float = attrs.field(
        default=0.0,
        validator=within(0),
        metadata=about("Accept an answer within this fraction of the gold: 0.01 is 1%."),
    )
    margin: float = attrs.field(
        default=0.0,
        validator=within(0),
        metadata=about("Accept an answer within this distance of the gold."),
    )

    def read(self, problem: Problem, said: str) -> Answer:
        located = locate_number(said, problem.question)
        golds = [parsed for gold in problem.golds if (parsed := gold_number(gold))]
        if problem.golds and not golds:
            return Answer(
                str(located.number) if located and located.number else None,
                None,
                how="the gold is not a number",
                guess=True,
            )
        if located is None or located.number is None:
            return Answer(None, False if golds else None, how=NO_ANSWER)
        number = (
            _prefer_gold_unit(located, located.number, golds[0][1]) if golds else located.number
        )
        answer_text = str(number)
        if _is_in_expression(located, number, problem.question):
            answer_text, value = _expression_and_value(located, number)
            if value is None:
                return Answer(
                    answer_text,
                    False if golds else None,
                    how=describe_grading(located.stated, "an expression, not a number"),
                )
            number = attrs.evolve(number, value=value, places=0)
        elif (letters := letters_after(located.sentence, number)) or any(unit for _, unit in golds):
            matching = [
                gold for gold in golds if _same_variables(letters, gold[1], problem.question)
            ]
            if golds and not matching:
                how = describe_grading(located.stated, "other variables")
                return Answer(f"{number}{letters}", False, how=how)
            golds = matching
        if not golds:
            return Answer(answer_text, None)
        after = located.sentence[number.end :][:60]
        verdicts = [self._compare(number, after, *gold) for gold in golds]
        correct, comparison = max(verdicts)
        guess = located.guess or (len(golds) == 2 and golds[0][0].value == 1000 * golds[1][0].value)
        if (
            not correct
            and any(gold.value == -number.value < 0 for gold, _ in golds)
            and _LOSS.search(located.sentence)
        ):
            correct, comparison, guess = True, "a loss, as a negative", True
        if comparison == "in another unit":
            answer_text = f"{answer_text} {after.split()[0].strip('.,')}"
        return Answer(
            answer_text, correct, how=describe_grading(located.stated, comparison), guess=guess
        )

    def _compare(self, answer: Number, after: str, gold: Number, unit: str) -> tuple[bool, str]:
        how = "by value"
        if (
            unit
            and after.split()[:1] != [unit]
            and (gold_unit := unit_at(unit))
            and (answer_unit := unit_at(after)) not in (None, gold_unit)
        ):
            how = "in another unit"
            if (value := convert(answer.value, str(answer_unit), gold_unit)) is None:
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
        within_tolerance = allowed > 0 and any(
            abs(answer.value * scale - gold.value) <= allowed for scale in scales
        )
        return (True, "within the tolerance") if within_tolerance else (False, how)


def _prefer_gold_unit(located: LocatedNumber, number: Number, unit: str) -> Number:
    """Given one quantity in two units, as in "40 km (24.9 miles)", pick the gold's unit."""
    if not (unit and (gold_unit := unit_at(unit))):
        return number
    units = {
        candidate: unit_at(located.sentence[candidate.end :][:60])
        for candidate in find_numbers(located.sentence)
    }
    answer_unit = units.get(number)
    if not answer_unit or answer_unit == gold_unit:
        return number
    if value := convert(number.value, answer_unit, gold_unit):
        for candidate, candidate_unit in units.items():
            if candidate_unit == gold_unit and abs(candidate.value - value) < abs(value) / 100:
                return candidate
    return number


def _same_variables(letters: str, gold_unit: str, question: str) -> bool:
    """Return whether the letters after the answer and after the gold are alike, or only units."""
    if letters == gold_unit:
        return True
    return (not letters or is_unit(letters)) and variables_in(question).isdisjoint(
        (letters, gold_unit)
    )


def _is_in_expression(located: LocatedNumber, number: Number, question: str) -> bool:
    sentence, stated = located.sentence, located.stated
    if is_in_expression(sentence, number):
        return True
    if not stated:
        return False
    # `tidy` drops the power of a unit, but the only letter that is a squared unit is the metre.
    letter = letters_after(sentence, number)
    has_power = len(letter) == 1 and re.search(rf"\d ?{letter}[\^²³]", stated.text)
    if has_power and (letter != "m" or letter in variables_in(question)):
        return True
    # In a box, "3!" is no exclamation and "- 3" is no item of a list.
    return stated.whole and (
        has_other_symbols(sentence, number) or bool(re.fullmatch(r"- [\d./]+|\d+!+", sentence))
    )


def _expression_and_value(located: LocatedNumber, number: Number) -> tuple[str, Fraction | None]:
    """Return the expression that the number is part of, and its value if it has one."""
    source = located.stated.text if located.stated else located.sentence
    whole = expression_in(source, first=bool(located.stated), several=False) or ""
    expression = re.split(r"(?<![<>!])=", whole)[-1].strip()
    # Words can cut an expression short, as in "3 apples + 5", and a part is not the answer.
    rest = located.sentence[number.start :].partition("=")[0]
    is_cut_short = len(re.findall(r"[+×÷]", rest)) > len(re.findall(r"[+×÷]", tidy(expression)))
    if is_cut_short or not expression:
        return located.sentence[:200].strip(" ."), None
    return expression, _evaluate(expression)


def _evaluate(expression: str) -> Fraction | None:
    latex = without_unit(as_latex(expression), set())
    # Of a list, an inequality or a sum with words, the formula parser would read only one part.
    if _NOT_ONE_VALUE.search(latex):
        return None
    # Arithmetic that is left undone would let a reply pass by copying the question.
    if _ARITHMETIC.fullmatch(tidy(latex)):
        return None
    equations = find_statements([f"\\[ 0 = {latex} \\]"])
    tree = equations[0].sides[-1].tree if len(equations) == 1 else None
    value = value_of(tree, {}, Convention()) if tree else None
    if value is None or isinstance(value, complex) or not -1e100 < value < 1e100:
        return None
    return Fraction(f"{value:.12g}") if isinstance(value, float) else Fraction(value)
