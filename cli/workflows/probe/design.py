"""Which tests a probe runs: every installed one that declares an axis and fits the problems."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import attrs

from reasonlab.cli.workflows.probe.families import depth_of, sets_depth
from reasonlab.core.api.bases import BaseGenerator, BaseIntervention, BaseShift, adapt
from reasonlab.core.api.errors import InputError, suggest
from reasonlab.core.api.options import describe, option_fields
from reasonlab.core.api.protocols import Edit, ModelEdit, Shift, StepChecker
from reasonlab.core.api.sampling import configured, draw, draw_with_failures
from reasonlab.plugins.toolkit.probe import PROBE_AXES
from reasonlab.registry.building import Builder
from reasonlab.registry.specs import as_list

# Those with a depth get every test that fits. The others get only the tests that are left.
DEFAULT_GENERATORS = ("arithmetic", "tracking", "deduction", "classics", "counterfactual")
DEFAULT_INTERVENTION = "cot"
_SELF_CHECK = "repeat"
_STEP_CHECK = "exact"
_EXTRA_INTERVENTIONS = ("faithfulness:cut",)
_SAMPLE = 100


@attrs.frozen
class Choices:
    """The components and settings that the user chose, apart from the models."""

    generators: Sequence[Any]
    shifts: Sequence[Any]
    intervention: Any
    axes: Sequence[str]
    margin: float

    @classmethod
    def of(
        cls, flags: Mapping[str, Any], axes: Sequence[str], margin: float, builder: Builder
    ) -> "Choices":
        generators, shifts, interventions = (
            _build_all(kind, as_list(flags.get(kind) or ()), builder)
            for kind in ("generator", "shift", "intervention")
        )
        for shift in shifts:
            declared = adapt(shift, BaseShift)
            if not isinstance(declared.axis, str) or not declared.keeps_answerable:
                raise InputError(
                    f"Shift {shift.name!r} cannot join a probe: it must declare an `axis`, and "
                    "keep problems answerable. Use it with `reasonlab run`."
                )
        if len(interventions) > 1:
            raise InputError("A probe takes one --intervention. Run a probe for each.")
        for intervention in interventions:
            declared_asking = adapt(intervention, BaseIntervention)
            if isinstance(declared_asking.axis, str) or not declared_asking.asks_model:
                raise InputError(
                    f"Intervention {intervention.name!r} cannot put a probe's problems to a "
                    "model. Choose one that only asks, as in cot:template=FILE or direct."
                )
        return cls(generators, shifts, next(iter(interventions), None), sorted({*axes}), margin)

    def describe(self) -> dict[str, Any]:
        chosen = {
            "generator": self.generators,
            "shift": self.shifts,
            "intervention": [self.intervention] if self.intervention else [],
        }
        return {
            kind: [describe(component, ("nothing",)) for component in components]
            for kind, components in chosen.items()
        } | {"axis": list(self.axes), "margin": self.margin}


def design(choices: Choices, variant_axes: Collection[str], builder: Builder) -> dict[str, Any]:
    """Return a spec with a cell for each test on each generator, which lacks only the models.

    On the `variant_axes`, the user's own variants replace the edits by rule. Those reach few real
    questions, and would keep such an axis from ever holding.
    """
    generators = choices.generators or _build_all("generator", DEFAULT_GENERATORS, builder)
    defaults = _default_shifts(choices.shifts, builder)
    shifts = [*choices.shifts, *(shift for shift in defaults if shift.axis not in variant_axes)]
    interventions = _declared("intervention", BaseIntervention, builder)
    interventions += _build_all("intervention", _EXTRA_INTERVENTIONS, builder)
    declared = [test.axis for test in (*choices.shifts, *defaults, *interventions)]
    axes = list(dict.fromkeys([*declared, *variant_axes]))
    check_axes(choices.axes, axes)
    if choices.axes:
        shifts = [shift for shift in shifts if shift.axis in choices.axes]
        interventions = [test for test in interventions if test.axis in choices.axes]
    interventions = _asking_through(interventions, choices.intervention)
    self_check = [] if choices.axes else _build_all("intervention", [_SELF_CHECK], builder)
    self_check = _asking_through(self_check, choices.intervention)
    asking = choices.intervention or builder.build_one("intervention", DEFAULT_INTERVENTION)
    grids, taken = [], []
    for generator in generators:
        gets_all = bool(choices.generators) or depth_of(generator) is not None
        redundant = adapt(generator, BaseGenerator).redundant_shifts
        own_shifts = [
            shift
            for shift in shifts
            if (gets_all or shift not in taken)
            and (shift in choices.shifts or shift.name not in redundant)
            and _changes(shift, generator)
        ]
        own_interventions = [
            test
            for test in interventions
            if (gets_all or test not in taken) and _fits(test, generator)
        ]
        if not gets_all:
            # A shift that the families leave out is not wanted on the other default problems.
            own_shifts = [shift for shift in own_shifts if not _is_redundant(shift, generators)]
        taken += [*own_shifts, *own_interventions]
        if gets_all or own_shifts or own_interventions:
            grids.append({"generator": generator, "shift": own_shifts, "intervention": asking})
        if own_interventions or self_check:
            grids.append({"generator": generator, "intervention": own_interventions + self_check})
        self_check = []
    checks_steps = any(isinstance(generator, StepChecker) for generator in generators)
    return {
        "description": "A probe of how many steps each model follows, and of its shortcuts.",
        "analysis": {"name": "profile", "margin": choices.margin, "axes": axes, "alone": True},
        "verifier": [_STEP_CHECK] if checks_steps else [],
        "grid": grids,
    }


def check_axes(names: Sequence[str], declared: Sequence[str]) -> None:
    known = list(dict.fromkeys([*PROBE_AXES, *declared]))
    for name in names:
        if name not in known:
            raise InputError(f"Unknown axis {name!r}. {suggest(str(name), known)}")


def _build_all(kind: str, specs: Sequence[Any], builder: Builder) -> list[Any]:
    return [component for spec in specs for component in builder.build(kind, spec, Path.cwd())]


def _declared(kind: str, base: Any, builder: Builder) -> list[Any]:
    """Return the installed components that need no option and declare an axis."""
    components = []
    for entry in builder.registry.entries(kind):
        if all(field.default is not attrs.NOTHING for field in option_fields(entry.value)):
            component = builder.build_one(kind, entry.name)
            # An option may also be called `axis`, and then is seldom text.
            if isinstance(adapt(component, base).axis, str):
                components.append(component)
    return components


def _default_shifts(chosen: Sequence[Any], builder: Builder) -> list[Any]:
    """A shift that the user chose replaces its default. One that needs a model must be chosen."""
    return [
        shift
        for shift in _declared("shift", BaseShift, builder)
        if adapt(shift, BaseShift).keeps_answerable
        and not isinstance(shift, ModelEdit)
        and not sets_depth(shift)
        and all(shift.name != other.name for other in chosen)
    ]


def _asking_through(interventions: Sequence[Any], chosen: Any) -> list[Any]:
    """Make these tests ask through the user's intervention. Those that cannot are left out."""
    if chosen is None:
        return list(interventions)
    return [
        attrs.evolve(test, through=chosen)
        for test in interventions
        if "through" in attrs.fields_dict(type(test))
    ]


def _is_redundant(shift: Any, generators: Sequence[Any]) -> bool:
    declared = (adapt(generator, BaseGenerator) for generator in generators)
    return any(shift.name in generator.redundant_shifts for generator in declared)


def _fits(component: Any, generator: Any) -> bool:
    try:
        configured(generator, [component])
    except InputError:
        return False
    return True


def _changes(shift: Any, generator: Any) -> bool:
    """Whether a shift fits. Of an endless generator, it must also change some early problem."""
    if not _fits(shift, generator):
        return False
    if not isinstance(shift, Edit) or adapt(generator, BaseGenerator).size("test") is not None:
        return True
    originals = iter(draw(generator, n=_SAMPLE))
    for edited in draw_with_failures(generator, [cast(Shift, shift)], 0, "test", _SAMPLE):
        source_id = edited.source_id or edited.id
        original = next((problem for problem in originals if problem.id == source_id), None)
        if original is None or edited.question != original.question:
            return True
    return False
