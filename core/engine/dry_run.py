"""Counting a run's calls and tokens without making any, by running it on stand-in replies."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeVar

from reasonlab.core.api.bases import BaseBackend, adapt
from reasonlab.core.api.faults import Blame, PluginFailure
from reasonlab.core.api.messages import Completion
from reasonlab.core.api.options import models_in, shorthand
from reasonlab.core.api.protocols import Scorer
from reasonlab.core.api.traces import Verdict
from reasonlab.core.engine import answering
from reasonlab.core.engine.scheduler import BatchItem
from reasonlab.core.engine.sources import TraceSource

T = TypeVar("T")

SAMPLE_SIZE = 1500
"""Problems of a cell that are simulated. The counts of a larger one are scaled up."""
_CHARACTERS_PER_TOKEN = 4
_TOKENS_PER_MESSAGE = 4


class CallCounter:
    """Answers calls with stand-in replies, and counts them by model."""

    def __init__(self) -> None:
        self._models: dict[str, list[float]] = {}
        self._labels: dict[int, tuple[Any, str]] = {}

    def simulate(self, calls: answering.Calls[T], stand_in: str, weight: float = 1) -> T:
        replies: Any = None
        while True:
            try:
                asked = calls.send(replies)
            except StopIteration as end:
                result: T = end.value
                return result
            if isinstance(asked, BatchItem):
                replies = Verdict(status="unchecked")
                with suppress(PluginFailure), Blame("Scorer", asked.scorer):
                    (replies,) = asked.scorer.score_batch([asked.trace])
                continue
            for model, request in asked:
                if id(model) not in self._labels:
                    self._labels[id(model)] = model, shorthand(model)
                totals = self._models.setdefault(self._labels[id(model)][1], [0.0] * 3)
                prompt = sum(
                    len(message.content) / _CHARACTERS_PER_TOKEN + _TOKENS_PER_MESSAGE
                    for message in request.messages
                )
                limit = request.max_tokens or adapt(model, BaseBackend).max_tokens or 0
                for at, amount in enumerate((1, prompt, limit)):
                    totals[at] += weight * amount
            replies = [Completion(request.stand_in or stand_in) for _, request in asked]

    @property
    def models(self) -> list[dict[str, Any]]:
        return [
            {
                "model": model,
                "calls": round(calls),
                "prompt_tokens": round(prompt),
                "most_completion_tokens": round(completion) or None,
            }
            for model, (calls, prompt, completion) in self._models.items()
        ]


def plan(source: TraceSource, scorers: Mapping[str, Scorer]) -> dict[str, Any]:
    """What a dry run prints: what each model would be asked, if every reply were the ideal one."""
    counter = CallCounter()
    cells: list[dict[str, Any]] = []
    trained: dict[object, bool] = {}
    for place, record in enumerate(source.records):
        count = source.assign(place, frozenset()).count
        sample = source.assign(place, frozenset(), SAMPLE_SIZE)
        weight = count / max(sample.count, 1)
        judges = {label: sample.bind(one) for label, one in scorers.items() if models_in(one)}
        for calls, ideal in sample.with_ideal_replies():
            trace = counter.simulate(calls, ideal, weight)
            if judges and trace and trace.status != "error":
                counter.simulate(answering.score(trace, judges, 0), "", weight)
        trained |= {point.folder: point.exists for point in sample.checkpoints}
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
