"""What each kind of plugin may return. Each check raises `BadResult`, or gives its value back."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import attrs

from reasonlab.core.api.faults import BadResult
from reasonlab.core.api.messages import Completion, Request
from reasonlab.core.api.problems import Grade, Outcome, Problem, Segment
from reasonlab.core.api.serialization import as_json
from reasonlab.core.api.traces import GraphNode, Verdict

T = TypeVar("T")


def expect(value: object, wanted: type[T], what: str = "") -> T:
    if not isinstance(value, wanted):
        raise BadResult(f"returned {value!r:.80}{what and f' as {what}'}, not a {wanted.__name__}")
    return value


def _texts(values: Any, what: str) -> None:
    if isinstance(values, str):
        raise BadResult(f"returned one text as {what}, not a sequence of them")
    for value in values:
        expect(value, str, f"one of {what}")


def _number(value: Any, what: str, finite: bool = True) -> float:
    try:
        if math.isfinite(value) or not finite:
            return float(value)
    except (TypeError, ValueError):
        pass
    raise BadResult(f"returned {value!r:.80} as {what}, not a finite number")


def checked_metrics(metrics: Mapping[str, Any]) -> dict[str, float]:
    """A metric that is NaN has no value for this problem, and is left out."""
    numbers = {
        expect(name, str, "a metric's name"): _number(value, f"the metric {name!r}", finite=False)
        for name, value in metrics.items()
    }
    return {name: value for name, value in numbers.items() if math.isfinite(value)}


def _storable(table: Mapping[str, Any], what: str) -> Mapping[str, Any]:
    if not isinstance(table, Mapping):
        raise BadResult(f"returned {table!r:.80} as {what}, not a mapping")
    try:
        if table:
            json.dumps(table)
        return table
    except TypeError:
        plain: Mapping[str, Any] = as_json(table)
    try:
        json.dumps(plain)
    except TypeError as error:
        raise BadResult(f"returned {what} that JSON cannot hold ({error})") from None
    return plain


def checked_problem(value: object) -> Problem:
    problem = expect(value, Problem)
    for segment in problem.segments:
        expect(expect(segment, Segment, "a segment").text, str, "a segment's text")
    if isinstance(problem.gold, float):
        _number(problem.gold, "the gold")
    return problem


def storable_problem(problem: Problem) -> Problem:
    factors = _storable(problem.factors, "factors")
    return problem if factors is problem.factors else attrs.evolve(problem, factors=factors)


def checked_requests(asked: object) -> Sequence[Request]:
    requests = [asked] if isinstance(asked, Request) else asked
    if not isinstance(requests, list | tuple) or not all(isinstance(r, Request) for r in requests):
        raise BadResult(f"yielded {asked!r:.80}, not a Request or a list of them")
    return requests


def checked_completion(value: object) -> Completion:
    reply = expect(value, Completion)
    expect(reply.text, str, "a reply's text")
    _number(reply.prompt_tokens + reply.completion_tokens, "a count of tokens")
    return reply


def checked_outcome(value: object) -> Outcome:
    outcome = value if isinstance(value, Outcome) else Outcome(expect(value, Completion))
    checked_completion(outcome.reply)
    _texts(outcome.steps or (), "the steps")
    _texts(outcome.context, "the context")
    if not (outcome.metrics or outcome.details):
        return outcome
    details = _storable(outcome.details, "details")
    return attrs.evolve(outcome, metrics=checked_metrics(outcome.metrics), details=details)


def checked_grade(value: object) -> Grade:
    grade = expect(value, Grade)
    _texts(grade.steps, "the steps")
    if not (grade.answer is None or isinstance(grade.answer, str)):
        _number(grade.answer, "the answer")
        grade = attrs.evolve(grade, answer=str(grade.answer))
    if grade.correct not in (None, True, False):
        raise BadResult(f"returned {grade.correct!r:.80} as `correct`, not True, False or None")
    return grade


def checked_verdict(value: object, steps: int) -> Verdict:
    verdict = expect(value, Verdict)
    if verdict.status not in ("ok", "unchecked", "error"):
        raise BadResult(f"returned the status {verdict.status!r:.80}, not ok, unchecked or error")
    if (first := verdict.first_error) is not None:
        if _number(first, "the first error") not in range(max(steps, 1)):
            raise BadResult(f"returned {first!r} as the first error of {steps} steps, from 0")
        first = int(first)
    for node in verdict.graph:
        expect(node, GraphNode, "a node of its graph")
    return attrs.evolve(
        verdict,
        scores=[None if one is None else _number(one, "a step's score") for one in verdict.scores],
        score=None if verdict.score is None else _number(verdict.score, "the score"),
        first_error=first,
        metrics=checked_metrics(verdict.metrics),
        details=_storable(verdict.details, "details"),
        chances=(),
        votes=(),
    )
