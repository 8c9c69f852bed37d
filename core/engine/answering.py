"""The life of one problem: converse, grade, score."""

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


class _CallFailed(ReasonlabError):
    pass


class _Exchange:
    """Relays a plugin's conversation to the scheduler, and keeps its record."""

    def __init__(
        self, model: Backend | None, *seed_parts: str | int, history: tuple[Message, ...] = ()
    ) -> None:
        self._model = model
        self._history = history
        self._seed_parts = seed_parts
        self._thread: list[str] = []
        self.turns: list[dict[str, Any]] = []
        self.usage = {"calls": 0, "prompt_tokens": 0, "completion_tokens": 0}

    def relay(self, conversation: T | Conversation[T]) -> Calls[T]:
        """Its result. What is no coroutine is taken to be the result already."""
        if not isinstance(conversation, Generator):
            return conversation
        answer: Any = None
        while True:
            try:
                asked = conversation.send(answer)
            except StopIteration as end:
                result: T = end.value
                return result
            requests = list(map(self._in_context, checked_requests(asked)))
            replies = yield [self._address(request) for request in requests]
            for request, reply in zip(requests, replies, strict=True):
                self._record(request, reply)
            for reply in replies:
                if reply.error is not None and not reply.unsupported:
                    conversation.close()
                    raise (
                        reply.failure if isinstance(reply, FailedCall) else _CallFailed(reply.error)
                    )
            answer = replies[0] if isinstance(asked, Request) else replies

    def _in_context(self, request: Request) -> Request:
        """A request to the cell's model, after the turns that came before the question."""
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

    def _address(self, request: Request) -> Call:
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
        known = len(self._thread) if sent[: len(self._thread)] == self._thread else 0
        if known:
            # The intervention may have found a tool call in the text of the last reply.
            self.turns[-1] |= request.messages[known - 1].to_json()
        self.turns += [message.to_json() for message in request.messages[known:]]
        self._thread = [*sent, f"assistant:{reply.text}"] if reply.error is None else []
        self.usage["calls"] += 1
        self.usage["prompt_tokens"] += reply.prompt_tokens
        self.usage["completion_tokens"] += reply.completion_tokens
        if reply.error is None:
            self.turns.append(reply.message.to_json())


def _as_text(message: Message) -> Message:
    if message.role == "tool":
        return Message("user", message.content)
    plain = not (message.tool_calls or message.reasoning)
    written = message.content or "\n".join(map(str, message.tool_calls))
    return message if plain else Message(message.role, written)


def rewrite(
    shifts: Sequence[Any], model: Backend | None, problem: Problem, seed: int
) -> Calls[Problem | Completion | None]:
    """A problem after these `ModelEdit`s, None if one skips it, or else the reply that failed."""
    for shift in shifts:
        key = (seed, shift.name, problem.source_id or problem.id)
        try:
            with Blame("Shift", shift):
                asking = shift.rewrite(problem, derive_rng(*key))
                edited = yield from _Exchange(model, *key).relay(asking)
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
    extra: Mapping[str, float],
) -> Calls[Trace | None]:
    """`answer`, after the cell's `ModelEdit`s. It gives None if one of them skips the problem."""
    if isinstance(problem.structure, PluginFailure):
        return _failed({"cell_id": cell.id, **problem.to_json()}, problem.structure)
    edited = yield from rewrite(model_edits(cell.shifts), model, problem, cell.seed)
    if isinstance(edited, FailedCall):
        return _failed({"cell_id": cell.id, **problem.to_json()}, edited.failure)
    if isinstance(edited, Completion):
        # With a call on record, a resumed run tries the problem again.
        usage = {"calls": 1, "prompt_tokens": 0, "completion_tokens": 0}
        known = {"cell_id": cell.id, **problem.to_json(), "usage": usage}
        return Trace(**known, status="error", error=edited.error)
    if edited is None:
        return None
    return (yield from answer(cell, intervention, model, edited, extra))


