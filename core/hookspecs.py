"""The hooks that a plugin implements.

Each hook that offers components is called once in a process, when that kind is first looked up,
and takes no arguments. It returns attrs classes, not instances: the registry builds them from the
user's options. Every plugin is imported just to be listed, so import heavy libraries inside
methods. A name must be unique within its kind.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path

import attrs
import pluggy

from reasonlab.core.api import bases
from reasonlab.core.api.cells import CellAware
from reasonlab.core.api.messages import Backend, Cacheable, Streaming
from reasonlab.core.api.problems import AnswerFormat
from reasonlab.core.api.protocols import (
    Atoms,
    BatchScorer,
    Edit,
    Executor,
    Fittable,
    Formattable,
    Generator,
    Imitable,
    Intervention,
    Judge,
    ModelEdit,
    Redraw,
    Shift,
    StepChecker,
    Transformation,
    Verifier,
)
from reasonlab.core.api.sections import Section
from reasonlab.core.api.training import Exportable, Trainable
from reasonlab.core.store.analysis import Analysis
from reasonlab.core.store.results import Run

# mypy: disable-error-code="empty-body"

API_VERSION = 1
"""A plugin module may set `REASONLAB_API` to the version that it was written for."""

hookspec = pluggy.HookspecMarker("reasonlab")
hookimpl = pluggy.HookimplMarker("reasonlab")


@attrs.frozen
class Kind:
    """A kind of component: its hook, its protocol, and the members that a class must have.

    `base` holds its optional members, and `abilities` are the protocols that it may also fit.
    """

    name: str
    hook: str
    protocol: type
    members: tuple[str, ...]
    base: type = bases.BaseComponent
    abilities: tuple[type, ...] = ()


KINDS = {
    kind.name: kind
    for kind in (
        Kind("atoms", "reasonlab_atoms", Atoms, ("symbols",)),
        Kind("transformation", "reasonlab_transformations", Transformation, ("apply",)),
        Kind(
            "generator",
            "reasonlab_generators",
            Generator,
            ("generate", "provides"),
            bases.BaseGenerator,
            (Formattable, StepChecker, Imitable),
        ),
        Kind(
            "shift",
            "reasonlab_shifts",
            Shift,
            ("apply or configure or rewrite",),
            bases.BaseShift,
            (Edit, ModelEdit, Redraw),
        ),
        Kind(
            "format",
            "reasonlab_formats",
            AnswerFormat,
            ("prompt", "completion", "grade"),
            bases.BaseFormat,
        ),
        Kind(
            "backend",
            "reasonlab_backends",
            Backend,
            ("complete",),
            bases.BaseBackend,
            (Cacheable, Streaming, Trainable, Exportable),
        ),
        Kind(
            "intervention",
            "reasonlab_interventions",
            Intervention,
            ("converse",),
            bases.BaseIntervention,
            (CellAware,),
        ),
        Kind("judge", "reasonlab_judges", Judge, ("score",), bases.BaseScorer, (CellAware,)),
        Kind(
            "verifier",
            "reasonlab_verifiers",
            Verifier,
            ("score",),
            bases.BaseScorer,
            (CellAware, BatchScorer, Fittable),
        ),
        Kind("analysis", "reasonlab_analyses", Analysis, ("analyse",), bases.BaseAnalysis),
    )
}
EXECUTOR = Kind("executor", "reasonlab_executors", Executor, ("run",), bases.BaseExecutor)


@hookspec
def reasonlab_atoms() -> Iterable[type[Atoms]]:
    """Return alphabets, from which a generator such as `alchemy:atoms=NAME` builds its strings."""


@hookspec
def reasonlab_transformations() -> Iterable[type[Transformation]]:
    """Return functions on strings of atoms, which `alchemy:transformations=[...]` composes.

    Each is applied millions of times in training, so it should be quick and keep no state.
    """


@hookspec
def reasonlab_generators() -> Iterable[type[Generator]]:
    """Return sources of problems, for `--generator`.

    Problems are drawn again on a resume and in each worker, so they must depend on the seed alone.
    """


@hookspec
def reasonlab_shifts() -> Iterable[type[Shift]]:
    """Return moves away from a generator's distribution, for `--shift`.

    Each is run beside the unshifted cell. One that declares an `axis` counts in a diagnosis.
    """


@hookspec
def reasonlab_formats() -> Iterable[type[AnswerFormat]]:
    """Return ways to ask for an answer and grade it, for `--format`.

    A generator may also give its problems a format directly, without this hook.
    """


@hookspec
def reasonlab_backends() -> Iterable[type[Backend]]:
    """Return ways to run, and perhaps train, a model, for `--model` and for judges.

    The pipeline batches and caches. A backend may be pickled and sent to a worker process, so it
    should load its weights on first use.
    """


@hookspec
def reasonlab_interventions() -> Iterable[type[Intervention]]:
    """Return ways to prompt a model with a problem, for `--intervention`.

    Many conversations are in progress at once, so keep each one's state in local variables.
    """


@hookspec
def reasonlab_judges() -> Iterable[type[Judge]]:
    """Return scorers that ask a model, for `--judge`. A field typed `Backend` gets the model."""


@hookspec
def reasonlab_verifiers() -> Iterable[type[Verifier]]:
    """Return scorers that compute, for `--verifier`. Each is called on every graded trace."""


@hookspec
def reasonlab_analyses() -> Iterable[type[Analysis]]:
    """Return analyses, for `--analysis`.

    Each is called once the traces are stored, and again by `reasonlab report`. One that raises is
    reported, and the others still run.
    """


@hookspec
def reasonlab_executors() -> Iterable[type[Executor]]:
    """Return ways to spread work over cores or machines, for `--executor`."""


@hookspec
def reasonlab_recipes() -> Iterable[Path]:
    """Return TOML specs. Each is run by its file name without the suffix."""


@hookspec
def reasonlab_report(run: Run, sections: Mapping[str, Section]) -> None:
    """Write files that present a run into `run.path`.

    It is called after summary.json is written, with each analysis's section by its label.
    """


@hookspec(firstresult=True)
def reasonlab_page(run: Run, sections: Mapping[str, Section], path: Path) -> bool | None:
    """Write these sections of a run as one page at `path`, as `compare` does, and return True."""
