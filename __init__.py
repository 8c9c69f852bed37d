"""reasonlab tells whether a language model reasons or matches patterns.

`probe`, `run` and `audit` do what the commands of those names do, and `load` opens their result.
`check` scores one trace. `generate`, `grade` and the rewards serve training loops.
Plugins import `reasonlab.core`, and test themselves with `conform`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from reasonlab.cli.library import compute_score, generate, grade, reward, step_reward

if TYPE_CHECKING:
    import os
    from collections.abc import Iterable, Mapping, Sequence

    from reasonlab.core import Run

__all__ = [
    "audit",
    "check",
    "compute_score",
    "conform",
    "generate",
    "grade",
    "load",
    "probe",
    "reward",
    "run",
    "step_reward",
]
__version__ = "0.1.0"


def run(
    spec: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    *,
    generator: Any = None,
    shift: Any = None,
    model: Any = None,
    intervention: Any = None,
    judge: Any = None,
    verifier: Any = None,
    analysis: Any = None,
    format: Any = None,
    executor: str | None = None,
    n: int | None = None,
    seed: int | Sequence[int] | None = None,
    out: str | os.PathLike[str] | None = None,
    cache: bool = True,
    max_calls: int | None = None,
    max_tokens: int | None = None,
    allow_truncated: bool = False,
    train: str | os.PathLike[str] | Iterable[Any] | None = None,
    progress: bool = True,
) -> Run:
    """Run a recipe, a spec file or a mapping, or else the components named here.

    Each component is shorthand such as "noise:p=0.1", a table, an instance, or a list of these,
    and overrides the spec. `cache=False` makes every model call afresh, and `max_calls` and
    `max_tokens` stop the run once that many are spent. A run also stops if most of a model's
    replies are truncated, unless `allow_truncated` is set.

    `generator` may also be rows of questions: a list of dicts, a DataFrame or a Hugging Face
    dataset. `model` may be a function from a list of messages to a reply, which is never cached.
    With `train`, a file or such rows, the model is tested before and after it is tuned on them.

    Raises `reasonlab.core.InputError` before any work if the input is bad, and `RunStopped`,
    with the work so far saved, if a backend cannot go on. Individual failed calls are counted
    in `Run.failures`.
    """
    from reasonlab.cli.workflows.inputs import saved_inputs
    from reasonlab.cli.workflows.run import RunJob, before_and_after, budget
    from reasonlab.plugins.toolkit.progress import showing_progress
    from reasonlab.registry.discovery import installed

    flags = {
        "generator": generator,
        "shift": shift,
        "model": model,
        "intervention": intervention,
        "judge": judge,
        "verifier": verifier,
        "analysis": analysis,
        "n": n,
        "seed": seed,
        "answer_format": format,
    }
    with showing_progress(progress) as display, saved_inputs(out, installed()) as inputs:
        stages = before_and_after(None if train is None else inputs.file(train))
        job = RunJob.prepare(
            inputs.spec(spec),
            inputs.settings(flags) | {"train": stages},
            installed(),
            executor,
            reuse_calls=cache,
            budget=budget(max_calls, max_tokens, allow_truncated),
        )
        return job.execute(inputs.directory, display).finished()


def probe(
    model: Any,
    *,
    generator: Any = None,
    shift: Any = None,
    intervention: Any = None,
    axis: str | Sequence[str] = (),
    format: Any = None,
    max_calls: int | None = None,
    max_depth: int | None = None,
    token_budget: int | None = None,
    margin: float | None = None,
    seed: int | None = None,
    out: str | os.PathLike[str] | None = None,
    cache: bool = True,
    progress: bool = True,
) -> Run:
    """Find how many steps each model follows, and which shortcuts it takes.

    Components are given as for `run`, and `axis` limits the tests to some axes. The horizons and
    verdicts are in `summary["analyses"]["profile"]["models"]`. The models share `max_calls` and
    `token_budget`, which by default are 4,000 and 20 million for each. No problem has more than
    `max_depth` steps. An axis holds once a loss of `margin` is ruled out.
    """
    from reasonlab.cli.workflows.inputs import saved_inputs
    from reasonlab.cli.workflows.probe import ProbeJob
    from reasonlab.plugins.toolkit.progress import showing_progress
    from reasonlab.registry.discovery import installed

    flags = {
        "model": model,
        "generator": generator,
        "shift": shift,
        "intervention": intervention,
        "answer_format": format,
        "seed": seed,
    }
    with showing_progress(progress) as display, saved_inputs(out, installed()) as inputs:
        job = ProbeJob(
            inputs.settings(flags),
            installed(),
            max_calls,
            margin,
            cache,
            axes=[axis] if isinstance(axis, str) else axis or (),
            max_depth=max_depth,
            token_budget=token_budget,
        )
        return job.execute(inputs.directory, display).finished()


def audit(
    source: str | os.PathLike[str] | Iterable[Any],
    *,
    map: Mapping[str, str] | Sequence[str] | None = None,
    labels: str | os.PathLike[str] | Iterable[Any] | None = None,
    judge: Any = None,
    verifier: Any = None,
    analysis: Any = None,
    format: Any = None,
    executor: str | None = None,
    n: int | None = None,
    out: str | os.PathLike[str] | None = None,
    cache: bool = True,
    max_calls: int | None = None,
    max_tokens: int | None = None,
    progress: bool = True,
) -> Run:
    """Score each step of the traces in a file or a run directory, into a new run directory.

    `map` names the column of a field, as in {"response": "bot"}. `labels` is a file of first
    errors for a random sample of the traces. A list of dicts, a DataFrame or a Hugging Face
    dataset may stand for either file. The rest is as for `run`.
    """
    from reasonlab.cli.workflows.audit import prepare
    from reasonlab.cli.workflows.inputs import saved_inputs
    from reasonlab.cli.workflows.label import read_labels
    from reasonlab.cli.workflows.run import budget
    from reasonlab.plugins.toolkit.progress import showing_progress
    from reasonlab.registry.discovery import installed

    flags = {
        "judge": judge,
        "verifier": verifier,
        "analysis": analysis,
        "n": n,
        "answer_format": format,
    }
    with showing_progress(progress) as display, saved_inputs(out, installed()) as inputs:
        limits = budget(max_calls, max_tokens)
        job = prepare(inputs.file(source), map, flags, installed(), cache, limits, executor)
        no_labels = labels is None or (isinstance(labels, str) and not labels)
        file_labels = None if no_labels else read_labels(labels)
        return job.execute(inputs.directory, display, file_labels).finished()


def check(
    question: str | Sequence[Any],
    response: str | Sequence[Any] | None = None,
    *,
    context: str | Sequence[str] = (),
    samples: Sequence[Any] = (),
    gold: Any = None,
    verifier: Any = None,
    judge: Any = None,
) -> Any:
    """Score the steps of a response, given as text or as a list of steps. Nothing is written.

    `question` may instead be a chat's messages, with the reply among them. For a batch, give a list
    of questions and one of responses, a list of chats, or a list of rows as `audit` reads them; the
    result is then a list. `samples` are other responses to the same question.

    `gold` is the right answer or a list of accepted ones, and for a batch a list of those. The
    verdict's `details` then have `answer` and `correct`, as `audit` would grade them.

    The scorer is `judge` or `verifier`: by default `consensus` if there are samples, else `graph`.
    A `Verdict` has `first_error`, `scores` and, for a flagged step, `reason`. Its `status` is
    "unchecked" if no step could be checked, and `details["checked"]` says how many were.
    """
    from reasonlab.cli.workflows import check as workflow
    from reasonlab.core import InputError
    from reasonlab.registry.discovery import installed

    if judge is not None and verifier is not None:
        raise InputError("Give a judge or a verifier, not both. The judge `cascade` combines them.")
    kind = "verifier" if judge is None else "judge"
    scorer = judge or verifier or ("consensus" if samples else "graph")
    return workflow.check(question, response, context, samples, kind, scorer, installed(), gold)


def load(path: str | os.PathLike[str]) -> Run:
    """Open a run directory, for its `summary`, `cells`, `traces()` and `rows()`.

    An incomplete run logs a warning, and its `missing` says how many traces it lacks.
    """
    from reasonlab.cli.workflows.report import load as open_run
    from reasonlab.registry.discovery import installed

    return open_run(path, installed())


def conform(kind: str, component: Any, *, on: Any = "world") -> None:
    """Raise `AssertionError`, naming the rule, if a component breaks one for its kind.

    `component` is shorthand or an instance. `on` is the generator that it is tried on. No model
    is called unless the component is a backend.
    """
    from reasonlab.cli.workflows import conform as workflow

    workflow.conform(kind, component, on)
