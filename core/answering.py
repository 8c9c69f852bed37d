"""The life of one problem: converse, grade, score."""

import math
from collections.abc import Generator, Mapping, Sequence
from typing import Any, TypeVar

import attrs

from reasonlab.core.errors import ReasonlabError
from reasonlab.core.experiment import Cell
from reasonlab.core.protocols import Backend, Conversation, Intervention, Scorer
from reasonlab.core.randomness import derive_rng, derive_seed
from reasonlab.core.records import Completion, Outcome, Problem, Request, Status, Trace, Verdict
from reasonlab.core.scheduler import Call

T = TypeVar("T")
Calls = Generator[list[Call], list[Completion], T]


class _CallFailed(Exception):
    pass


class _Exchange:
    """Relays a plugin's conversation to the scheduler, and keeps its record."""

    def __init__(self, model: Backend | None, *seed_parts: str | int) -> None:
        self._model = model
        self._seed_parts = seed_parts
        self._thread: list[tuple[str, str]] = []
        self.turns: list[dict[str, Any]] = []
        self.usage = {"calls": 0, "prompt_tokens": 0, "completion_tokens": 0}

    def relay(self, conversation: Conversation[T]) -> Calls[T]:
        answer: Any = None
        while True:
            try:
                asked = conversation.send(answer)
            except StopIteration as end:
                result: T = end.value
                return result
            requests = [asked] if isinstance(asked, Request) else asked
            replies = yield [self._address(request) for request in requests]
            for request, reply in zip(requests, replies, strict=True):
                self._record(request, reply)
            for reply in replies:
                if reply.error is not None:
                    conversation.close()
                    raise _CallFailed(reply.error)
            answer = replies[0] if isinstance(asked, Request) else replies

    def _address(self, request: Request) -> Call:
        model = request.model or self._model
        if model is None:
            raise ReasonlabError("A scorer's request must name its model: Request(..., model=...).")
        seed = derive_seed(*self._seed_parts, len(request.messages), request.sample)
        return model, attrs.evolve(request, model=None, seed=seed)

    def _record(self, request: Request, reply: Completion) -> None:
        sent = [(message.role, message.content) for message in request.messages]
        # A request that continues the last one adds only its new messages to the record.
        known = len(self._thread) if sent[: len(self._thread)] == self._thread else 0
        self.turns += [{"role": role, "content": content} for role, content in sent[known:]]
        self._thread = [*sent, ("assistant", reply.text)]
        self.usage["calls"] += 1
        self.usage["prompt_tokens"] += reply.prompt_tokens
        self.usage["completion_tokens"] += reply.completion_tokens
        if reply.error is None:
            thinking = {"reasoning": reply.reasoning} if reply.reasoning else {}
            self.turns.append({"role": "assistant", "content": reply.text, **thinking})


def bound(component: T, cell: Cell) -> T:
    """An intervention or a scorer, as it applies to one cell."""
    return component.for_cell(cell) if hasattr(component, "for_cell") else component


def answer(
    cell: Cell,
    intervention: Intervention,
    model: Backend,
    problem: Problem,
    extra: Mapping[str, float],
) -> Calls[Trace]:
    """Put a problem to the model and grade the reply. `extra` joins the trace's metrics."""
    exchange = _Exchange(model, cell.seed, "model", problem.id)
    known = {"cell_id": cell.id, **problem.to_json(), "usage": exchange.usage}
    rng = derive_rng(cell.seed, intervention.name, problem.id)
    try:
        result = yield from exchange.relay(intervention.converse(problem, rng))
    except _CallFailed as failure:
        return Trace(**known, turns=exchange.turns, status="error", error=str(failure))
    outcome = result if isinstance(result, Outcome) else Outcome(result)
    known["turns"] = [*map(attrs.asdict, outcome.turns), *exchange.turns]
    if outcome.reply.error is not None:
        return Trace(**known, status="error", error=outcome.reply.error)
    shown = [segment.text for segment in problem.segments if segment.role == "context"]
    response = outcome.reply.full_text
    grade = problem.format.grade(problem, response, getattr(intervention, "reasoning", True))
    status: Status = "ok" if grade.answer is not None else "no_answer"
    if outcome.reply.truncated:
        status = "truncated"
    return Trace(
        **known,
        context=(*shown, *outcome.context),
        labels=outcome.labels,
        response=response,
        steps=grade.steps if outcome.steps is None else outcome.steps,
        answer=grade.answer,
        correct=None if problem.gold is None else bool(grade.correct) and status == "ok",
        status=status,
        metrics=_finite({**grade.metrics, **outcome.metrics, **extra}),
        details=outcome.details,
    )


def score(trace: Trace, scorers: Mapping[str, Scorer], seed: int) -> Calls[Trace]:
    """Add each scorer's verdict to a trace."""
    verdicts = dict(trace.verdicts)
    for label, scorer in scorers.items():
        result = scorer.score(trace.as_seen_by(scorer))
        if not isinstance(result, Verdict):
            exchange = _Exchange(None, seed, scorer.name, trace.id)
            try:
                result = yield from exchange.relay(result)
            except _CallFailed as failure:
                result = Verdict(status="error", details={"failed_call": str(failure)})
            result = attrs.evolve(result, details={**result.details, "usage": exchange.usage})
        verdicts[label] = attrs.evolve(result, metrics=_finite(result.metrics))
    return attrs.evolve(trace, verdicts=verdicts)


def together(conversations: Sequence[T | Conversation[T]]) -> Conversation[list[T]]:
    """Run several conversations as one, so that their requests share batches.

    Use it as `results = yield from together([...])`. A finished result passes through.
    """
    results: list[Any] = list(conversations)
    answers: dict[int, Any] = {
        at: None for at, one in enumerate(results) if isinstance(one, Generator)
    }
    while True:
        asked = {}
        for at, answer in answers.items():
            try:
                asked[at] = results[at].send(answer)
            except StopIteration as end:
                results[at] = end.value
        if not asked:
            return results
        lists = {at: [one] if isinstance(one, Request) else one for at, one in asked.items()}
        replies = iter((yield [request for requests in lists.values() for request in requests]))
        answers = {at: [next(replies) for _ in requests] for at, requests in lists.items()}
        answers |= {at: answers[at][0] for at, one in asked.items() if isinstance(one, Request)}


def _finite(metrics: Mapping[str, float]) -> dict[str, float]:
    return {name: float(value) for name, value in metrics.items() if math.isfinite(value)}
