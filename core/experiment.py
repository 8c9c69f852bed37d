"""An experiment: a list of cells, and what scores and analyses them."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import attrs

from reasonlab.core.files import content_hash
from reasonlab.core.options import describe, is_component, walk
from reasonlab.core.protocols import Analysis, Backend, Generator, Intervention, Scorer, Shift
from reasonlab.core.randomness import digest

AXES = ("train", "generator", "shift", "model", "intervention", "seed")
NONE = "none"
Supervision = Literal["trace", "answer"]
Packing = Literal["none", "pad", "group"]


@attrs.frozen
class Source:
    """Part of a training mixture. `limit` caps how many distinct problems it gives."""

    generator: Generator
    shifts: tuple[Shift, ...] = ()
    weight: float = 1.0
    limit: int | None = None


@attrs.frozen
class Stage:
    """One round of training on a weighted mixture. `steps` overrides the backend's own."""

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
    """One point of the grid. `labels` names its place on each axis, for people.

    `n` is the number of problems asked for, if the user said. `train_level` is the swept option
    of its training, as (name, value).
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

    # A field, so that it stays the same on a machine where the cell's files lie elsewhere.
    id: str = attrs.field(init=False)

    @id.default
    def _id(self) -> str:
        return digest([self.describe(without=("nothing",)), self.n], 12)

    def describe(self, without: Collection[str] = ()) -> dict[str, dict[str, Any]]:
        """Each axis as `{"name", "options"}`."""
        stages = {"stages": [stage.describe() for stage in self.train]} if self.train else {}
        return {
            "train": {"name": "stages" if stages else NONE, "options": stages},
            "generator": describe(self.generator, without),
            "shift": _describe_stack(self.shifts, without),
            "model": describe(self.model, without),
            "intervention": describe(self.intervention, without),
            "seed": {"name": str(self.seed), "options": {"seed": self.seed}},
        }


def _describe_stack(shifts: Sequence[Shift], without: Collection[str]) -> dict[str, Any]:
    described = [describe(shift, without) for shift in shifts]
    if len(described) == 1:
        return described[0]
    name = "+".join(shift.name for shift in shifts)
    return {"name": name or NONE, "options": {"stack": described} if described else {}}


@attrs.frozen(kw_only=True)
class Experiment:
    """Everything a run needs. `spec` is its resolved form, as spec.json holds it.

    `packages` maps a component's class to the name and version of the package it came from.
    """

    cells: tuple[Cell, ...]
    scorers: tuple[Scorer, ...] = ()
    analyses: tuple[Analysis, ...] = ()
    spec: Mapping[str, Any] = attrs.field(factory=dict)
    packages: Mapping[type, tuple[str, str]] = attrs.field(factory=dict)

    @property
    def labelled_scorers(self) -> dict[str, Scorer]:
        return label_by_name(self.scorers)

    @property
    def inputs(self) -> dict[str, str]:
        """The hash of every file that a component reads, by path."""
        parts = walk((self.cells, self.scorers))
        paths = {part for part in parts if isinstance(part, Path) and part.exists()}
        return {str(path): content_hash(path) for path in sorted(paths)}

    def provenance(self, value: Any) -> list[Any]:
        """What a cache key needs beside options: the plugin versions and files behind `value`."""
        return [
            content_hash(part) if isinstance(part, Path) else self.packages.get(type(part))
            for part in walk(value)
            if is_component(part) or (isinstance(part, Path) and part.exists())
        ]


def label_by_name(components: Sequence[Any]) -> dict[str, Any]:
    """Label each component by its name, and number those that share one."""
    uses = Counter(component.name for component in components)
    seen: Counter[str] = Counter()
    labelled = {}
    for component in components:
        name = component.name
        seen[name] += 1
        labelled[name if uses[name] == 1 else f"{name}-{seen[name]}"] = component
    return labelled
