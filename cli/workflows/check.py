"""Scoring responses in memory, without writing a run directory."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import attrs

from reasonlab.cli.workflows.records import is_table, json_lines, records_of
from reasonlab.core.api.errors import InputError
from reasonlab.core.api.messages import Completion, Message
from reasonlab.core.api.options import models_in
from reasonlab.core.api.problems import Problem
from reasonlab.core.api.traces import Trace, Verdict
from reasonlab.core.engine import answering
from reasonlab.core.engine.preflight import check_components
from reasonlab.core.engine.scheduler import Job
from reasonlab.core.engine.tasks import Caller
from reasonlab.core.store.cache import CallCache, cache_folder
from reasonlab.plugins.toolkit.answers import steps_of_reply
from reasonlab.plugins.toolkit.data import messages_in, read_chat
from reasonlab.plugins.toolkit.graph import Coverage
from reasonlab.registry.building import Builder
from reasonlab.registry.discovery import Registry

_GOLD_FIELDS = ("gold", "other_golds", "gold_steps", "choices")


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
            _response_in(row) if responses is None else responses[index],
            row.get("context") or context,
            row.get("samples") or (samples[index] if samples else ()),
        )
        traces.append(attrs.evolve(trace, id=str(index)))
    return traces


def _response_in(row: Mapping[str, Any]) -> Any:
    return row.get("response") if row.get("steps") is None else row["steps"]


def _gold_fields(questions: Sequence[Any], golds: Any) -> list[dict[str, Any]]:
    """Return the fields by which each item of a batch is graded."""
    rows = [item if isinstance(item, Mapping) else {} for item in questions]
    fields = [{key: row[key] for key in _GOLD_FIELDS if key in row} for row in rows]
    if golds is None:
        return fields
    if isinstance(golds, str | Mapping) or not hasattr(golds, "__len__") or len(golds) != len(rows):
        raise InputError(f"A batch of {len(rows)} questions needs a list of as many golds.")
    return [own | {"gold": gold} for own, gold in zip(fields, golds, strict=True)]


def _graded(
    traces: Sequence[Trace], gold_fields: Sequence[Mapping[str, Any]], registry: Registry
) -> list[Trace]:
    """Grade the traces that have a gold. The reader of files reads it, as it does for `audit`."""
    if all(fields.get("gold") is None for fields in gold_fields):
        return list(traces)
    rows = [
        {"question": trace.question.strip() or "?", **fields}
        for trace, fields in zip(traces, gold_fields, strict=True)
    ]
    with TemporaryDirectory() as folder:
        path = Path(folder, "golds.jsonl")
        path.write_bytes(json_lines(rows))
        generator = Builder(registry).build_one("generator", {"name": "file", "path": path})
        try:
            problems = list(generator.generate(0, "test"))
        except InputError as error:
            raise InputError(str(error).replace(f"{path}, line ", "Question ")) from None
    return [_with_grade(trace, problem) for trace, problem in zip(traces, problems, strict=True)]


def _with_grade(trace: Trace, problem: Problem) -> Trace:
    if problem.gold is None:
        return trace
    grade = problem.format.grade(problem, trace.response, True)
    return attrs.evolve(
        trace,
        gold=problem.gold,
        other_golds=problem.other_golds,
        gold_steps=problem.gold_steps,
        choices=problem.choices,
        prose=True,
        answer=grade.answer,
        correct=None if grade.how and grade.correct is None else bool(grade.correct),
        graded_by=grade.how,
        guessed=grade.guess,
    )


def _with_details(verdict: Verdict, trace: Trace) -> Verdict:
    """Add how much of the trace was checked, and its grade if it has a gold."""
    details = dict(verdict.details)
    if "checked" not in details:
        details["checked"] = str(Coverage.of(trace, verdict))
    if trace.gold is not None:
        details |= {"answer": trace.answer, "correct": trace.correct, "guessed": trace.guessed}
    return attrs.evolve(verdict, details=details)


def check(
    question: Any,
    response: Any,
    context: Any,
    samples: Any,
    kind: str,
    scorer_spec: Any,
    registry: Registry,
    gold: Any = None,
) -> Verdict | list[Verdict]:
    """Return a scorer's verdict on a response, or a list of verdicts for a batch."""
    scorer = _cached_scorer(kind, scorer_spec, registry) if isinstance(scorer_spec, str) else None
    if scorer is None:
        scorer = _build_scorer(kind, scorer_spec, registry)
    if is_table(question):
        question = records_of(question)
    if isinstance(question, list | tuple) and not _is_chat(question):
        traces = _make_traces(question, response, context, samples)
        return _score(_graded(traces, _gold_fields(question, gold), registry), scorer)
    trace = _make_trace(question, response, context, samples)
    (trace,) = _graded([trace], [{"gold": gold}], registry)
    verdict = scorer.score(trace if trace.gold is None else trace.as_seen_by(scorer))
    if isinstance(verdict, Verdict):
        return _with_details(verdict, trace)
    return _score([trace], scorer)[0]


def _score(traces: Sequence[Trace], scorer: Any) -> list[Verdict]:
    verdicts: dict[int, Verdict] = {}

    def job(index: int, trace: Trace) -> Job:
        verdicts[index] = (yield from answering.score(trace, {"": scorer}, 0)).verdicts[""]

    jobs = (job(index, trace) for index, trace in enumerate(traces))
    Caller({}, CallCache(cache_folder()), reuse=False).drive(jobs)
    return [_with_details(verdicts[index], trace) for index, trace in enumerate(traces)]
