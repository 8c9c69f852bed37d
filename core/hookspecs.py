"""The hooks that a plugin implements. They return classes, and import nothing heavy."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import attrs
import pluggy

from reasonlab.core import protocols
from reasonlab.core.results import Run
from reasonlab.core.sections import Section

# mypy: disable-error-code="empty-body"

API_VERSION = 1
"""A plugin module may set `REASONLAB_API` to the version that it was written for."""

hookspec = pluggy.HookspecMarker("reasonlab")
hookimpl = pluggy.HookimplMarker("reasonlab")


@attrs.frozen
class Kind:
    """A kind of component: its hook, its protocol, and the members that a class must have."""

    name: str
    hook: str
    protocol: type
    members: tuple[str, ...]


KINDS = {
    kind.name: kind
    for kind in (
        Kind("atoms", "reasonlab_atoms", protocols.Atoms, ("symbols",)),
        Kind("transformation", "reasonlab_transformations", protocols.Transformation, ("apply",)),
        Kind("generator", "reasonlab_generators", protocols.Generator, ("generate", "provides")),
        Kind("shift", "reasonlab_shifts", protocols.Shift, ("apply or configure",)),
        Kind("backend", "reasonlab_backends", protocols.Backend, ("complete",)),
        Kind("intervention", "reasonlab_interventions", protocols.Intervention, ("converse",)),
        Kind("judge", "reasonlab_judges", protocols.Judge, ("score",)),
        Kind("verifier", "reasonlab_verifiers", protocols.Verifier, ("score",)),
        Kind("analysis", "reasonlab_analyses", protocols.Analysis, ("analyse",)),
    )
}
EXECUTOR = Kind("executor", "reasonlab_executors", protocols.Executor, ("run",))


@hookspec
def reasonlab_atoms() -> Iterable[type[protocols.Atoms]]:
    """Return alphabets."""


@hookspec
def reasonlab_transformations() -> Iterable[type[protocols.Transformation]]:
    """Return functions on elements."""


@hookspec
def reasonlab_generators() -> Iterable[type[protocols.Generator]]:
    """Return sources of problems."""


@hookspec
def reasonlab_shifts() -> Iterable[type[protocols.Shift]]:
    """Return shift axes."""


@hookspec
def reasonlab_backends() -> Iterable[type[protocols.Backend]]:
    """Return ways to run, and perhaps train, a model."""


@hookspec
def reasonlab_interventions() -> Iterable[type[protocols.Intervention]]:
    """Return ways to put a problem to a model."""


@hookspec
def reasonlab_judges() -> Iterable[type[protocols.Judge]]:
    """Return scorers that ask a model."""


@hookspec
def reasonlab_verifiers() -> Iterable[type[protocols.Verifier]]:
    """Return scorers that compute."""


@hookspec
def reasonlab_analyses() -> Iterable[type[protocols.Analysis]]:
    """Return analyses of a run."""


@hookspec
def reasonlab_executors() -> Iterable[type[protocols.Executor]]:
    """Return ways to spread work over cores or machines."""


@hookspec
def reasonlab_recipes() -> Iterable[Path]:
    """Return TOML specs. Each is run by its file name, less the suffix."""


@hookspec
def reasonlab_report(run: Run, sections: Mapping[str, Section]) -> None:
    """Write files that present an analysed run into `run.path`."""
