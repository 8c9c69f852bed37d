"""Checks on what plugins return. Each check returns its value or raises `BadResult`."""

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


def expect(value: object, expected: type[T], what: str = "") -> T:
    if not isinstance(value, expected):
        role = f" as {what}" if what else ""
        raise BadResult(f"returned {value!r:.80}{role}, not a {expected.__name__}")
    return value


def _check_strings(values: Any, what: str) -> None:
    if isinstance(values, str):
        raise BadResult(f"returned a single string as {what}, not a sequence of strings")
    for value in values:
        expect(value, str, f"one of {what}")


def _checked_number(value: Any, what: str, finite: bool = True) -> float:
    try:
        if math.isfinite(value) or not finite:
            return float(value)
    except (TypeError, ValueError):
        pass
    raise BadResult(f"returned {value!r:.80} as {what}, not a finite number")


def checked_metrics(metrics: Mapping[str, Any]) -> dict[str, float]:
    """Return the metrics as floats. NaN means no value for this problem, and is left out."""
    numbers = {
        expect(name, str, "a metric's name"): _checked_number(
            value, f"the metric {name!r}", finite=False
        )
        for name, value in metrics.items()
    }
    return {name: value for name, value in numbers.items() if math.isfinite(value)}


def _storable(mapping: Mapping[str, Any], what: str) -> Mapping[str, Any]:
    """Return the mapping in a form that JSON can store."""
    if not isinstance(mapping, Mapping):
        raise BadResult(f"returned {mapping!r:.80} as {what}, not a mapping")
    try:
        if mapping:
            json.dumps(mapping)
        return mapping
    except TypeError:
        converted: Mapping[str, Any] = as_json(mapping)
    try:
        json.dumps(converted)
    except TypeError as error:
        raise BadResult(f"returned {what} that cannot be stored as JSON ({error})") from None
    return converted


def checked_problem(value: object) -> Problem:
    problem = expect(value, Problem)
    for segment in problem.segments:
        expect(expect(segment, Segment, "a segment").text, str, "a segment's text")
    if isinstance(problem.gold, float):
        _checked_number(problem.gold, "the gold")
    return problem


def storable_problem(problem: Problem) -> Problem:
    factors = _storable(problem.factors, "factors")
    return problem if factors is problem.factors else attrs.evolve(problem, factors=factors)


def checked_requests(yielded: object) -> Sequence[Request]:
    if isinstance(yielded, Request):
        return [yielded]
    if isinstance(yielded, list | tuple) and all(isinstance(value, Request) for value in yielded):
        return yielded
    raise BadResult(f"yielded {yielded!r:.80}, not a Request or a list of them")


def checked_completion(value: object) -> Completion:
    reply = expect(value, Completion)
    expect(reply.text, str, "a reply's text")
    _checked_number(reply.prompt_tokens + reply.completion_tokens, "a count of tokens")
    return reply


def checked_outcome(value: object) -> Outcome:
    outcome = value if isinstance(value, Outcome) else Outcome(expect(value, Completion))
    checked_completion(outcome.reply)
    _check_strings(outcome.steps or (), "the steps")
    _check_strings(outcome.context, "the context")
    if not (outcome.metrics or outcome.details):
        return outcome
    details = _storable(outcome.details, "details")
    return attrs.evolve(outcome, metrics=checked_metrics(outcome.metrics), details=details)


def checked_grade(value: object) -> Grade:
    grade = expect(value, Grade)
    _check_strings(grade.steps, "the steps")
    if not (grade.answer is None or isinstance(grade.answer, str)):
        _checked_number(grade.answer, "the answer")
        grade = attrs.evolve(grade, answer=str(grade.answer))
    if grade.correct not in (None, True, False):
        raise BadResult(f"returned {grade.correct!r:.80} as `correct`, not True, False or None")
    return grade


def checked_verdict(value: object, steps: int) -> Verdict:
    verdict = expect(value, Verdict)
    if verdict.status not in ("ok", "unchecked", "error"):
        raise BadResult(f"returned the status {verdict.status!r:.80}, not ok, unchecked or error")
    if (first_error := verdict.first_error) is not None:
        if _checked_number(first_error, "the first error") not in range(max(steps, 1)):
            raise BadResult(
                f"returned {first_error!r} as the first error of {steps} steps (numbered from 0)"
            )
        first_error = int(first_error)
    for node in verdict.graph:
        expect(node, GraphNode, "a node of its graph")
    return attrs.evolve(
        verdict,
        scores=[
            None if score is None else _checked_number(score, "a step's score")
            for score in verdict.scores
        ],
        score=None if verdict.score is None else _checked_number(verdict.score, "the score"),
        first_error=first_error,
        metrics=checked_metrics(verdict.metrics),
        details=_storable(verdict.details, "details"),
        chances=(),
        votes=(),
    )
