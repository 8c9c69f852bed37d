"""The answer format `math`."""

import re

import attrs

from reasonlab.core import Problem, about, within
from reasonlab.plugins.toolkit.answers.cleaning import clean_reply
from reasonlab.plugins.toolkit.answers.formats import TextFormat
from reasonlab.plugins.toolkit.answers.maths import (
    as_latex,
    in_a_base,
    locate_expression,
    without_unit,
    words_in,
)
from reasonlab.plugins.toolkit.answers.number_format import NumberFormat
from reasonlab.plugins.toolkit.answers.prose import NO_ANSWER, Answer, ProseFormat, describe_grading
from reasonlab.plugins.toolkit.answers.symbolic import equivalent
from reasonlab.plugins.toolkit.answers.terms import variables_in
from reasonlab.plugins.toolkit.text.grammar import DIGITS
from reasonlab.plugins.toolkit.text.numbers import parse_number, same_number, tidy

_NUMBER = rf"-?(?![\d,.]{{100}}){DIGITS}"
_PLAIN = re.compile(rf"{_NUMBER}|-?\\frac\{{\d{{1,50}}\}}\{{\d{{1,50}}\}}|-?\d{{1,50}}/\d{{1,50}}")
_MEASURE = re.compile(
    rf"{_NUMBER}(?:\\[, ]|[ ~]){{0,3}}(?:\\(?:text|mbox|mathrm)\{{ ?[a-zA-Z/ ]{{1,30}}\}}"
    rf"|(?<= )[a-z]{{2,20}})"
)
_OPTION = re.compile(r"(?:\\text(?:bf)?\{)?\(([A-E])\)\}?")
_NOISE = re.compile(r"\s|\\[,; ]|\^\{?\\circ\}?|\\?%")


@attrs.frozen
class MathFormat(ProseFormat):
    """The answer is an expression, an interval, a matrix or the like, compared by math-verify."""

    name = "math"
    libraries = ("math-verify",)

    seconds: float = attrs.field(
        default=5.0,
        validator=within(0, open_low=True),
        metadata=about("The time limit for one comparison. On timeout, the trace is ungraded."),
    )

    def prompt(self, problem: Problem, reasoning: bool) -> str:
        how = "Think step by step. Then give" if reasoning else "Do not explain. Give only"
        return f"{problem.question}\n\n{how} the final answer in \\boxed{{}}."

    def completion(self, problem: Problem, reasoning: bool) -> str:
        steps = problem.gold_steps if reasoning else ()
        return "\n".join([*steps, f"{self.cue} $\\boxed{{{problem.gold}}}$."])

    def read(self, problem: Problem, said: str) -> Answer:
        answers = [self._grade_against(gold, problem, said) for gold in problem.golds or [None]]
        return max(answers, key=lambda answer: (bool(answer.correct), answer.correct is None))

    def _grade_against(self, gold: str | None, problem: Problem, reply: str) -> Answer:
        if gold and (words := words_in(gold)):
            return TextFormat().read(attrs.evolve(problem, gold=words, other_golds=()), reply)
        gold_latex = as_latex(gold or "")
        if _MEASURE.fullmatch(gold_latex):
            measured = NumberFormat().read(
                attrs.evolve(problem, gold=tidy(gold_latex).replace("~", " "), other_golds=()),
                reply,
            )
            if measured.correct or measured.how.endswith("unit"):
                return measured
        several = bool(re.search(r",(?!\d{3})|\\pm", gold_latex))
        if (located := locate_expression(clean_reply(reply, problem.question), several)) is None:
            return Answer(None, None if gold is None else False, how=NO_ANSWER)
        expression, statement = located
        if gold is None:
            return Answer(expression, None)
        if not statement and _PLAIN.fullmatch(gold_latex):
            return NumberFormat().read(
                attrs.evolve(problem, gold=gold_latex, other_golds=()), reply
            )
        correct, comparison = self._compare(gold_latex, as_latex(expression), problem.question)
        guess = not statement or comparison in ("unreadable", "out of time")
        return Answer(
            expression.strip(), correct, how=describe_grading(statement, comparison), guess=guess
        )

    def _compare(self, gold: str, answer: str, question: str) -> tuple[bool | None, str]:
        if _NOISE.sub("", gold) == _NOISE.sub("", answer):
            return True, "written alike"
        if option := _OPTION.fullmatch(gold):
            return re.sub(r"\\text(?:bf)?|[{}() ]", "", answer) == option[1], "as an option"
        # math-verify ignores a base subscript, and would read the digits in base ten.
        if (numeral := in_a_base(gold)) and numeral[1]:
            answer_numeral = in_a_base(answer.rpartition("=")[2])
            return answer_numeral in (numeral, (numeral[0], None)), "as a numeral"
        if _PLAIN.fullmatch(gold) and _PLAIN.fullmatch(answer):
            first, second = parse_number(answer), parse_number(gold)
            if first and second:
                rounded = first.places >= 6 and same_number(first, second)
                return first.value == second.value or rounded, "by value"
        variables = variables_in(question)
        try:
            same = equivalent(
                without_unit(gold, variables), without_unit(answer, variables), self.seconds
            )
        except TimeoutError:
            return None, "out of time"
        return (False, "unreadable") if same is None else (same, "by math-verify")
