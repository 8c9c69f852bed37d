"""A probe: a run that finds each model's horizon, and then spends its calls on the open axes."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from reasonlab.cli.workflows.consent import announce, explain_missing_plugins
from reasonlab.cli.workflows.probe.design import Choices, check_axes, design
from reasonlab.cli.workflows.probe.driver import Driver
from reasonlab.cli.workflows.probe.dry_run import estimate
from reasonlab.cli.workflows.probe.families import DEFAULT_MAX_DEPTH, Family, axis_of, families_of
from reasonlab.cli.workflows.probe.resuming import stored_design, stored_probe
from reasonlab.cli.workflows.probe.rounds import MAX_ASKED_WHOLE
from reasonlab.cli.workflows.probe.source import ProbeSource
from reasonlab.cli.workflows.probe.spending import DEFAULT_CALLS, DEFAULT_TOKENS, Costs
from reasonlab.cli.workflows.report import Result, write_reports
from reasonlab.cli.workflows.run import build_executor
from reasonlab.cli.workflows.variants import variant_shifts
from reasonlab.core.api.access import accesses
from reasonlab.core.api.errors import InputError
from reasonlab.core.api.options import describe
from reasonlab.core.api.protocols import Progress
from reasonlab.core.api.randomness import digest
from reasonlab.core.engine.experiment import Experiment
from reasonlab.core.engine.pipeline import Pipeline
from reasonlab.core.engine.preflight import check_components
from reasonlab.core.engine.scheduler import Budget
from reasonlab.core.store.results import Run
from reasonlab.plugins.toolkit.probe import DEFAULT_MARGIN
from reasonlab.registry.building import Builder
from reasonlab.registry.discovery import Registry
from reasonlab.registry.resolving import resolve
from reasonlab.registry.specs import whole_number

log = logging.getLogger("reasonlab")

_PROBLEMS_CHECKED_FOR_GOLDS = 50


class ProbeJob:
    """A probe that has passed every check and has not yet touched the disk.

    The models share `max_calls` and `token_budget`. Cached replies count, so that the same command
    always asks the same questions.
    """

    def __init__(
        self,
        flags: Mapping[str, Any],
        registry: Registry,
        max_calls: int | None = None,
        margin: float | None = None,
        reuse_calls: bool = True,
        *,
        axes: Sequence[str] = (),
        max_depth: int | None = None,
        token_budget: int | None = None,
    ) -> None:
        if not flags.get("model"):
            raise InputError("Name a model to probe, as in --model hf:NAME or --model openai:NAME.")
        self._registry, self._reuse_calls = registry, reuse_calls
        self._flags = {key: flags.get(key) for key in ("model", "seed", "answer_format")}
        self._max_depth = _limit(max_depth, DEFAULT_MAX_DEPTH, "The greatest depth", 1)
        builder = Builder(registry)
        margin = DEFAULT_MARGIN if margin is None else margin
        self._choices = Choices.of(flags, axes, margin, builder)
        check_components(self._choices.generators)
        self._variants = variant_shifts(self._choices.generators, registry)
        variant_axes = [shift["axis"] for shift in self._variants.values()]
        spec = design(self._choices, variant_axes, builder)
        self.experiment = resolve(spec, self._flags, registry)
        cells = self.experiment.cells
        models = len({cell.labels["model"] for cell in cells})
        self._calls = _limit(max_calls, DEFAULT_CALLS * models, "The limit on calls", 0)
        self._tokens = _limit(token_budget, DEFAULT_TOKENS * models, "The token budget", 0)
        announce(self.experiment.components)
        check_components([(cell.generator, cell.shifts, cell.intervention) for cell in cells])
        self._set_up(self.experiment, digest(self._request))
        check_components([(cell.format, cell.model) for cell in cells])

    @property
    def _request(self) -> dict[str, Any]:
        """What must be the same for a probe to be resumed. Its limits may change."""
        cells = self.experiment.cells
        models = {id(cell.model): describe(cell.model, ("nothing",)) for cell in cells}
        return {
            "model": list(models.values()),
            **self._choices.describe(),
            "format": [describe(cells[0].format, ("nothing",))] if cells[0].format else [],
            "seed": self.experiment.spec["seed"],
        }

    @property
    def _wanted_variants(self) -> set[str]:
        """The sorts of variant that are on the axes which were asked for."""
        axes = self._choices.axes
        return {name for name, shift in self._variants.items() if not axes or shift["axis"] in axes}

    def _set_up(self, templates: Experiment, fingerprint: str) -> None:
        if self._variants:
            spec = {**templates.spec, "variant_shifts": self._variants}
            templates = attrs.evolve(templates, spec=spec)
        self._templates = templates
        self._families = families_of(templates.cells, self._max_depth)
        self._source = ProbeSource(
            templates, {"request": self._request}, fingerprint, self._wanted_variants
        )
        self._costs = Costs(self._source)
        for family in self._families:
            self._check_golds(family)
        # Working a cost out also checks that the intervention can ask these problems.
        usable = [cell for cell in templates.cells if self._costs[cell].calls]
        tests = {
            (axis_of(cell), cell.labels["shift"], cell.labels["intervention"])
            for cell in usable
            if axis_of(cell)
        }
        tests |= {(self._variants[name]["axis"], name, "") for name in self._wanted_variants}
        axes = {axis for axis, *_ in tests if axis}
        scales = any(family.depths for family in self._families)
        if scales and "depth" in (self._choices.axes or ["depth"]):
            axes.add("depth")
        self._source.design |= {
            "grid": templates.spec["grid"],
            "axes": sorted(axes),
            "tests": len(tests),
            "whole": sorted(
                {
                    family.plain.labels["generator"]
                    for family in self._families
                    if not family.depths
                    and 0 < (self._source.supply(family.plain).size or 0) <= MAX_ASKED_WHOLE
                }
            ),
        }

    def _check_golds(self, family: Family) -> None:
        cell, supply = family.plain, self._source.supply(family.plain)
        problems = filter(None, map(supply.get, range(_PROBLEMS_CHECKED_FOR_GOLDS)))
        if cell.format is None and all(problem.gold is None for problem in problems):
            raise InputError(
                f"A probe compares answers with golds, and {cell.labels['generator']} has "
                "none. Add a column `gold`, or leave out --generator."
            )

    def check_axes(self, names: Sequence[str]) -> None:
        """Refuse a gate on an axis that does not exist, or that --axis leaves out."""
        check_axes(names, self.experiment.spec["analysis"][0]["options"]["axes"])
        for name in names:
            if self._choices.axes and name not in self._choices.axes:
                raise InputError(f"The gate on {name} needs that axis. Add --axis {name}.")

    def plan(self) -> dict[str, Any]:
        """Return the tests, and an estimate of what the probe would spend."""
        return estimate(self._families, self._source, self._costs, self._calls, self._tokens)

    def execute(self, path: Path, progress: Progress, reports: bool = True) -> Result:
        if stored := stored_probe(path, self._request):
            self._resume(stored)
        budget = Budget(self._calls, self._tokens, allow_truncated=True)
        pipeline = Pipeline(
            self._templates, self._source, reuse_calls=self._reuse_calls, budget=budget
        )
        driver = Driver(
            path,
            pipeline,
            build_executor(None, self._registry),
            self._source,
            self._families,
            self._costs,
            self._choices.margin,
        )
        driver.start(resumes=stored is not None)
        with pipeline.claim(path):
            log.info("Run directory: %s", path)
            stopped = driver.run(budget, progress)
            run = Run(path, lambda: self._source.experiment, driver.index)
            analyses = self._templates.analyses
            sections = write_reports(run, analyses, self._registry) if reports else {}
            return Result(run, sections, stopped, driver.failures_beyond_reach(run))

    def _resume(self, stored: Mapping[str, Any]) -> None:
        """Use the stored tests, if they are not the ones that are installed now."""
        templates = self.experiment
        if stored.get("probe", {}).get("grid") != templates.spec["grid"]:
            models = list({id(cell.model): cell.model for cell in templates.cells}.values())
            labels = {id(cell.model): cell.labels["model"] for cell in templates.cells}
            with explain_missing_plugins(stored, self._registry):
                templates = resolve(
                    stored_design(stored, self._choices),
                    self._flags | {"model": models},
                    self._registry,
                )
            # Someone else's run directory must not add a host or a file to what was announced.
            announced = accesses(self.experiment.components)
            if any(access not in announced for access in accesses(templates.components)):
                raise InputError(
                    "The stored probe has a test that reaches a host or a file which this command "
                    "does not name. Repeat its own command, or choose another --out."
                )
            cells = (
                attrs.evolve(cell, labels={**cell.labels, "model": labels[id(cell.model)]})
                for cell in templates.cells
            )
            templates = attrs.evolve(templates, cells=tuple(cells))
        self._set_up(templates, stored["fingerprint"])


def _limit(value: int | None, default: int, what: str, low: int) -> int:
    return default if value is None else whole_number(value, what, low)
