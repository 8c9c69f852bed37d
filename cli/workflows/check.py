"""Scoring responses that a program holds, with nothing written."""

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
from reasonlab.plugins.toolkit.data import Exchange, read_messages
from reasonlab.registry.building import Builder
from reasonlab.registry.discovery import Registry


@lru_cache(maxsize=16)
def _ready(kind: str, given: str, registry: Registry) -> Any:
    """A scorer by name, kept for the next call unless it asks a model, whose key may change."""
    scorer = _built(kind, given, registry)
    return None if models_in(scorer) else scorer


def _built(kind: str, given: Any, registry: Registry) -> Any:
    scorer = Builder(registry).build_one(kind, given)
    check_components(scorer)
    return scorer


def _is_chat(value: Any) -> bool:
    first = value[0] if isinstance(value, list | tuple) and value else None
    return isinstance(first, Message) or (
        isinstance(first, Mapping) and ("role" in first or "from" in first)
    )


def _texts(value: Any, what: str) -> tuple[str, ...]:
    texts = (value,) if isinstance(value, str) else value
    if not isinstance(texts, Sequence) or not all(isinstance(text, str) for text in texts):
        raise InputError(f"{what} must be text, or a list of texts.")
    return tuple(texts)


def _trace(question: Any, response: Any, context: Any, samples: Any) -> Trace:
    known: dict[str, Any] = {"cell_id": "", "id": "", "context": _texts(context, "The context")}
    known["samples"] = _texts(samples, "The samples")
    if _is_chat(question) or _is_chat(response):
        turns = read_messages(question) if _is_chat(question) else [Message("user", question)]
        if response is not None:
            said = (
                response
                if _is_chat(response)
                else [Message("assistant", "\n\n".join(_texts(response, "The response")))]
            )
            turns += read_messages(said)
        exchange = Exchange.of(turns)
        if (outcome := exchange.outcome) is None:
            raise InputError("The messages end with the user's, so there is no reply to check.")
        steps, channels = (
            (outcome.steps, outcome.channels) if outcome.steps else steps_of_reply(outcome.reply)
        )
        known |= {
            "context": (*known["context"], *outcome.context),
            "turns": [turn.to_json() for turn in turns],
        }
        return Trace(
            **known,
            question=exchange.question,
            response=outcome.reply.full_text,
            steps=steps,
            channels=channels,
        )
    if not isinstance(question, str):
        raise InputError("The question must be text, or a list of messages.")
    if isinstance(response, str):
        steps, channels = steps_of_reply(Completion(response))
        return Trace(**known, question=question, response=response, steps=steps, channels=channels)
    steps = _texts(response, "The response")
    return Trace(**known, question=question, response="\n".join(steps), steps=steps)


def _batch(questions: Sequence[Any], responses: Any, context: Any, samples: Any) -> list[Trace]:
    for what, given in (("responses", responses), ("lists of samples", samples or None)):
        if given is not None and (isinstance(given, str) or len(given) != len(questions)):
            raise InputError(f"A batch of {len(questions)} questions needs as many {what}.")
    traces = []
    for at, item in enumerate(questions):
        row = dict(item) if isinstance(item, Mapping) else {"question": item}
        trace = _trace(
            row.get("messages") or row.get("question"),
            row.get("steps", row.get("response")) if responses is None else responses[at],
            row.get("context") or context,
            row.get("samples") or (samples[at] if samples else ()),
        )
        traces.append(attrs.evolve(trace, id=str(at)))
    return traces


def check(
    question: Any,
    response: Any,
    context: Any,
    samples: Any,
    kind: str,
    given: Any,
    registry: Registry,
) -> Verdict | list[Verdict]:
    """The verdict of one scorer on a response, or a list of them on a batch."""
    scorer = (isinstance(given, str) and _ready(kind, given, registry)) or _built(
        kind, given, registry
    )
    if isinstance(question, list | tuple) and not _is_chat(question):
        return _score(_batch(question, response, context, samples), scorer)
    trace = _trace(question, response, context, samples)
    verdict = scorer.score(trace)
    return verdict if isinstance(verdict, Verdict) else _score([trace], scorer)[0]


def _score(traces: Sequence[Trace], scorer: Any) -> list[Verdict]:
    verdicts: dict[int, Verdict] = {}

    def job(at: int, trace: Trace) -> Job:
        verdicts[at] = (yield from answering.score(trace, {"": scorer}, 0)).verdicts[""]

    jobs = (job(at, trace) for at, trace in enumerate(traces))
    Caller({}, CallCache(cache_folder()), reuse=False).drive(jobs)
    return [verdicts[at] for at in range(len(traces))]
