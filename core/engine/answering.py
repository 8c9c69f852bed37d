"""The steps for one problem: hold the conversation, grade the reply, and score the trace."""

from collections.abc import Generator, Mapping, Sequence
from typing import Any, TypeVar

import attrs

from reasonlab.core.api.bases import BaseBackend, BaseFormat, BaseIntervention, BaseShift, adapt
from reasonlab.core.api.cells import Cell
from reasonlab.core.api.errors import InputError, ReasonlabError
from reasonlab.core.api.faults import Blame, PluginFailure
from reasonlab.core.api.messages import Backend, Completion, Conversation, Message, Request
from reasonlab.core.api.problems import UNDETERMINED, Outcome, Problem, Segment
from reasonlab.core.api.protocols import BatchScorer, Intervention, ModelEdit, Scorer
from reasonlab.core.api.randomness import derive_rng, derive_seed
from reasonlab.core.api.traces import LOGGED_SCORE, Status, Trace, Verdict
from reasonlab.core.api.validation import (
    checked_grade,
    checked_metrics,
    checked_outcome,
    checked_problem,
    checked_requests,
    checked_verdict,
    storable_problem,
)
from reasonlab.core.engine.faults import FailedCall
from reasonlab.core.engine.scheduler import BatchItem, Call

T = TypeVar("T")
Calls = Generator[list[Call] | BatchItem, Any, T]
"""A coroutine that yields work to the scheduler, and returns a T."""


class _CallFailed(ReasonlabError):
    """A model call returned an error."""


class _Exchange:
    """Relays a plugin's requests to the scheduler, and records the turns and token usage."""

    def __init__(
        self, model: Backend | None, *seed_parts: str | int, history: tuple[Message, ...] = ()
    ) -> None:
        self._model = model
        self._history = history
        self._seed_parts = seed_parts
        self._transcript: list[str] = []
        self.turns: list[dict[str, Any]] = []
        self.usage = {"calls": 0, "prompt_tokens": 0, "completion_tokens": 0}

    def relay(self, conversation: T | Conversation[T]) -> Calls[T]:
        """Run a conversation and return its result. Return non-coroutines unchanged."""
        if not isinstance(conversation, Generator):
            return conversation
        to_send: Any = None
        while True:
            try:
                yielded = conversation.send(to_send)
            except StopIteration as end:
                result: T = end.value
                return result
            requests = list(map(self._with_history, checked_requests(yielded)))
            replies = yield [self._to_call(request) for request in requests]
            for request, reply in zip(requests, replies, strict=True):
                self._record(request, reply)
            for reply in replies:
                if reply.error is not None and not reply.unsupported:
                    conversation.close()
                    if isinstance(reply, FailedCall):
                        raise reply.failure
                    raise _CallFailed(reply.error)
            to_send = replies[0] if isinstance(yielded, Request) else replies

    def _with_history(self, request: Request) -> Request:
        """Prepend the problem's earlier turns, if the request is for the cell's model."""
        if not self._history or request.model:
            return request
        first, *rest = request.messages
        if first.role != "system":
            return attrs.evolve(request, messages=(*self._history, first, *rest))
        # Most chat templates take one system message, at the start.
        earlier = list(self._history)
        if earlier[0].role == "system":
            first = Message("system", f"{earlier.pop(0).content}\n\n{first.content}")
        return attrs.evolve(request, messages=(first, *earlier, *rest))

    def _to_call(self, request: Request) -> Call:
        """Pair a request with its model, and fill in its seed."""
        model = request.model or self._model
        if model is None:
            raise ReasonlabError("A scorer's request must name its model: Request(..., model=...).")
        messages = request.messages
        if not request.tools:
            messages = tuple(map(_as_text, messages))
        elif not adapt(model, BaseBackend).takes_tools:
            raise InputError(f"Model {model.name!r} cannot be offered tools. Choose one that can.")
        seed = derive_seed(*self._seed_parts, len(messages), request.sample)
        return model, attrs.evolve(request, messages=messages, model=None, seed=seed)

    def _record(self, request: Request, reply: Completion) -> None:
        sent = [f"{message.role}:{message.content}" for message in request.messages]
        # A request that continues the last one adds only its new messages to the record.
        continues = sent[: len(self._transcript)] == self._transcript
        recorded = len(self._transcript) if continues else 0
        if recorded:
            # The intervention may have found a tool call in the text of the last reply.
            self.turns[-1] |= request.messages[recorded - 1].to_json()
        self.turns += [message.to_json() for message in request.messages[recorded:]]
        self._transcript = [*sent, f"assistant:{reply.text}"] if reply.error is None else []
        self.usage["calls"] += 1
        self.usage["prompt_tokens"] += reply.prompt_tokens
        self.usage["completion_tokens"] += reply.completion_tokens
        for key in ("thinking_tokens", "cached_tokens"):
            if count := getattr(reply, key):
                self.usage[key] = self.usage.get(key, 0) + count
        if reply.error is None:
            self.turns.append(reply.message.to_json())


