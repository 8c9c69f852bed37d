"""Scoring one response, with nothing written."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from reasonlab.core import answering
from reasonlab.core.cache import CallCache, cache_folder
from reasonlab.core.errors import InputError
from reasonlab.core.messages import Completion
from reasonlab.core.preflight import check_components
from reasonlab.core.scheduler import Job
from reasonlab.core.tasks import Caller
from reasonlab.core.traces import Trace, Verdict
from reasonlab.plugins.toolkit.answers import steps_of_reply
from reasonlab.registry.building import Builder
from reasonlab.registry.discovery import Registry


@lru_cache(maxsize=16)
def _ready(given: str, registry: Registry) -> Any:
    verifier = Builder(registry).build_one("verifier", given)
    check_components(verifier)
    return verifier


def check(
    question: str,
    response: str | Sequence[str],
    context: Sequence[str],
    verifier: Any,
    registry: Registry,
) -> Verdict:
    steps, channels = (
        steps_of_reply(Completion(response)) if isinstance(response, str) else (response, ())
    )
    if not all(isinstance(text, str) for text in (question, *steps, *context)):
        raise InputError("The question, each step and each passage of context must be text.")
    scorer = (
        _ready(verifier, registry)
        if isinstance(verifier, str)
        else Builder(registry).build_one("verifier", verifier)
    )
    trace = Trace(
        cell_id="",
        id="",
        question=question,
        steps=steps,
        channels=channels,
        response="\n".join(steps),
        context=context,
    )
    verdict = scorer.score(trace)
    if isinstance(verdict, Verdict):
        return verdict
    found: list[Trace] = []

    def job() -> Job:
        found.append((yield from answering.score(trace, {"": scorer}, 0)))

    Caller({}, CallCache(cache_folder()), reuse=False).drive([job()])
    return found[0].verdicts[""]
