"""Turning a spec, and the flags that override it, into an experiment."""

import logging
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
from reasonlab.registry.requirements import check_requirements
from reasonlab.registry.specs import (
    SpecSource,
    as_list,
    checked_table,
    read_spec,
    take_label,
    whole_number,
)

log = logging.getLogger("reasonlab")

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
    "probe",
    "variant_shifts",
    "changed_inputs",
    "input_warnings",
)
_PLURALS = {f"{key}s": key for key in ("generator", "shift", "model", "intervention", "seed")}
_PLURALS |= {"judges": "judge", "verifiers": "verifier", "analyses": "analysis", "limit": "n"}
_PUBLISHER = re.compile(r"(\w+:)([\w.-]+/)[^/]+")
_ADDRESS = re.compile(r"\w+=https?://([^/]+)\S*")


@attrs.frozen
class _Settings:
    """Layers of settings in order of precedence, each with the base folder for its paths."""

    layers: tuple[tuple[Mapping[str, Any], Path], ...]

    def get(self, key: str, default: Any = None) -> tuple[Any, Path]:
        matches = ((table[key], base) for table, base in self.layers if table.get(key) is not None)
        return next(matches, (default, Path.cwd()))


def resolve(
    source: SpecSource,
    flags: Mapping[str, Any],
    registry: Registry,
    defaults: Mapping[str, Any] = {},
    check_libraries: bool = True,
) -> Experiment:
    """Return the experiment that a spec describes.

    `flags` and `defaults` have the same keys as a spec. Flags override the spec, and the spec
    overrides the defaults.
    """
    spec, base = read_spec(source, registry)
    spec = checked_table(
        _with_singular_keys(spec), "the spec", (*_GRID_KEYS, *_RUN_KEYS, *_STORED_KEYS)
    )
    settings = _Settings(((flags, Path.cwd()), (spec, base)))
    builder = Builder(registry, check_libraries)
    seeds = [whole_number(seed, "A seed", 0) for seed in as_list(settings.get("seed", 0)[0])]
    if not (seeds := list(dict.fromkeys(seeds))):
        raise InputError("The list of seeds is empty. Give at least one.")

    cells: dict[str, Cell] = {}
    grids = []
    for table in as_list(spec.get("grid") or {}):
        table = checked_table(
            _with_singular_keys(checked_table(table, "a grid")), "a grid", _GRID_KEYS
        )
        layers = (settings.layers[0], (table, base), settings.layers[1])
        for grid in _grids(_Settings(layers), builder, defaults):
            grids.append(grid.describe())
            for cell in grid.cells(seeds):
                cells.setdefault(cell.id, cell)

    chosen = {
        kind: [component for component, _ in _build_axis(settings, builder, kind, kind, ())]
        for kind in ("judge", "verifier", "analysis")
    }
    analyses = build_analyses(chosen["analysis"], builder)
    scorers = (*chosen["judge"], *chosen["verifier"])
    all_components = (tuple(cells.values()), scorers, analyses)
    packages = builder.packages(all_components)
    resolved = {
        "description": str(spec.get("description", "")),
        "seed": seeds,
        "grid": grids,
        **{
            kind: [describe(component) for component in components]
            for kind, components in chosen.items()
        },
        "versions": _versions(all_components, packages),
    }
    return Experiment(
        cells=_with_distinct_labels(list(cells.values())),
        scorers=scorers,
        analyses=tuple(analyses),
        spec=resolved,
        packages=packages,
    )


def build_analyses(specs: Sequence[Any], builder: Builder) -> list[Any]:
    """Return the requested analyses and the automatic ones, sorted by `rank`."""
    requested = [
        analysis for spec in specs for analysis in builder.build("analysis", spec, Path.cwd())
    ]
    alone = any(adapt(analysis, BaseAnalysis).alone is True for analysis in requested)
    automatic = [
        entry.value()
        for entry in (() if alone else builder.registry.entries("analysis"))
        if adapt(entry.value, BaseAnalysis).automatic
        and all(entry.name != analysis.name for analysis in requested)
    ]
    automatic = list(filter(_has_libraries, automatic))
    distinct = {id(analysis): analysis for analysis in (*automatic, *requested)}
    return sorted(distinct.values(), key=lambda analysis: adapt(analysis, BaseAnalysis).rank)


def _has_libraries(analysis: Any) -> bool:
    """Warn about an automatic analysis that lacks a library. It must not block every run."""
    try:
        check_requirements("analysis", analysis)
    except InputError as error:
        log.warning("An automatic analysis is left out. %s", error)
        return False
    return True


def _with_singular_keys(table: Mapping[str, Any]) -> dict[str, Any]:
    for plural, key in _PLURALS.items():
        if plural in table and key in table:
            raise InputError(f"The spec has both {key!r} and {plural!r}. Keep one of them.")
    return {_PLURALS.get(key, key): value for key, value in table.items()}


_Labelled = list[tuple[Any, str]]


@attrs.frozen
class _Grid:
    """The Cartesian product of the other axes, for one generator and one model."""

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
        for train, stack, intervention, seed in product(
            self.curricula, stacks, self.interventions, seeds
        ):
            yield Cell(
                generator=self.generator[0],
                model=self.model[0],
                intervention=intervention[0],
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
                    "intervention": intervention[1],
                    "seed": f"seed {seed}",
                },
            )

    def describe(self) -> dict[str, Any]:
        def labelled(component: Any, label: str) -> dict[str, Any]:
            return {**describe(component), "label": label}

        trains = any(curriculum.stages for curriculum in self.curricula)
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
            "intervention": [labelled(*intervention) for intervention in self.interventions],
            "train": [curriculum.describe() for curriculum in self.curricula] if trains else [],
        }