def _as_text(message: Message) -> Message:
    """Return the message as plain text, for a request that offers no tools."""
    if message.role == "tool":
        return Message("user", message.content)
    if not (message.tool_calls or message.reasoning):
        return message
    return Message(message.role, message.content or "\n".join(map(str, message.tool_calls)))


def rewrite(
    shifts: Sequence[Any], model: Backend | None, problem: Problem, seed: int
) -> Calls[Problem | Completion | None]:
    """Apply `ModelEdit`s. Return the problem, None if it is skipped, or a failed completion."""
    for shift in shifts:
        seed_parts = (seed, shift.name, problem.source_id or problem.id)
        try:
            with Blame("Shift", shift):
                conversation = shift.rewrite(problem, derive_rng(*seed_parts))
                edited = yield from _Exchange(model, *seed_parts).relay(conversation)
                edited = None if edited is None else checked_problem(edited)
        except PluginFailure as failure:
            return FailedCall.of(failure)
        except _CallFailed as failure:
            return Completion(error=f"Shift {shift.name!r}: {failure}")
        if edited is None:
            return None
        problem = attrs.evolve(edited, id=problem.id, source_id=problem.source_id)
    return problem


def model_edits(shifts: Sequence[Any]) -> list[Any]:
    return [shift for shift in shifts if isinstance(shift, ModelEdit)]


def rewrite_and_answer(
    cell: Cell,
    intervention: Intervention,
    model: Backend,
    problem: Problem,
    extra_metrics: Mapping[str, float],
) -> Calls[Trace | None]:
    """Apply the cell's `ModelEdit`s, then `answer`. Return None if the problem is skipped."""
    if isinstance(problem.structure, PluginFailure):
        return _failed_trace({"cell_id": cell.id, **problem.to_json()}, problem.structure)
    edited = yield from rewrite(model_edits(cell.shifts), model, problem, cell.seed)
    if isinstance(edited, FailedCall):
        return _failed_trace({"cell_id": cell.id, **problem.to_json()}, edited.failure)
    if isinstance(edited, Completion):
        # Recording a call makes a resumed run retry the problem.
        usage = {"calls": 1, "prompt_tokens": 0, "completion_tokens": 0}
        fields = {"cell_id": cell.id, **problem.to_json(), "usage": usage}
        return Trace(**fields, status="error", error=edited.error)
    if edited is None:
        return None
    return (yield from answer(cell, intervention, model, edited, extra_metrics))


def answer(
    cell: Cell,
    intervention: Intervention,
    model: Backend,
    problem: Problem,
    extra_metrics: Mapping[str, float],
) -> Calls[Trace]:
    """Ask the model a problem and grade the reply. `extra_metrics` are added to the trace."""
    exchange = _Exchange(model, cell.seed, "model", problem.id, history=problem.history)
    rng = derive_rng(cell.seed, intervention.name, problem.id)
    fields = {"cell_id": cell.id, **problem.to_json(), "usage": exchange.usage}
    # The last component to produce the problem is responsible for its factors.
    if cell.shifts:
        blame_source = Blame("Shift", cell.shifts[-1])
    else:
        blame_source = Blame("Generator", cell.generator)
    try:
        with blame_source:
            fields["factors"] = storable_problem(problem).factors
        try:
            with Blame("Intervention", intervention):
                conversation: Any = intervention.converse(problem, rng)
                outcome = checked_outcome((yield from exchange.relay(conversation)))
                turns = [turn.to_json() for turn in outcome.turns]
        except _CallFailed as failure:
            outcome, turns = Outcome(Completion(error=str(failure))), []
        fields["turns"] = [*turns, *exchange.turns]
        reasoning = adapt(intervention, BaseIntervention).reasoning
        trace = yield from _grade(fields, problem, outcome, reasoning, cell.seed, extra_metrics)
        if trace.status == "error":
            return trace
        for shift in cell.shifts:
            with Blame("Shift", shift):
                if observed := adapt(shift, BaseShift).observe(problem, trace):
                    trace = attrs.evolve(
                        trace, metrics={**trace.metrics, **checked_metrics(observed)}
                    )
    except PluginFailure as failure:
        return _failed_trace({"turns": exchange.turns, **fields}, failure)
    return trace


def _failed_trace(
    known_fields: Mapping[str, Any], failure: PluginFailure, response: str = ""
) -> Trace:
    # The factors are dropped, because storing them may be what failed.
    fields = {**known_fields, "factors": {}, "response": response, "details": failure.details}
    return Trace(**fields, status="error", error=str(failure))


def failures_of(trace: Trace) -> list[PluginFailure]:
    """Return the plugin failures that are recorded in a trace and its verdicts."""
    errors = [(trace.error, trace.details)]
    for verdict in trace.verdicts.values():
        errors.append((verdict.details.get("failed_call"), verdict.details))
    return [
        PluginFailure(str(message), details["failed_plugin"], details["traceback"])
        for message, details in errors
        if "failed_plugin" in details
    ]


