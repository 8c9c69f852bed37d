"""A cell: one point of an experiment's grid, with its live components."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal, Protocol, TypeVar, runtime_checkable

import attrs

from reasonlab.core.api.messages import Backend
from reasonlab.core.api.options import describe, is_component, option_fields, walk
from reasonlab.core.api.problems import AnswerFormat
from reasonlab.core.api.protocols import Generator, Intervention, Shift
from reasonlab.core.api.randomness import digest

T = TypeVar("T")
AXES = ("train", "generator", "shift", "model", "intervention", "seed")
NONE = "none"
Supervision = Literal["trace", "answer"]
Packing = Literal["none", "pad", "group"]


@attrs.frozen
class Source:
    """Part of a training mixture. `limit` caps its number of distinct problems."""

    generator: Generator
    shifts: tuple[Shift, ...] = ()
    weight: float = 1.0
    limit: int | None = None


@attrs.frozen
class Stage:
    """One round of training on a weighted mixture. `steps` overrides the backend's setting."""

    mix: tuple[Source, ...]
    supervision: Supervision = "trace"
    packing: Packing = "none"
    steps: int | None = None

    def describe(self) -> dict[str, Any]:
        mix = [
            {
                "generator": describe(source.generator),
                "shift": {"stack": [describe(shift) for shift in source.shifts]},
                "weight": source.weight,
                "limit": source.limit,
            }
            for source in self.mix
        ]
        return attrs.asdict(self, recurse=False) | {"mix": mix}


@attrs.frozen(kw_only=True)
class Cell:
    """One point of the grid. `labels` holds its display name on each axis.

    `n` is the number of problems that the user asked for, if any. `train_level` is the swept
    training option, as (name, value), and the cells of one sweep share a `train_family`. `format`,
    if set, replaces the answer format of every test problem.
    """

    generator: Generator
    model: Backend
    intervention: Intervention
    shifts: tuple[Shift, ...] = ()
    train: tuple[Stage, ...] = ()
    seed: int = 0
    n: int | None = None
    labels: Mapping[str, str] = attrs.field(factory=dict)
    train_level: tuple[str, float] | None = None
    train_family: str = ""
    format: AnswerFormat | None = None

    # The id is stored, not recomputed, so it is the same on a worker whose file paths differ.
    id: str = attrs.field(init=False)

    @id.default
    def _id(self) -> str:
        return digest([self.describe(without=("nothing",)), self.n], 12)

    def describe(self, without: Collection[str] = ()) -> dict[str, dict[str, Any]]:
        """Return each axis as `{"name", "options"}`."""
        stages = {"stages": [stage.describe() for stage in self.train]} if self.train else {}
        return {
            "train": {"name": "stages" if stages else NONE, "options": stages},
            "generator": describe(self.generator, without),
            "shift": _describe_stack(self.shifts, without),
            "model": describe(self.model, without),
            "intervention": describe(self.intervention, without),
            "seed": {"name": str(self.seed), "options": {"seed": self.seed}},
            **({"format": describe(self.format, without)} if self.format else {}),
        }


def _describe_stack(shifts: Sequence[Shift], without: Collection[str]) -> dict[str, Any]:
    described = [describe(shift, without) for shift in shifts]
    if len(described) == 1:
        return described[0]
    name = "+".join(shift.name for shift in shifts)
    return {"name": name or NONE, "options": {"stack": described} if described else {}}


@runtime_checkable
class CellAware(Protocol):
    """An intervention or a scorer that depends on the cell, such as on its generator."""

    def for_cell(self, cell: Cell) -> Any:
        """Return the intervention or scorer to use in that cell."""


def needs_cell(component: object) -> bool:
    """Return whether the component, or any component nested in it, is `CellAware`."""
    return any(isinstance(part, CellAware) for part in walk(component) if is_component(part))


def bind(component: T, cell: Cell) -> T:
    """Return the component to use in this cell. Components among its options are bound first."""
    if isinstance(component, tuple):
        return tuple(bind(element, cell) for element in component)  # type: ignore[return-value]
    bound: Any = component
    if is_component(bound):
        options = {field.alias: getattr(bound, field.name) for field in option_fields(type(bound))}
        nested = {
            str(name): bind(value, cell) for name, value in options.items() if needs_cell(value)
        }
        bound = attrs.evolve(bound, **nested) if nested else bound
    return bound.for_cell(cell) if isinstance(bound, CellAware) else bound  # type: ignore[no-any-return]


def varying_axes(labels: Sequence[Mapping[str, str]]) -> list[str]:
    """Return the smallest set of axes that tells these cells apart."""
    axes = [axis for axis in AXES if len({label[axis] for label in labels}) > 1]

    def count_distinct(chosen: Sequence[str]) -> int:
        return len({tuple(label[axis] for axis in chosen) for label in labels})

    # If `train` and `generator` distinguish the same cells, keep the more informative axis.
    trains_on_generator = all(label["train"] == label["generator"] for label in labels)
    for axis in ("train", "generator") if trains_on_generator else ("generator", "train"):
        rest = [other for other in axes if other != axis]
        if count_distinct(rest) == count_distinct(axes):
            axes = rest
    return axes
