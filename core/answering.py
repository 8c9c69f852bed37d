"""The life of one problem: converse, grade, score."""

import math
from collections.abc import Generator, Mapping
from typing import Any, TypeVar

import attrs

from reasonlab.core.errors import ReasonlabError
from reasonlab.core.experiment import Cell
from reasonlab.core.protocols import Backend, Conversation, Scorer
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
        return model, Request(
            request.messages, request.temperature, request.max_tokens, request.sample, None, seed
        )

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


def answer(
    cell: Cell, model: Backend, problem: Problem, extra: Mapping[str, float]
) -> Calls[Trace]:
    """Put a problem to the model and grade the reply. `extra` joins the trace's metrics."""
    intervention = cell.intervention
    exchange = _Exchange(model, cell.seed, "model", problem.id)
    known = {"cell_id": cell.id, **problem.to_json(), "usage": exchange.usage}
    rng = derive_rng(cell.seed, intervention.name, problem.id)
    try:
        result = yield from exchange.relay(intervention.converse(problem, rng))
    except _CallFailed as failure:
        return Trace(**known, turns=exchange.turns, status="error", error=str(failure))
    outcome = result if isinstance(result, Outcome) else Outcome(result)
    response = outcome.reply.full_text
    grade = problem.format.grade(problem, response, getattr(intervention, "reasoning", True))
    status: Status = "ok" if grade.answer is not None else "no_answer"
    if outcome.reply.truncated:
        status = "truncated"
    return Trace(
        **known,
        turns=exchange.turns,
        response=response,
        steps=grade.steps,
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
        result = scorer.score(
            trace if getattr(scorer, "reads_gold", False) else trace.without_gold()
        )
        if not isinstance(result, Verdict):
            exchange = _Exchange(None, seed, scorer.name, trace.id)
            try:
                result = yield from exchange.relay(result)
            except _CallFailed as failure:
                result = Verdict(status="error", details={"failed_call": str(failure)})
            result = attrs.evolve(result, details={**result.details, "usage": exchange.usage})
        verdicts[label] = attrs.evolve(result, metrics=_finite(result.metrics))
    return attrs.evolve(trace, verdicts=verdicts)


def _finite(metrics: Mapping[str, float]) -> dict[str, float]:
    return {name: float(value) for name, value in metrics.items() if math.isfinite(value)}