def _grids(settings: _Settings, builder: Builder, defaults: Mapping[str, Any]) -> Iterator[_Grid]:
    n, _ = settings.get("n")
    if n is not None:
        whole_number(n, "n, the number of problems,", 1)
    generators = _build_axis(settings, builder, "generator", "generator", ())
    if not generators:
        raise InputError("The spec names no generator. See `reasonlab plugins generator`.")
    stacks = [
        (stack, label)
        for stack, label in _build_axis(settings, builder, "shift", "shift", ())
        if stack
    ]
    tables, base = settings.get("train", ())
    format_spec, format_base = settings.get("answer_format")
    answer_format = (
        None if format_spec is None else builder.build_one("format", format_spec, format_base)
    )
    for generator, label in generators:
        if answer_format and isinstance(generator, Formattable):
            generator = generator.with_format(answer_format)
        declared = adapt(generator, BaseGenerator)
        default_intervention = declared.default_intervention or defaults.get("intervention", ())
        interventions = _build_axis(
            settings, builder, "intervention", "intervention", default_intervention
        )
        default_model = declared.default_model or ()
        if not (models := _build_axis(settings, builder, "model", "backend", default_model)):
            raise InputError(
                f"Generator {generator.name!r} needs a model to answer it. Add one, as in "
                "--model hf:NAME or --model openai:NAME,base_url=URL."
            )
        curricula = [
            curriculum
            for table in as_list(tables)
            for curriculum in build_curricula(table, generator, builder, base)
        ]
        default_curriculum = Curriculum((Stage((Source(generator),)),), label, family=label)
        for model in models:
            fallback = (
                default_curriculum if adapt(model[0], BaseBackend).needs_training else Curriculum()
            )
            baseline = str(settings.get("baseline", "unshifted")[0])
            yield _Grid(
                (generator, label),
                model,
                curricula or [fallback],
                baseline,
                stacks,
                interventions,
                n,
                answer_format,
            )


def _build_axis(
    settings: _Settings, builder: Builder, key: str, kind: str, default: Any
) -> _Labelled:
    """Return the distinct values of an axis, each with its label."""
    specs, base = settings.get(key, default)
    values: _Labelled = []
    unlabelled = True
    for spec in as_list(specs) or as_list(default):
        spec, label = take_label(spec)
        unlabelled &= not label
        built = (
            builder.build_stacks(spec, base) if kind == "shift" else builder.build(kind, spec, base)
        )
        for value in built:
            shorthand = "+".join(map(builder.label, as_list(value)))
            if all(value != other for other, _ in values):
                values.append(
                    (
                        value,
                        f"{label} {shorthand}" if label and len(built) > 1 else label or shorthand,
                    )
                )
    return _shorten_labels(values) if unlabelled and kind in ("generator", "backend") else values


def _shorten_labels(values: _Labelled) -> _Labelled:
    """Drop the options and the publisher that all labels share, and any unneeded address."""
    if any(re.search(r"""[\[{"']""", label) for _, label in values):
        return values
    parts = [re.split(r",(?=\w+=)", label) for _, label in values]
    if len(values) > 1:
        shared = set.intersection(*(set(options) for _, *options in parts))
        parts = [
            [first, *(part for part in options if part not in shared)] for first, *options in parts
        ]
        if len(publishers := {_PUBLISHER.sub(r"\2", first) for first, *_ in parts}) == 1 and all(
            _PUBLISHER.fullmatch(first) for first, *_ in parts
        ):
            (publisher,) = publishers
            parts = [[first.replace(publisher, "", 1), *options] for first, *options in parts]
    labels = [
        ",".join(part for part in label_parts if not _ADDRESS.fullmatch(part))
        for label_parts in parts
    ]
    if len(set(labels)) < len(labels) or not all(labels):
        labels = [
            ",".join(_ADDRESS.sub(r"\1", part) for part in label_parts) for label_parts in parts
        ]
    return [(value, label) for (value, _), label in zip(values, labels, strict=True)]


def _with_distinct_labels(cells: list[Cell]) -> tuple[Cell, ...]:
    """Number the labels that stand for different things, such as two files with one name."""
    ids_by_label: dict[tuple[str, ...], list[str]] = {}
    for cell in cells:
        ids_by_label.setdefault(tuple(cell.labels.values()), []).append(cell.id)
    by_id = {cell.id: cell for cell in cells}
    for ids in (ids for ids in ids_by_label.values() if len(ids) > 1):
        first, second = (by_id[cell_id].describe() for cell_id in ids[:2])
        axes = ("generator", "model", "shift", "intervention", "train")
        axis = next((axis for axis in axes if first[axis] != second[axis]), "generator")
        for number, cell in enumerate((by_id[cell_id] for cell_id in ids), 1):
            labels = {**cell.labels, axis: f"{cell.labels[axis]} #{number}"}
            by_id[cell.id] = attrs.evolve(cell, labels=labels)
    return tuple(by_id.values())


def _versions(components: Any, packages: Mapping[type, tuple[str, str]]) -> dict[str, str]:
    """Return the versions of the plugins in use, and of the `libraries` that they declare."""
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
