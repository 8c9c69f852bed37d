"""Fitting a verifier to labelled traces."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import attrs

from reasonlab.cli.workflows.report import open_and_warn
from reasonlab.core.api.errors import InputError, suggest
from reasonlab.core.api.problems import Problem
from reasonlab.core.api.protocols import Fittable, Progress
from reasonlab.core.api.sampling import draw
from reasonlab.core.api.sections import Section
from reasonlab.core.api.serialization import as_json
from reasonlab.core.api.traces import Trace
from reasonlab.core.engine.sampling import count_problems
from reasonlab.core.store.files import check_unused, write_json
from reasonlab.core.store.results import Run
from reasonlab.registry.building import Builder
from reasonlab.registry.discovery import Registry

FITTING = "Fitting"
REPORT_FILE = "report.json"


def fit(
    verifier_spec: str,
    data: Sequence[str],
    out: Path,
    teacher: str | None,
    seed: int,
    registry: Registry,
    progress: Progress,
) -> Section:
    """Train a verifier on `data`, save it in `out`, and return its report.

    Each item of `data` is a labelled file, a run directory, or a generator of labelled traces.
    """
    verifier = Builder(registry).build_one("verifier", verifier_spec)
    if not isinstance(verifier, Fittable):
        trainable = [
            entry.name
            for entry in registry.entries("verifier")
            if issubclass(entry.value, Fittable)
        ]
        raise InputError(
            f"Verifier {verifier.name!r} is not trained. Choose one of: {', '.join(trainable)}."
        )
    check_unused(out)
    sources: dict[str, list[Trace]] = {}
    for item in data:
        name, traces = _read_labelled(item, teacher, registry)
        if not traces:
            raise InputError(
                f"{item} has no labelled trace. A record needs `first_error`, and a run needs "
                "labels or a judge's verdicts."
            )
        sources.setdefault(name, []).extend(traces)
    share_done = 0.0

    def advance(share: float) -> None:
        nonlocal share_done
        progress.advance(FITTING, 100 * (share - share_done))
        share_done = share

    created_folder = not out.exists()
    out.mkdir(parents=True, exist_ok=True)
    progress.start(FITTING, 100)
    try:
        section: Section = verifier.fit(sources, out, seed, advance)
    except BaseException:
        if created_folder and not any(out.iterdir()):
            shutil.rmtree(out)
        raise
    advance(1)
    progress.finish(FITTING)
    write_json(out / REPORT_FILE, as_json({"format": 1, **section.data}))
    return section


def _read_labelled(item: str, teacher: str | None, registry: Registry) -> tuple[str, list[Trace]]:
    path = Path(item).expanduser()
    if path.is_dir():
        return path.resolve().name, list(
            _labelled_run_traces(open_and_warn(path, registry), teacher)
        )
    is_generator = not path.exists() and item.partition(":")[0] in {
        entry.name for entry in registry.entries("generator")
    }
    generator = Builder(registry).build_one(
        "generator", item if is_generator else {"name": "file", "path": path, "replies": "require"}
    )
    problems = draw(generator, n=count_problems(generator, (), None))
    traces = [trace for problem in problems if (trace := _labelled_trace(problem))]
    return Builder(registry).label(generator) if is_generator else path.name, traces


def _labelled_trace(problem: Problem) -> Trace | None:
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
        channels=recorded.channels or recorded.reply.channels_of(steps),
        context=recorded.context,
        samples=recorded.samples,
        labels=recorded.labels,
    )


def _labelled_run_traces(run: Run, teacher: str | None) -> Iterator[Trace]:
    """Yield a run's labelled traces. A scorer's first error stands in for a missing label."""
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
