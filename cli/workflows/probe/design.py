"""Which tests a probe may run: every installed one that declares an axis and fits the problems."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from reasonlab.core.api.bases import BaseGenerator, BaseIntervention, BaseShift, adapt
from reasonlab.core.api.errors import InputError
from reasonlab.core.api.options import is_component, option_fields
from reasonlab.core.api.protocols import Edit, ModelEdit
from reasonlab.core.api.sampling import configured, draw, draw_with_failures
from reasonlab.registry.building import Builder
from reasonlab.registry.discovery import Registry
from reasonlab.registry.specs import as_list

# Each test runs on the first of these that it fits.
DEFAULT_GENERATORS = ("story", "story:choices=4", "template", "counterfactual")
DEPTHS = (2, 3, 4, 6, 8, 12, 16)
SELF_CHECK = "repeat"
_VARIANTS = ("faithfulness:cut",)
_MOST_LEVELS = 4
_SAMPLE = 200


@attrs.frozen
class Design:
    """`spec` has a cell for each test at each level. `ladders` lists each generator, and then its
    easier versions."""

    spec: Mapping[str, Any]
    ladders: Sequence[Sequence[Any]]
    axes: Sequence[str]


def design(flags: Mapping[str, Any], margin: float, registry: Registry) -> Design:
    builder = Builder(registry)
    given = as_list(flags.get("generator") or ())
    generators = [
        one
        for item in given or DEFAULT_GENERATORS
        for one in builder.build("generator", item, Path.cwd())
    ]
    shifts = _shifts(flags.get("shift"), builder)
    interventions = _declared("intervention", BaseIntervention, builder)
    interventions += [builder.build_one("intervention", one) for one in _VARIANTS]
    axes = list(dict.fromkeys(one.axis for one in (*shifts, *interventions)))
    asking = builder.build_one("intervention", flags.get("intervention") or "cot")
    self_check = [builder.build_one("intervention", SELF_CHECK)]
    grids, ladders = [], []
    for generator in generators:
        own_shifts = [one for one in shifts if _changes(one, generator)]
        own_asking = [one for one in interventions if _fits(one, generator)]
        if not given:
            shifts = [one for one in shifts if one not in own_shifts]
            interventions = [one for one in interventions if one not in own_asking]
            if not (own_shifts or own_asking):
                continue
        ladders.append(list(_levels(generator)))
        for level in ladders[-1]:
            stacks = [one for shift in own_shifts for one in _at_each_depth(shift, level)]
            grids.append({"generator": level, "shift": stacks, "intervention": asking})
            if own_asking or self_check:
                grids.append({"generator": level, "intervention": [*own_asking, *self_check]})
        self_check = []
    spec = {
        "description": "A probe of where each model reasons and where it recites.",
        "analysis": {"name": "profile", "margin": margin, "axes": axes, "alone": True},
        "grid": grids,
    }
    return Design(spec, ladders, axes)


def _declared(kind: str, base: Any, builder: Builder) -> list[Any]:
    """The installed components that need no option and declare an axis."""
    found = []
    for entry in builder.registry.entries(kind):
        if all(field.default is not attrs.NOTHING for field in option_fields(entry.value)):
            component = builder.build_one(kind, entry.name)
            # An option may also be called `axis`, and then is seldom text.
            if isinstance(adapt(component, base).axis, str):
                found.append(component)
    return found


def _shifts(given: Any, builder: Builder) -> list[Any]:
    """A shift that is given replaces its default. One that needs a model must be given."""
    asked = [
        one for item in as_list(given or ()) for one in builder.build("shift", item, Path.cwd())
    ]
    for shift in asked:
        declared = adapt(shift, BaseShift)
        if not isinstance(declared.axis, str) or not declared.keeps_answerable:
            raise InputError(
                f"Shift {shift.name!r} cannot join a probe: it must declare an `axis`, and keep "
                "problems answerable. Use it with `reasonlab run`."
            )
    return asked + [
        one
        for one in _declared("shift", BaseShift, builder)
        if adapt(one, BaseShift).keeps_answerable
        and not isinstance(one, ModelEdit)
        and all(one.name != other.name for other in asked)
    ]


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
    edits = isinstance(shift, Edit)
    if not edits or adapt(generator, BaseGenerator).size("test") is not None:
        return True
    originals = {one.id: one.question for one in draw(generator, n=_SAMPLE)}
    edited = draw_with_failures(generator, [shift], 0, "test", _SAMPLE)
    return any(one.question != originals[one.source_id or one.id] for one in edited)


def _levels(generator: Any) -> Iterator[Any]:
    for _ in range(_MOST_LEVELS):
        yield generator
        if not is_component(generator := adapt(generator, BaseGenerator).easier()):
            return


def _at_each_depth(shift: Any, generator: Any) -> list[Any]:
    """A shift that sets the depth is tried at each greater one. Any other stands as it is."""
    declared = adapt(shift, BaseShift)
    if declared.axis != "depth" or "depth" not in attrs.fields_dict(type(shift)):
        return [shift]
    own = declared.origin(generator) or 0
    deeper = [depth for depth in DEPTHS if depth > own] or [int(2 * own)]
    return [attrs.evolve(shift, depth=depth) for depth in deeper]
