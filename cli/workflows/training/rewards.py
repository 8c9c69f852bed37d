"""The reward for a reply's answer, and the reward for its steps."""

from collections.abc import Sequence

from reasonlab.cli.workflows.training.commitment import commits
from reasonlab.cli.workflows.training.reading import Row, generator_of, problem_of
from reasonlab.core.api.errors import InputError
from reasonlab.core.api.problems import Grade, Problem
from reasonlab.core.api.protocols import StepChecker
from reasonlab.core.api.thinking import spoken
from reasonlab.core.api.traces import Trace, Verdict
from reasonlab.plugins.toolkit.answers import ProseFormat

_VALUES_RIGHT = "values_right"


def answer_reward(response: str, row: Row) -> float:
    problem = problem_of(row)
    grade = _grade_answer(problem, response)
    return float(bool(grade.correct) and commits(problem, response, grade))


def _grade_answer(problem: Problem, response: str) -> Grade:
    """Grade a response. Where the format allows, save the time of splitting it into steps."""
    answer_format = problem.format
    if isinstance(answer_format, ProseFormat) and type(answer_format).grade is ProseFormat.grade:
        read = answer_format.read(problem, spoken(response))
        return Grade((), read.answer, read.correct, read.metrics, guess=read.guess)
    return answer_format.grade(problem, response, True)


def values_reward(response: str, row: Row) -> float | None:
    """Return the share of the needed values that are stated before the first wrong one."""
    if missing := [name for name in ("generator", "gold_steps", "question") if name not in row]:
        raise InputError(
            f"The step reward needs the column `{missing[0]}`. Pass it all the columns of the rows "
            "that `reasonlab.generate` returns."
        )
    problem, checker = problem_of(row), generator_of(row)
    if not (isinstance(checker, StepChecker) and problem.gold_steps):
        return None
    # An edit may leave the values out of date, and then even the worked steps fall short.
    if _check(checker, problem, problem.gold_steps).metrics.get(_VALUES_RIGHT) != 1:
        return None
    grade = problem.format.grade(problem, response, True)
    if not commits(problem, response, grade):
        return 0.0
    verdict = _check(checker, problem, grade.steps)
    # A corrected value counts as wrong here, or a reply could try each value and take it back.
    wrong = [step for step in (verdict.first_error, *verdict.corrected) if step is not None]
    if wrong:
        verdict = _check(checker, problem, grade.steps[: min(wrong)])
    return float(verdict.metrics.get(_VALUES_RIGHT, 0))


def _check(checker: StepChecker, problem: Problem, steps: Sequence[str]) -> Verdict:
    trace = Trace(cell_id="", **problem.to_json(), steps=steps)
    return (checker.check_steps(trace) if steps else None) or Verdict(status="unchecked")