def answer(
    cell: Cell,
    intervention: Intervention,
    model: Backend,
    problem: Problem,
    extra: Mapping[str, float],
) -> Calls[Trace]:
    """Put a problem to the model and grade the reply. `extra` joins the trace's metrics."""
    exchange = _Exchange(model, cell.seed, "model", problem.id, history=problem.history)
    rng = derive_rng(cell.seed, intervention.name, problem.id)
    known = {"cell_id": cell.id, **problem.to_json(), "usage": exchange.usage}
    try:
        with Blame("Shift" if cell.shifts else "Generator", (cell.generator, *cell.shifts)[-1]):
            known["factors"] = storable_problem(problem).factors
        try:
            with Blame("Intervention", intervention):
                conversation: Any = intervention.converse(problem, rng)
                outcome = checked_outcome((yield from exchange.relay(conversation)))
                turns = [turn.to_json() for turn in outcome.turns]
        except _CallFailed as failure:
            outcome, turns = Outcome(Completion(error=str(failure))), []
        known["turns"] = [*turns, *exchange.turns]
        reasoning = adapt(intervention, BaseIntervention).reasoning
        trace = yield from _graded(known, problem, outcome, reasoning, cell.seed, extra)
        for shift in cell.shifts if trace.status != "error" else ():
            with Blame("Shift", shift):
                if observed := adapt(shift, BaseShift).observe(problem, trace):
                    trace = attrs.evolve(
                        trace, metrics={**trace.metrics, **checked_metrics(observed)}
                    )
    except PluginFailure as failure:
        return _failed({"turns": exchange.turns, **known}, failure)
    return trace


def _failed(known: Mapping[str, Any], failure: PluginFailure, response: str = "") -> Trace:
    # The factors may be what could not be stored.
    fields = {**known, "factors": {}, "response": response, "details": failure.details}
    return Trace(**fields, status="error", error=str(failure))


def failures_of(trace: Trace) -> list[PluginFailure]:
    """The faults of plugins that a trace records."""
    holders = [(trace.error, trace.details)]
    holders += [(one.details.get("failed_call"), one.details) for one in trace.verdicts.values()]
    return [
        PluginFailure(str(message), details["failed_plugin"], details["traceback"])
        for message, details in holders
        if "failed_plugin" in details
    ]


def regrade(trace: Trace, form: Any, reasoning: bool, seed: int) -> Calls[Trace]:
    """A stored trace, graded again by another answer format. Its steps stay as they were cut."""
    if trace.gold == UNDETERMINED and trace.source_id:
        # Its grade is of whether the reply says so, which no format for answers can tell.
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
    known = {"cell_id": trace.cell_id, **problem.to_json()}
    known |= {"usage": dict(trace.usage), "turns": trace.turns}
    return (yield from _graded(known, problem, outcome, reasoning, seed, {}))


def _graded(
    known: dict[str, Any],
    problem: Problem,
    outcome: Outcome,
    reasoning: bool,
    seed: int,
    extra: Mapping[str, float],
) -> Calls[Trace]:
    reply, form = outcome.reply, adapt(problem.format, BaseFormat)
    known["prose"] = form.prose
    if reply.error is not None:
        return Trace(**known, status="error", error=reply.error)
    exchange = _Exchange(None, seed, problem.format.name, problem.id)
    try:
        with Blame("Format", problem.format):
            grading = form.grade_reply(problem, reply, reasoning)
            grade = checked_grade((yield from exchange.relay(grading)))
            metrics = checked_metrics(grade.metrics)
    except _CallFailed as failure:
        known["usage"]["calls"] += exchange.usage["calls"]
        return Trace(**known, response=reply.full_text, status="error", error=str(failure))
    except PluginFailure as failure:
        return _failed(known, failure, reply.full_text)
    status: Status = "ok" if grade.answer is not None else "no_answer"
    if reply.truncated:
        status = "truncated"
    cut = grade if outcome.steps is None else outcome
    steps = cut.steps or ()
    graded = grade.correct is not None if grade.how else problem.gold is not None
    shown = [segment.text for segment in problem.segments if segment.role == "context"]
    return Trace(
        **known,
        context=(*(turn.content for turn in problem.history), *shown, *outcome.context),
        labels=outcome.labels,
        response=reply.full_text,
        steps=steps,
        channels=cut.channels or reply.channels_of(steps),
        logprobs=reply.logprobs,
        samples=outcome.samples,
        answer=grade.answer,
        correct=bool(grade.correct) and status == "ok" if graded else None,
        graded_by="cut off" if reply.truncated else grade.how,
        guessed=grade.guess and not reply.truncated,
        status=status,
        metrics={**metrics, **outcome.metrics, **checked_metrics(extra)},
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
                elif isinstance(result := (yield BatchItem(scorer, view)), PluginFailure):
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
