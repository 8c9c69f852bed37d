"""Scoring responses in memory, without writing a run directory."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import attrs

from reasonlab.core.api.errors import InputError
from reasonlab.core.api.messages import Completion, Message
from reasonlab.core.api.options import models_in
from reasonlab.core.api.traces import Trace, Verdict
from reasonlab.core.engine import answering
from reasonlab.core.engine.preflight import check_components
from reasonlab.core.engine.scheduler import Job
from reasonlab.core.engine.tasks import Caller
from reasonlab.core.store.cache import CallCache, cache_folder
from reasonlab.plugins.toolkit.answers import steps_of_reply
from reasonlab.plugins.toolkit.data import messages_in, read_chat
from reasonlab.registry.building import Builder
from reasonlab.registry.discovery import Registry


@lru_cache(maxsize=16)
def _cached_scorer(kind: str, scorer_spec: str, registry: Registry) -> Any:
    """Return a cached scorer, or None if it calls a model, since the API key may change."""
    scorer = _build_scorer(kind, scorer_spec, registry)
    return None if models_in(scorer) else scorer


def _build_scorer(kind: str, scorer_spec: Any, registry: Registry) -> Any:
    scorer = Builder(registry).build_one(kind, scorer_spec)
    check_components(scorer)
    return scorer


def _is_chat(value: Any) -> bool:
    if not isinstance(value, list | tuple):
        return isinstance(value, Mapping) and messages_in(value) is not None
    first = value[0] if value else None
    if isinstance(first, Mapping) and ("role" in first or "from" in first):
        return True
    return isinstance(first, Mapping | Message) and messages_in(value) is not None


def _as_texts(value: Any, what: str) -> tuple[str, ...]:
    texts = (value,) if isinstance(value, str) else value
    if not isinstance(texts, Sequence) or not all(isinstance(text, str) for text in texts):
        raise InputError(f"{what} must be text, or a list of texts.")
    return tuple(texts)


def _make_trace(question: Any, response: Any, context: Any, samples: Any) -> Trace:
    fields: dict[str, Any] = {"cell_id": "", "id": "", "context": _as_texts(context, "The context")}
    fields["samples"] = _as_texts(samples, "The samples")
    if _is_chat(question) or _is_chat(response):
        if response is not None and not _is_chat(response):
            response = "\n\n".join(_as_texts(response, "The response"))
        exchange = read_chat(question, response)
        if exchange is None or (outcome := exchange.outcome) is None:
            raise InputError(
                "The messages have none from the assistant, so there is no reply to check."
            )
        steps, channels = (
            (outcome.steps, outcome.channels) if outcome.steps else steps_of_reply(outcome.reply)
        )
        fields |= {
            "context": (*fields["context"], *outcome.context),
            "turns": [turn.to_json() for turn in exchange.turns],
        }
        return Trace(
            **fields,
            question=exchange.question,
            response=outcome.reply.full_text,
            steps=steps,
            channels=channels,
        )
    if not isinstance(question, str):
        raise InputError("The question must be text, or a list of messages.")
    if isinstance(response, str):
        steps, channels = steps_of_reply(Completion(response))
        return Trace(**fields, question=question, response=response, steps=steps, channels=channels)
    steps = _as_texts(response, "The response")
    return Trace(**fields, question=question, response="\n".join(steps), steps=steps)


def _make_traces(
    questions: Sequence[Any], responses: Any, context: Any, samples: Any
) -> list[Trace]:
    for what, values in (("responses", responses), ("lists of samples", samples or None)):
        if values is not None and (isinstance(values, str) or len(values) != len(questions)):
            raise InputError(f"A batch of {len(questions)} questions needs as many {what}.")
    traces = []
    for index, item in enumerate(questions):
        row = dict(item) if isinstance(item, Mapping) else {"question": item}
        if "question" not in row and _is_chat(item):
            row["messages"] = item
        trace = _make_trace(
            row.get("messages") or row.get("question"),
            row.get("steps", row.get("response")) if responses is None else responses[index],
            row.get("context") or context,
            row.get("samples") or (samples[index] if samples else ()),
        )
        traces.append(attrs.evolve(trace, id=str(index)))
    return traces


def check(
    question: Any,
    response: Any,
    context: Any,
    samples: Any,
    kind: str,
    scorer_spec: Any,
    registry: Registry,
) -> Verdict | list[Verdict]:
    """Return a scorer's verdict on a response, or a list of verdicts for a batch."""
    scorer = _cached_scorer(kind, scorer_spec, registry) if isinstance(scorer_spec, str) else None
    if scorer is None:
        scorer = _build_scorer(kind, scorer_spec, registry)
    if isinstance(question, list | tuple) and not _is_chat(question):
        return _score(_make_traces(question, response, context, samples), scorer)
    trace = _make_trace(question, response, context, samples)
    verdict = scorer.score(trace)
    return verdict if isinstance(verdict, Verdict) else _score([trace], scorer)[0]


def _score(traces: Sequence[Trace], scorer: Any) -> list[Verdict]:
    verdicts: dict[int, Verdict] = {}

    def job(index: int, trace: Trace) -> Job:
        verdicts[index] = (yield from answering.score(trace, {"": scorer}, 0)).verdicts[""]

    jobs = (job(index, trace) for index, trace in enumerate(traces))
    Caller({}, CallCache(cache_folder()), reuse=False).drive(jobs)
    return [verdicts[index] for index in range(len(traces))]
