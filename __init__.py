"""reasonlab tells whether a language model reasons or matches patterns.

`run` does what `reasonlab run` does, and `load` opens its result. Plugins import `reasonlab.core`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import os
    from collections.abc import Mapping, Sequence

    from reasonlab.core import Run

__all__ = ["load", "run"]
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
    executor: str | None = None,
    n: int | None = None,
    seed: int | Sequence[int] | None = None,
    out: str | os.PathLike[str] | None = None,
    cache: bool = True,
    progress: bool = True,
) -> Run:
    """Run a recipe, a spec file or a mapping, or else the components named here.

    Each component is shorthand such as "noise:p=0.1", a table, an instance, or a list of these,
    and overrides the spec. `cache=False` makes every model call afresh.

    Raises `reasonlab.core.InputError` before any work if the input is bad, and `RunStopped`,
    with the work so far saved, if a backend cannot go on. Calls that fail one by one are counted
    in `Run.failures`.
    """
    from reasonlab.cli.progress import showing_progress
    from reasonlab.registry.discovery import installed
    from reasonlab.registry.jobs import RunJob, run_directory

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
    }
    with showing_progress(progress) as display:
        job = RunJob.prepare(spec, flags, installed(), executor, reuse_calls=cache)
        result = job.execute(run_directory(out), display)
    if result.stopped:
        raise result.stopped
    return result.run


def load(path: str | os.PathLike[str]) -> Run:
    """Open a run directory, for its `summary`, `cells`, `traces()` and `rows()`."""
    from reasonlab.registry.discovery import installed
    from reasonlab.registry.jobs import open_run

    return open_run(path, installed())
