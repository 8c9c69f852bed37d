"""Turning a spec, and the flags that override it, into an experiment."""

import platform
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from importlib import metadata
from itertools import product
from pathlib import Path
from typing import Any

import attrs

from reasonlab.core.api.bases import BaseAnalysis, BaseBackend, BaseComponent, BaseGenerator, adapt
from reasonlab.core.api.cells import Cell, Source, Stage
from reasonlab.core.api.errors import InputError
from reasonlab.core.api.options import describe, is_component, walk
from reasonlab.core.api.protocols import Formattable
from reasonlab.core.engine.experiment import Experiment
from reasonlab.registry.building import Builder
from reasonlab.registry.curricula import Curriculum, build_curricula
from reasonlab.registry.discovery import Registry
from reasonlab.registry.specs import (
    SpecSource,
    as_list,
    checked_table,
    read_spec,
    take_label,
    whole_number,
)

_GRID_KEYS = (
    "train",
    "generator",
    "shift",
    "model",
    "intervention",
    "n",
    "baseline",
    "answer_format",
)
_RUN_KEYS = ("description", "seed", "judge", "verifier", "analysis", "grid")
_STORED_KEYS = (
    "format",
    "versions",
    "inputs",
    "fingerprint",
    "begun_in",
    "settled",
    "changed_inputs",
)
_PLURALS = {f"{key}s": key for key in ("generator", "shift", "model", "intervention", "seed")}
_PLURALS |= {"judges": "judge", "verifiers": "verifier", "analyses": "analysis", "limit": "n"}
_PUBLISHER = re.compile(r"(\w+:)([\w.-]+/)[^/]+")
_ADDRESS = re.compile(r"\w+=https?://([^/]+)\S*")


@attrs.frozen
class _Settings:
    """Layers of settings, the strongest first, each with the folder its paths start from."""

    layers: tuple[tuple[Mapping[str, Any], Path], ...]

    def get(self, key: str, default: Any = None) -> tuple[Any, Path]:
        found = ((table[key], base) for table, base in self.layers if table.get(key) is not None)
        return next(found, (default, Path.cwd()))


def resolve(
    source: SpecSource,
    flags: Mapping[str, Any],
    registry: Registry,
    defaults: Mapping[str, Any] = {},
) -> Experiment:
    """The experiment that a spec describes.

    `flags` and `defaults` have a spec's keys. The first wins over the spec, and the second yields.
    """
    spec, base = read_spec(source, registry)
    spec = checked_table(_singular(spec), "the spec", (*_GRID_KEYS, *_RUN_KEYS, *_STORED_KEYS))
    settings = _Settings(((flags, Path.cwd()), (spec, base)))
    builder = Builder(registry)
    seeds = [whole_number(seed, "A seed", 0) for seed in as_list(settings.get("seed", 0)[0])]
    if not (seeds := list(dict.fromkeys(seeds))):
        raise InputError("The list of seeds is empty. Give at least one.")

    cells: dict[str, Cell] = {}
    grids = []
    for table in as_list(spec.get("grid") or {}):
        table = checked_table(_singular(checked_table(table, "a grid")), "a grid", _GRID_KEYS)
        layers = (settings.layers[0], (table, base), settings.layers[1])
        for grid in _grids(_Settings(layers), builder, defaults):
            grids.append(grid.describe())
            for cell in grid.cells(seeds):
                cells.setdefault(cell.id, cell)

    chosen = {
        kind: [component for component, _ in _axis(settings, builder, kind, kind, ())]
        for kind in ("judge", "verifier", "analysis")
    }
    analyses = build_analyses(chosen["analysis"], builder)
    scorers = (*chosen["judge"], *chosen["verifier"])
    everything = (tuple(cells.values()), scorers, analyses)
    packages = builder.packages(everything)
    resolved = {
        "description": str(spec.get("description", "")),
        "seed": seeds,
        "grid": grids,
        **{kind: [describe(one) for one in components] for kind, components in chosen.items()},
        "versions": _versions(everything, packages),
    }
    return Experiment(
        cells=_with_distinct_labels(list(cells.values())),
        scorers=scorers,
        analyses=tuple(analyses),
        spec=resolved,
        packages=packages,
    )


