"""Counting a run's calls and tokens without making any, by playing it against stand-in replies."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from reasonlab.core import answering
from reasonlab.core.experiment import Experiment
from reasonlab.core.options import models_in, shorthand
from reasonlab.core.problems import draw
from reasonlab.core.protocols import Scorer
from reasonlab.core.records import Completion, Trace
from reasonlab.core.results import CellRecord

T = TypeVar("T")

MOST_PLAYED = 1500
"""Problems of a cell that are played. The counts of a larger one are scaled up."""
_CHARACTERS_A_TOKEN = 4
_TOKENS_A_MESSAGE = 4


class Tally:
    def __init__(self) -> None:
        self._models: dict[int, tuple[Any, list[float]]] = {}

    def play(self, calls: answering.Calls[T], stand_in: str, weight: float) -> T:
        replies: Any = None
        while True:
            try:
                asked = calls.send(replies)
            except StopIteration as end:
                result: T = end.value
                return result
            for model, request in asked:
                totals = self._models.setdefault(id(model), (model, [0.0] * 3))[1]
                sizes = (len(message.content) / _CHARACTERS_A_TOKEN for message in request.messages)
                limit = request.max_tokens or getattr(model, "max_tokens", 0)
                for at, amount in enumerate((1, sum(s + _TOKENS_A_MESSAGE for s in sizes), limit)):
                    totals[at] += weight * amount
            replies = [Completion(request.stand_in or stand_in) for _, request in asked]

    def score(self, trace: Trace, scorers: Mapping[str, Scorer], weight: float) -> None:
        asking = {label: scorer for label, scorer in scorers.items() if models_in(scorer)}
        if asking and trace.status != "error":
            self.play(answering.score(trace, asking, 0), "", weight)

    @property
    def models(self) -> list[dict[str, Any]]:
        return [
            {
                "model": shorthand(model),
                "calls": round(calls),
                "prompt_tokens": round(prompt),
                "most_completion_tokens": round(completion) or None,
            }
            for model, (calls, prompt, completion) in self._models.values()
        ]


def rehearse(experiment: Experiment, planned: Sequence[int]) -> list[dict[str, Any]]:
    """What each model would be asked, if every reply were the ideal one."""
    tally = Tally()
    for cell, count in zip(experiment.cells, planned, strict=True):
        played = min(count, MOST_PLAYED)
        intervention = answering.bound(cell.intervention, cell)
        scorers = {k: answering.bound(one, cell) for k, one in experiment.labelled_scorers.items()}
        reasoning = getattr(intervention, "reasoning", True)
        for problem in draw(cell.generator, cell.shifts, seed=cell.seed, n=played):
            calls = answering.answer(cell, intervention, cell.model, problem, {})
            trace = tally.play(calls, problem.format.completion(problem, reasoning), count / played)
            tally.score(trace, scorers, count / played)
    return tally.models


def plan_of(
    cells: Sequence[tuple[CellRecord, int]],
    models: list[dict[str, Any]],
    trained: Sequence[bool] = (),
) -> dict[str, Any]:
    """What a dry run prints. `trained` says of each checkpoint whether it is in the cache."""
    return {
        "cells": [
            {"cell_id": cell.cell_id, "label": cell.label, "cell": cell.cell, "problems": count}
            for cell, count in cells
        ],
        "problems": sum(count for _, count in cells),
        "calls": sum(model["calls"] for model in models),
        "prompt_tokens": sum(model["prompt_tokens"] for model in models),
        "models": models,
        "trained": sum(trained),
        "to_train": len(trained) - sum(trained),
    }
