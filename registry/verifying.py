"""Verifiers outside a run: checking one trace, and fitting one to labelled traces."""

import shutil
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import attrs

from reasonlab.core import answering
from reasonlab.core.cache import CallCache, cache_folder
from reasonlab.core.errors import InputError, suggest
from reasonlab.core.files import check_unused, write_json
from reasonlab.core.preflight import check_components
from reasonlab.core.problems import count_problems, draw
from reasonlab.core.protocols import Progress
from reasonlab.core.records import Problem, Trace, Verdict
from reasonlab.core.results import Run
from reasonlab.core.scheduler import Job
from reasonlab.core.sections import Section
from reasonlab.core.summary import as_json
from reasonlab.core.tasks import Caller
from reasonlab.registry.building import Builder
from reasonlab.registry.discovery import Registry
from reasonlab.registry.jobs import open_run

FITTING = "Fitting"
REPORT_FILE = "report.json"


def _one(kind: str, given: Any, registry: Registry) -> Any:
    first, *others = Builder(registry).build(kind, given, Path.cwd())
    if others:
        raise InputError(f"Give one {kind} here, not a sweep of {len(others) + 1}.")
    return first


@lru_cache(maxsize=16)
def _ready(given: str, registry: Registry) -> Any:
    verifier = _one("verifier", given, registry)
    check_components(verifier)
    return verifier


def check(
    question: str, steps: Sequence[str], context: Sequence[str], verifier: Any, registry: Registry
) -> Verdict:
    if not all(isinstance(text, str) for text in (question, *steps, *context)):
        raise InputError("The question, each step and each passage of context must be text.")
    scorer = (
        _ready(verifier, registry)
        if isinstance(verifier, str)
        else _one("verifier", verifier, registry)
    )
    trace = Trace(
        cell_id="",
        id="",
        question=question,
        steps=steps,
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


def fit(
    given: str,
    data: Sequence[str],
    out: Path,
    teacher: str | None,
    seed: int,
    registry: Registry,
    progress: Progress,
) -> Section:
    """Each of `data` is a labelled file, a run directory, or a generator of labelled traces."""
    verifier = _one("verifier", given, registry)
    if not hasattr(verifier, "fit"):
        able = [entry.name for entry in registry.entries("verifier") if hasattr(entry.value, "fit")]
        raise InputError(
            f"Verifier {verifier.name!r} is not trained. Choose one of: {', '.join(able)}."
        )
    check_unused(out)
    sources: dict[str, list[Trace]] = {}
    for item in data:
        name, traces = _labelled(item, teacher, registry)
        if not traces:
            raise InputError(
                f"{item} has no labelled trace. A record needs `first_error`, and a run needs "
                "labels or a judge's verdicts."
            )
        sources.setdefault(name, []).extend(traces)
    reached = 0.0

    def advance(share: float) -> None:
        nonlocal reached
        progress.advance(FITTING, 100 * (share - reached))
        reached = share

    new = not out.exists()
    out.mkdir(parents=True, exist_ok=True)
    progress.start(FITTING, 100)
    try:
        section: Section = verifier.fit(sources, out, seed, advance)
    except BaseException:
        if new and not any(out.iterdir()):
            shutil.rmtree(out)
        raise
    advance(1)
    progress.finish(FITTING)
    write_json(out / REPORT_FILE, as_json({"format": 1, **section.data}))
    return section


def _labelled(item: str, teacher: str | None, registry: Registry) -> tuple[str, list[Trace]]:
    path = Path(item).expanduser()
    if path.is_dir():
        return path.resolve().name, list(_judged(open_run(path, registry), teacher))
    named = not path.exists() and item.partition(":")[0] in {
        e.name for e in registry.entries("generator")
    }
    generator = _one(
        "generator",
        item if named else {"name": "file", "path": path, "replies": "require"},
        registry,
    )
    problems = draw(generator, n=count_problems(generator, (), None))
    traces = [trace for problem in problems if (trace := _recorded(problem))]
    return Builder(registry).label(generator) if named else path.name, traces


def _recorded(problem: Problem) -> Trace | None:
    if (recorded := problem.recorded) is None or "first_error" not in recorded.labels:
        return None
    steps = (
        problem.format.grade(problem, recorded.reply.full_text, True).steps
        if recorded.steps is None
        else recorded.steps
    )
    return Trace(
        cell_id="",
        id=problem.id,
        question=problem.question,
        steps=steps,
        context=recorded.context,
        labels=recorded.labels,
    )


def _judged(run: Run, teacher: str | None) -> Iterator[Trace]:
    """A run's traces with their labels, or else with a scorer's first error as the label."""
    if teacher is not None and teacher not in run.scorers:
        raise InputError(f"{run.path} has no scorer {teacher!r}. {suggest(teacher, run.scorers)}")
    # Judges are listed before verifiers.
    judges = list(run.scorers)[: len(run.spec["judge"])]
    if teacher is None and len(judges) > 1:
        raise InputError(
            f"{run.path} has the judges {', '.join(judges)}. Choose one with --teacher."
        )
    for trace in run.traces():
        verdict = trace.verdicts.get(teacher or "".join(judges))
        if "first_error" in trace.labels and teacher is None:
            yield trace
        elif verdict and verdict.status == "ok":
            yield attrs.evolve(trace, labels={"first_error": verdict.first_error})