def build_analyses(given: Sequence[Any], builder: Builder) -> list[Any]:
    """The analyses asked for and the automatic ones, in the order of their `rank`."""
    asked = [one for item in given for one in builder.build("analysis", item, Path.cwd())]
    alone = any(adapt(one, BaseAnalysis).alone is True for one in asked)
    automatic = [
        entry.value()
        for entry in (() if alone else builder.registry.entries("analysis"))
        if adapt(entry.value, BaseAnalysis).automatic and all(entry.name != a.name for a in asked)
    ]
    distinct = {id(analysis): analysis for analysis in (*automatic, *asked)}
    return sorted(distinct.values(), key=lambda analysis: adapt(analysis, BaseAnalysis).rank)


def _singular(table: Mapping[str, Any]) -> dict[str, Any]:
    for plural, key in _PLURALS.items():
        if plural in table and key in table:
            raise InputError(f"The spec has both {key!r} and {plural!r}. Keep one of them.")
    return {_PLURALS.get(key, key): value for key, value in table.items()}


_Labelled = list[tuple[Any, str]]


@attrs.frozen
class _Grid:
    """A full cross of axes, for one generator and one model."""

    generator: tuple[Any, str]
    model: tuple[Any, str]
    curricula: list[Curriculum]
    baseline: str
    stacks: _Labelled
    interventions: _Labelled
    n: int | None
    format: Any

    def cells(self, seeds: list[int]) -> Iterator[Cell]:
        stacks = [((), self.baseline), *self.stacks]
        for train, stack, asking, seed in product(
            self.curricula, stacks, self.interventions, seeds
        ):
            yield Cell(
                generator=self.generator[0],
                model=self.model[0],
                intervention=asking[0],
                shifts=stack[0],
                train=train.stages,
                train_level=train.level,
                train_family=train.family,
                format=self.format,
                seed=seed,
                n=self.n,
                labels={
                    "train": train.label,
                    "generator": self.generator[1],
                    "shift": stack[1],
                    "model": self.model[1],
                    "intervention": asking[1],
                    "seed": f"seed {seed}",
                },
            )

    def describe(self) -> dict[str, Any]:
        def labelled(component: Any, label: str) -> dict[str, Any]:
            return {**describe(component), "label": label}

        return {
            "n": self.n,
            "generator": labelled(*self.generator),
            "model": labelled(*self.model),
            "baseline": self.baseline,
            **({"answer_format": describe(self.format)} if self.format else {}),
            "shift": [
                {"stack": [describe(shift) for shift in stack], "label": label}
                for stack, label in self.stacks
            ],
            "intervention": [labelled(*one) for one in self.interventions],
            "train": [curriculum.describe() for curriculum in self.curricula if curriculum.stages],
        }


def _grids(settings: _Settings, builder: Builder, defaults: Mapping[str, Any]) -> Iterator[_Grid]:
    n, _ = settings.get("n")
    if n is not None:
        whole_number(n, "n, the number of problems,", 1)
    generators = _axis(settings, builder, "generator", "generator", ())
    if not generators:
        raise InputError("The spec names no generator. See `reasonlab plugins generator`.")
    stacks = [one for one in _axis(settings, builder, "shift", "shift", ()) if one[0]]
    tables, base = settings.get("train", ())
    given, start = settings.get("answer_format")
    chosen = None if given is None else builder.build_one("format", given, start)
    for generator, label in generators:
        if chosen and isinstance(generator, Formattable):
            generator = generator.with_format(chosen)
        declared = adapt(generator, BaseGenerator)
        asking = declared.default_intervention or defaults.get("intervention", ())
        interventions = _axis(settings, builder, "intervention", "intervention", asking)
        default = declared.default_model or ()
        if not (models := _axis(settings, builder, "model", "backend", default)):
            raise InputError(
                f"Generator {generator.name!r} needs a model to answer it. Add one, as in "
                "--model hf:NAME or --model openai:NAME,base_url=URL."
            )
        asked = [c for t in as_list(tables) for c in build_curricula(t, generator, builder, base)]
        own = Curriculum((Stage((Source(generator),)),), label, family=label)
        for model in models:
            fallback = own if adapt(model[0], BaseBackend).needs_training else Curriculum()
            baseline = str(settings.get("baseline", "unshifted")[0])
            yield _Grid(
                (generator, label),
                model,
                asked or [fallback],
                baseline,
                stacks,
                interventions,
                n,
                chosen,
            )


