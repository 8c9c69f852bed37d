"""The answer format `math`."""

import re

import attrs

from reasonlab.core import Problem, about, within
from reasonlab.plugins.toolkit.answers.cleaning import own_part
from reasonlab.plugins.toolkit.answers.formats import TextFormat
from reasonlab.plugins.toolkit.answers.maths import as_latex, in_a_base, locate_expression, words_in
from reasonlab.plugins.toolkit.answers.number_format import NumberFormat
from reasonlab.plugins.toolkit.answers.prose import NO_ANSWER, Answer, ProseFormat, route
from reasonlab.plugins.toolkit.answers.symbolic import equivalent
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
    """The answer is mathematics, such as an expression, an interval or a matrix, compared by
    math-verify."""

    name = "math"
    libraries = ("math-verify",)

    seconds: float = attrs.field(
        default=5.0,
        validator=within(0, open_low=True),
        metadata=about("The time that one comparison may take. After it, the trace is ungraded."),
    )

    def prompt(self, problem: Problem, reasoning: bool) -> str:
        how = "Think step by step. Then give" if reasoning else "Do not explain. Give only"
        return f"{problem.question}\n\n{how} the final answer in \\boxed{{}}."

    def completion(self, problem: Problem, reasoning: bool) -> str:
        steps = problem.gold_steps if reasoning else ()
        return "\n".join([*steps, f"{self.cue} $\\boxed{{{problem.gold}}}$."])

    def read(self, problem: Problem, said: str) -> Answer:
        answers = [self._against(gold, problem, said) for gold in problem.golds or [None]]
        return max(answers, key=lambda one: (bool(one.correct), one.correct is None))

    def _against(self, gold: str | None, problem: Problem, said: str) -> Answer:
        if gold and (words := words_in(gold)):
            return TextFormat().read(attrs.evolve(problem, gold=words, other_golds=()), said)
        wanted = as_latex(gold or "")
        if _MEASURE.fullmatch(wanted):
            measured = NumberFormat().read(
                attrs.evolve(problem, gold=tidy(wanted).replace("~", " "), other_golds=()), said
            )
            if measured.correct or measured.how.endswith("unit"):
                return measured
        several = bool(re.search(r",(?!\d{3})|\\pm", wanted))
        if (found := locate_expression(own_part(said, problem.question), several)) is None:
            return Answer(None, None if gold is None else False, how=NO_ANSWER)
        shown, statement = found
        if gold is None:
            return Answer(shown, None)
        if not statement and _PLAIN.fullmatch(wanted):
            return NumberFormat().read(attrs.evolve(problem, gold=wanted, other_golds=()), said)
        correct, comparison = self._compare(wanted, as_latex(shown))
        guess = not statement or comparison in ("unreadable", "out of time")
        return Answer(shown.strip(), correct, how=route(statement, comparison), guess=guess)

    def _compare(self, gold: str, answer: str) -> tuple[bool | None, str]:
        if _NOISE.sub("", gold) == _NOISE.sub("", answer):
            return True, "written alike"
        if option := _OPTION.fullmatch(gold):
            return re.sub(r"\\text(?:bf)?|[{}() ]", "", answer) == option[1], "as an option"
        # math-verify takes a subscript for decoration, and the digits for a number in base ten.
        if (numeral := in_a_base(gold)) and numeral[1]:
            given = in_a_base(answer.rpartition("=")[2])
            return given in (numeral, (numeral[0], None)), "as a numeral"
        if _PLAIN.fullmatch(gold) and _PLAIN.fullmatch(answer):
            first, second = parse_number(answer), parse_number(gold)
            if first and second:
                rounded = first.places >= 6 and same_number(first, second)
                return first.value == second.value or rounded, "by value"
        try:
            same = equivalent(gold, answer, self.seconds)
        except TimeoutError:
            return None, "out of time"
        return (False, "unreadable") if same is None else (same, "by math-verify")