def regrade(trace: Trace, form: Any, reasoning: bool, seed: int) -> Calls[Trace]:
    """Grade a stored trace again with another answer format, keeping its steps."""
    if trace.gold == UNDETERMINED:
        # An unanswerable variant is graded on whether the reply says that it is unanswerable. An
        # answer format cannot tell that, so the grade is kept.
        return attrs.evolve(trace, verdicts={})
    problem = Problem(
        id=trace.id,
        source_id=trace.source_id,
        segments=(Segment("question", trace.question),),
        format=form,
        gold=trace.gold,
        other_golds=trace.other_golds,
        gold_steps=trace.gold_steps,
        gold_follows=trace.gold_follows,
        factors=trace.factors,
        choices=trace.choices,
    )
    problem = adapt(form, BaseFormat).adopt(problem)
    outcome = Outcome(
        Completion(trace.response, truncated=trace.status == "truncated", logprobs=trace.logprobs),
        metrics={name: value for name, value in trace.metrics.items() if name == LOGGED_SCORE},
        details=trace.details,
        context=trace.context,
        steps=trace.steps,
        channels=trace.channels,
        samples=trace.samples,
        labels=trace.labels,
    )
    fields = {"cell_id": trace.cell_id, **problem.to_json()}
    fields |= {"usage": dict(trace.usage), "turns": trace.turns}
    return (yield from _grade(fields, problem, outcome, reasoning, seed, {}))


def _grade(
    fields: dict[str, Any],
    problem: Problem,
    outcome: Outcome,
    reasoning: bool,
    seed: int,
    extra_metrics: Mapping[str, float],
) -> Calls[Trace]:
    """Grade an outcome and build its trace. `fields` are the trace's fields known so far."""
    reply, form = outcome.reply, adapt(problem.format, BaseFormat)
    fields["prose"] = form.prose
    if reply.error is not None:
        return Trace(**fields, status="error", error=reply.error)
    exchange = _Exchange(None, seed, problem.format.name, problem.id)
    try:
        with Blame("Format", problem.format):
            grading = form.grade_reply(problem, reply, reasoning)
            grade = checked_grade((yield from exchange.relay(grading)))
            metrics = checked_metrics(grade.metrics)
    except _CallFailed as failure:
        fields["usage"]["calls"] += exchange.usage["calls"]
        return Trace(**fields, response=reply.full_text, status="error", error=str(failure))
    except PluginFailure as failure:
        return _failed_trace(fields, failure, reply.full_text)
    status: Status = "ok" if grade.answer is not None else "no_answer"
    if reply.truncated:
        status = "truncated"
    step_source = grade if outcome.steps is None else outcome
    steps = step_source.steps or ()
    is_graded = grade.correct is not None if grade.how else problem.gold is not None
    context_segments = [segment.text for segment in problem.segments if segment.role == "context"]
    correct = (bool(grade.correct) and status == "ok") if is_graded else None
    return Trace(
        **fields,
        context=(*(turn.content for turn in problem.history), *context_segments, *outcome.context),
        labels=outcome.labels,
        response=reply.full_text,
        steps=steps,
        channels=step_source.channels or reply.channels_of(steps),
        logprobs=reply.logprobs,
        samples=outcome.samples,
        answer=grade.answer,
        correct=correct,
        graded_by="cut off" if reply.truncated else grade.how,
        guessed=grade.guess and not reply.truncated,
        status=status,
        metrics={**metrics, **outcome.metrics, **checked_metrics(extra_metrics)},
        details=outcome.details,
    )


def score(trace: Trace, scorers: Mapping[str, Scorer], seed: int) -> Calls[Trace]:
    """Add each scorer's verdict to a trace."""
    verdicts = dict(trace.verdicts)
    for label, scorer in scorers.items():
        view, exchange = trace.as_seen_by(scorer), _Exchange(None, seed, scorer.name, trace.id)
        result: Any = None
        try:
            with Blame("Scorer", scorer):
                if not issubclass(type(scorer), BatchScorer):
                    result = scorer.score(view)
                else:
                    result = yield BatchItem(scorer, view)
                    if isinstance(result, PluginFailure):
                        raise result
                verdict = checked_verdict((yield from exchange.relay(result)), len(trace.steps))
        except _CallFailed as failure:
            verdict = Verdict(status="error", details={"failed_call": str(failure)})
        except PluginFailure as failure:
            verdict = Verdict(
                status="error", details={"failed_call": str(failure), **failure.details}
            )
        if isinstance(result, Generator):
            verdict = attrs.evolve(verdict, details={**verdict.details, "usage": exchange.usage})
        verdicts[label] = verdict
    return attrs.evolve(trace, verdicts=verdicts)