def _axis(settings: _Settings, builder: Builder, key: str, kind: str, default: Any) -> _Labelled:
    """The distinct values of one axis, each with its label."""
    given, base = settings.get(key, default)
    values: _Labelled = []
    unlabelled = True
    for item in as_list(given) or as_list(default):
        item, label = take_label(item)
        unlabelled &= not label
        built = (
            builder.build_stacks(item, base) if kind == "shift" else builder.build(kind, item, base)
        )
        for value in built:
            own = "+".join(map(builder.label, as_list(value)))
            if all(value != other for other, _ in values):
                values.append(
                    (value, f"{label} {own}" if label and len(built) > 1 else label or own)
                )
    return _without_shared(values) if unlabelled and kind in ("generator", "backend") else values


def _without_shared(values: _Labelled) -> _Labelled:
    """Labels less the options and the publisher that all have, and any needless address."""
    if any(re.search(r"""[\[{"']""", label) for _, label in values):
        return values
    parts = [re.split(r",(?=\w+=)", label) for _, label in values]
    if len(values) > 1:
        shared = set.intersection(*(set(options) for _, *options in parts))
        parts = [
            [first, *(one for one in options if one not in shared)] for first, *options in parts
        ]
        if len(publishers := {_PUBLISHER.sub(r"\2", first) for first, *_ in parts}) == 1 and all(
            _PUBLISHER.fullmatch(first) for first, *_ in parts
        ):
            (publisher,) = publishers
            parts = [[first.replace(publisher, "", 1), *options] for first, *options in parts]
    labels = [",".join(one for one in some if not _ADDRESS.fullmatch(one)) for some in parts]
    if len(set(labels)) < len(labels) or not all(labels):
        labels = [",".join(_ADDRESS.sub(r"\1", one) for one in some) for some in parts]
    return [(value, label) for (value, _), label in zip(values, labels, strict=True)]


def _with_distinct_labels(cells: list[Cell]) -> tuple[Cell, ...]:
    """Number the labels that stand for different things, such as two files with one name."""
    meanings: dict[tuple[str, ...], list[str]] = {}
    for cell in cells:
        meanings.setdefault(tuple(cell.labels.values()), []).append(cell.id)
    by_id = {cell.id: cell for cell in cells}
    for ids in (ids for ids in meanings.values() if len(ids) > 1):
        first, second = (by_id[one].describe() for one in ids[:2])
        axes = ("generator", "model", "shift", "intervention", "train")
        axis = next((axis for axis in axes if first[axis] != second[axis]), "generator")
        for number, cell in enumerate((by_id[one] for one in ids), 1):
            labels = {**cell.labels, axis: f"{cell.labels[axis]} #{number}"}
            by_id[cell.id] = attrs.evolve(cell, labels=labels)
    return tuple(by_id.values())


def _versions(components: Any, packages: Mapping[type, tuple[str, str]]) -> dict[str, str]:
    """The versions of the plugins that take part, and of the `libraries` that they declare."""
    versions = {"python": platform.python_version(), **dict(packages.values())}
    libraries = {
        name
        for part in walk(components)
        if is_component(part)
        for name in adapt(part, BaseComponent).libraries
    }
    for name in sorted({"reasonlab", "attrs", "pluggy", *libraries} - versions.keys()):
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions
