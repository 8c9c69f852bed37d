"""The `train` axis of a spec: stages, their mixtures, and sweeps over them."""

import math
from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Any, get_args

import attrs

from reasonlab.core.api.cells import Packing, Source, Stage, Supervision
from reasonlab.core.api.errors import InputError, suggest
from reasonlab.core.api.options import shorthand
from reasonlab.core.api.protocols import Generator
from reasonlab.core.store.migrations import family_of
from reasonlab.registry.building import Builder
from reasonlab.registry.specs import as_list, checked_table, take_label, whole_number

_STAGE_KEYS = ("mix", "supervision", "packing", "steps")
_SOURCE_KEYS = ("generator", "shift", "weight", "limit")
_SWEEPABLE = ("supervision", "packing", "steps", "weight", "limit")


@attrs.frozen
class Curriculum:
    """One value of the train axis. `level` is its swept number, as (option, value).

    Curricula that differ in that number alone share a `family`.
    """

    stages: tuple[Stage, ...] = ()
    label: str = "none"
    level: tuple[str, float] | None = None
    family: str = ""

    def describe(self) -> dict[str, Any]:
        stages = [stage.describe() for stage in self.stages]
        return {"label": self.label, "level": self.level, "family": self.family, "stages": stages}


def build_curricula(
    spec: Any, generator: Generator, builder: Builder, base: Path
) -> list[Curriculum]:
    """Return the curricula of a `train` table. Sources default to the cell's generator."""
    table, label = take_label(checked_table(spec, "train"))
    if "stages" not in table:
        table = {"stages": [table]}
    checked_table(table, "train", ("stages", "level", "family"))
    curricula = []
    for stage_tables, swept in _expand_sweeps(as_list(table["stages"])):
        stages = tuple(_build_stage(stage, generator, builder, base) for stage in stage_tables)
        numbers = [(key, value) for key, value in swept if not isinstance(value, str)]
        parts = [label] if label else []
        parts += [value if isinstance(value, str) else f"{key}={value:g}" for key, value in swept]
        level = numbers[0] if len(numbers) == 1 else _parse_level(table.get("level"))
        name = " ".join(parts) or _default_label(stages)
        if len(numbers) == 1:
            family = " ".join(
                [label or "", *(value for _, value in swept if isinstance(value, str))]
            ).strip()
        else:
            family = str(table.get("family", family_of(name, level)))
        curricula.append(Curriculum(stages, name, level, family))
    return curricula


def _parse_level(spec: Any) -> tuple[str, float] | None:
    match spec:
        case None:
            return None
        case [str(name), int(value) | float(value)]:
            return name, value
    raise InputError(f"A train level is written [name, number], but one is {spec!r}.")


def _expand_sweeps(value: Any, key: str = "") -> Iterator[tuple[Any, list[tuple[str, Any]]]]:
    """Yield each combination of the sweeps in `value`, with the (key, value) choices made."""
    if key in _SWEEPABLE and isinstance(value, list):
        if not value:
            raise InputError(f"The sweep of {key!r} in train is empty. Give it a value.")
        yield from ((resolved, [(key, resolved)]) for resolved in value)
    elif isinstance(value, Mapping) and key not in ("generator", "shift"):
        for chosen in product(*(_expand_sweeps(item, name) for name, item in value.items())):
            table = dict(zip(value, (resolved for resolved, _ in chosen), strict=True))
            yield table, [choice for _, choices in chosen for choice in choices]
    elif isinstance(value, list) and key in ("", "mix"):
        for chosen in product(*map(_expand_sweeps, value)):
            yield (
                [resolved for resolved, _ in chosen],
                [choice for _, choices in chosen for choice in choices],
            )
    else:
        yield value, []


def _build_stage(spec: Any, generator: Generator, builder: Builder, base: Path) -> Stage:
    table = checked_table(spec, "a training stage", _STAGE_KEYS)
    mix = [
        checked_table(source_table, "a training source", _SOURCE_KEYS)
        for source_table in as_list(table.get("mix", {}))
    ]
    sources = []
    for source, weight in zip(mix, _weights(mix), strict=True):
        limit = source.get("limit")
        if limit is not None:
            whole_number(limit, "A training source's limit", 0)
        generators = builder.build("generator", source.get("generator", generator), base)
        variants = list(product(generators, builder.build_stacks(source.get("shift"), base)))
        # A sweep inside a source's generator or shift is a mixture of its values.
        if weight and limit != 0:
            sources += [
                Source(variant, stack, weight / len(variants), limit) for variant, stack in variants
            ]
    if not sources:
        raise InputError("A training stage has no source with a weight and a limit above 0.")
    total = math.fsum(source.weight for source in sources)
    steps = table.get("steps")
    return Stage(
        mix=tuple(
            attrs.evolve(source, weight=round(source.weight / total, 12)) for source in sources
        )
        if abs(total - 1) > 1e-9
        else tuple(sources),
        supervision=_choice(table, "supervision", Supervision),
        packing=_choice(table, "packing", Packing),
        steps=None if steps is None else whole_number(steps, "A training stage's steps", 1),
    )


def _weights(mix: list[Mapping[str, Any]]) -> list[float]:
    """Return each source's weight. Sources without one share the remainder of 1 equally."""
    explicit = [source["weight"] for source in mix if "weight" in source]
    for weight in explicit:
        if (
            isinstance(weight, bool)
            or not isinstance(weight, int | float)
            or not 0 <= weight < math.inf
        ):
            raise InputError(f"A training weight must be a number of at least 0, not {weight!r}.")
    unweighted = len(mix) - len(explicit)
    if unweighted and sum(explicit) > 1 + 1e-9:
        raise InputError(
            "Training weights add up to more than 1, which leaves nothing for the sources "
            "without one. Give every source a weight."
        )
    default_weight = round(max(0.0, 1 - sum(explicit)) / max(unweighted, 1), 12)
    return [float(source.get("weight", default_weight)) for source in mix]


def _choice(table: Mapping[str, Any], key: str, literal: Any) -> Any:
    choices = get_args(literal)
    if (value := table.get(key, choices[0])) not in choices:
        raise InputError(f"Unknown {key} {value!r} in train. {suggest(str(value), choices)}")
    return value


def _default_label(stages: tuple[Stage, ...]) -> str:
    def name(source: Source, is_only_source: bool) -> str:
        text = "+".join(map(shorthand, (source.generator, *source.shifts)))
        return text if is_only_source else f"{source.weight:.3g} {text}"

    def settings(stage: Stage) -> str:
        changed = [
            setting
            for setting in (stage.supervision, stage.packing)
            if setting not in ("trace", "none")
        ]
        return f" ({', '.join(changed)})" if changed else ""

    described = (
        ", ".join(name(source, len(stage.mix) == 1) for source in stage.mix) + settings(stage)
        for stage in stages
    )
    return " then ".join(described) or "none"
