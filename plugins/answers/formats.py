"""The answer formats of problems in prose."""

import attrs

from reasonlab.core import Grade, Problem
from reasonlab.plugins.answers.numbers import parse_number, same_number
from reasonlab.plugins.answers.numeric import extract_number
from reasonlab.plugins.answers.steps import split_steps
from reasonlab.plugins.answers.thinking import spoken


class _Prose:
    wanted = "the answer"

    def prompt(self, problem: Problem, reasoning: bool) -> str:
        how = (
            "Think step by step. Then end with" if reasoning else "Do not explain. Reply only with"
        )
        return f'{problem.question}\n\n{how} "The answer is" and {self.wanted}.'

    def completion(self, problem: Problem, reasoning: bool) -> str:
        steps = problem.gold_steps if reasoning else ()
        return "\n".join([*steps, f"The answer is {problem.gold}."])


@attrs.frozen
class NumberFormat(_Prose):
    """The answer is a number, compared by value."""

    name = "number"
    wanted = "the number"

    def grade(self, problem: Problem, response: str, reasoning: bool) -> Grade:
        answer = extract_number(spoken(response), problem.question)
        gold = None if problem.gold is None else parse_number(problem.gold)
        correct = None if gold is None else answer is not None and same_number(answer, gold)
        return Grade(split_steps(response), None if answer is None else str(answer), correct)


PROSE_FORMATS = frozenset({NumberFormat.name})
