"""A training set aimed at the breaks that a probe found."""

import logging
from collections.abc import Iterator, Mapping
from typing import Any

from reasonlab.cli.workflows.consent import explain_missing_plugins
from reasonlab.cli.workflows.generate import Drawn, draw_all
from reasonlab.cli.workflows.report import PathLike, open_run
from reasonlab.cli.workflows.training.rows import as_training_rows
from reasonlab.core.api.access import accesses
from reasonlab.core.api.errors import InputError
from reasonlab.core.api.options import shorthand
from reasonlab.core.store.results import CellRecord, Run
from reasonlab.registry.building import Builder
from reasonlab.registry.discovery import Registry

log = logging.getLogger("reasonlab")


def rows_for_breaks(
    path: PathLike, n: int | None, seed: int, registry: Registry
) -> list[dict[str, Any]]:
    """Return `n` training problems for each generator and edit of each axis that broke.

    All of an axis's edits are used, because each is a control for the others: a model that saw
    only irrelevant remarks would learn to ignore every remark. The plain problems come too.
    """
    run = open_run(path, registry)
    broken = _broken_axes(run)
    with explain_missing_plugins(run.spec, registry):
        pairs = _pairs(run, broken, Builder(registry))
    problems: list[Drawn] = []
    for generator, shift in pairs:
        label = shorthand(generator) + (f" under {shorthand(shift)}" if shift else "")
        # The directory may be someone else's, and a file has no other wordings to train on.
        if accesses([generator, shift]):
            log.warning("Left out %s, which reads a file or calls a host.", label)
            continue
        try:
            problems += draw_all(generator, shift, n, seed, "train", registry)
        except InputError as error:
            if shift is None:
                raise
            log.warning("Left out %s. %s", label, error)
    if not problems:
        raise InputError(
            f"The probe found a break on {', '.join(broken)}, but no generated problems can "
            "train against that. Name problems with --generator instead of --from-probe."
        )
    return as_training_rows(problems, "train")


def _broken_axes(run: Run) -> dict[str, set[str]]:
    """Return the ids of the cells that tested each axis which broke for any model."""
    profile = run.summary.get("analyses", {}).get("profile")
    if not profile:
        raise InputError(
            f"{run.path} has no profile. Give a directory that `reasonlab probe` made."
        )
    broken: dict[str, set[str]] = {}
    for model in profile["models"]:
        for name, axis in model["axes"].items():
            if axis["verdict"] == "breaks":
                broken.setdefault(name, set()).update(axis["cell_ids"])
    if not broken:
        raise InputError(f"The probe in {run.path} found no break, so there is nothing to repair.")
    return broken


def _pairs(run: Run, broken: Mapping[str, set[str]], builder: Builder) -> list[tuple[Any, Any]]:
    """Return each generator with each shift to draw it under. None stands for no shift."""
    pairs: list[tuple[Any, Any]] = []
    for axis, cell_ids in broken.items():
        tested = [cell for cell in run.cells if cell.cell_id in cell_ids]
        # A test that lies in how a problem is asked has no edit to train on.
        usable = [cell for cell in tested if not run.traits(cell.cell_id).intervention_axis]
        if not usable:
            log.warning("The break on %s has no edit to train on, so the set leaves it out.", axis)
        for cell in usable:
            generator = builder.build_one("generator", _spec(cell.cell["generator"]))
            shifts = [builder.build_one("shift", spec) for spec in _edits(run, axis, cell)]
            for shift in (None, *shifts):
                if (generator, shift) not in pairs:
                    pairs.append((generator, shift))
    return pairs


def _edits(run: Run, axis: str, tested: CellRecord) -> Iterator[dict[str, Any]]:
    """Yield the shifts on an axis that the probe used with this cell's generator, at any depth."""
    for cell in run.cells:
        axes = [shift.axis for shift in run.traits(cell.cell_id).shifts]
        if axes == [axis] and cell.cell["generator"]["name"] == tested.cell["generator"]["name"]:
            yield _spec(cell.cell["shift"])


def _spec(component: Mapping[str, Any]) -> dict[str, Any]:
    return {"name": component["name"], "options": component["options"]}
