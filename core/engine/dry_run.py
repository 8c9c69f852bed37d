"""Counting a run's calls and tokens without making any, by running it on stand-in replies."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeVar

import attrs

from reasonlab.core.api.bases import BaseBackend, adapt
from reasonlab.core.api.faults import Blame, PluginFailure
from reasonlab.core.api.messages import Backend, Completion, Request
from reasonlab.core.api.options import models_in, shorthand
from reasonlab.core.api.protocols import Scorer
from reasonlab.core.api.traces import Verdict
from reasonlab.core.engine import answering
from reasonlab.core.engine.scheduler import BatchItem
from reasonlab.core.engine.sources import TraceSource

T = TypeVar("T")

SAMPLE_SIZE = 1500
"""The maximum number of problems simulated per cell. Larger cells' counts are extrapolated."""
_CHARACTERS_PER_TOKEN = 4
_TOKENS_PER_MESSAGE = 4


@attrs.define
class _Usage:
    calls: float = 0.0
    prompt_tokens: float = 0.0
    max_completion_tokens: float = 0.0


class CallCounter:
    """Answers calls with stand-in replies, and counts them by model."""

    def __init__(self) -> None:
        self._usage: dict[str, _Usage] = {}
        # Each entry holds on to its model, so that the model's id cannot be reused.
        self._labels: dict[int, tuple[Backend, str]] = {}

    def simulate(self, calls: answering.Calls[T], stand_in: str, weight: float = 1) -> T:
        """Run a coroutine on stand-in replies, and count each of its calls `weight` times."""
        replies: Any = None
        while True:
            try:
                yielded = calls.send(replies)
            except StopIteration as end:
                result: T = end.value
                return result
            if isinstance(yielded, BatchItem):
                replies = Verdict(status="unchecked")
                with suppress(PluginFailure), Blame("Scorer", yielded.scorer):
                    (replies,) = yielded.scorer.score_batch([yielded.trace])
                continue
            for model, request in yielded:
                self._count(model, request, weight)
            replies = [Completion(request.stand_in or stand_in) for _, request in yielded]

    def _count(self, model: Backend, request: Request, weight: float) -> None:
        if id(model) not in self._labels:
            self._labels[id(model)] = model, shorthand(model)
        _, label = self._labels[id(model)]
        prompt_tokens = sum(
            len(message.content) / _CHARACTERS_PER_TOKEN + _TOKENS_PER_MESSAGE
            for message in request.messages
        )
        max_tokens = request.max_tokens or adapt(model, BaseBackend).max_tokens or 0
        usage = self._usage.setdefault(label, _Usage())
        usage.calls += weight
        usage.prompt_tokens += weight * prompt_tokens
        usage.max_completion_tokens += weight * max_tokens

    @property
    def models(self) -> list[dict[str, Any]]:
        return [
            {
                "model": label,
                "calls": round(usage.calls),
                "prompt_tokens": round(usage.prompt_tokens),
                "most_completion_tokens": round(usage.max_completion_tokens) or None,
            }
            for label, usage in self._usage.items()
        ]


def plan(source: TraceSource, scorers: Mapping[str, Scorer]) -> dict[str, Any]:
    """Return a dry run's report: the calls that each model would get if every reply were ideal."""
    counter = CallCounter()
    cells: list[dict[str, Any]] = []
    trained: dict[object, bool] = {}
    for index, record in enumerate(source.records):
        count = source.assign(index, frozenset()).count
        sample = source.assign(index, frozenset(), SAMPLE_SIZE)
        weight = count / max(sample.count, 1)
        judges = {
            label: sample.bind(scorer) for label, scorer in scorers.items() if models_in(scorer)
        }
        for calls, ideal in sample.with_ideal_replies():
            trace = counter.simulate(calls, ideal, weight)
            if judges and trace and trace.status != "error":
                counter.simulate(answering.score(trace, judges, 0), "", weight)
        trained |= {checkpoint.folder: checkpoint.exists for checkpoint in sample.checkpoints}
        cells.append(
            {
                "cell_id": record.cell_id,
                "label": record.label,
                "cell": record.cell,
                "problems": count,
            }
        )
    models = counter.models
    return {
        "cells": cells,
        "problems": sum(cell["problems"] for cell in cells),
        "calls": sum(model["calls"] for model in models),
        "prompt_tokens": sum(model["prompt_tokens"] for model in models),
        "models": models,
        "trained": sum(trained.values()),
        "to_train": len(trained) - sum(trained.values()),
    }
