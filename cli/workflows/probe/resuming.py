"""Resuming a probe with the tests that it was started with, whatever is installed now."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from reasonlab.cli.workflows.probe.design import Choices
from reasonlab.core.api.options import describe
from reasonlab.core.store.directory import SPEC_FILE, read_stored
from reasonlab.core.store.migrations import FORMAT_2_PROBE_GENERATORS


def stored_probe(path: Path, request: Mapping[str, Any]) -> dict[str, Any] | None:
    """Return the spec of the probe in `path`, if it was started with this request."""
    if not (path / SPEC_FILE).is_file():
        return None
    spec, request = read_stored(path, SPEC_FILE), json.loads(json.dumps(request))
    if "probe" in spec:
        return spec if spec["probe"]["request"] == request else None
    return spec if _is_format_2_probe(spec, request) else None


def stored_design(spec: Mapping[str, Any], choices: Choices) -> dict[str, Any]:
    """Return the design of a stored probe, as `design` returned it then."""
    own = [*choices.generators, *choices.shifts, *filter(None, [choices.intervention])]
    grids = spec["probe"]["grid"] if "probe" in spec else spec["grid"]
    return {
        **{key: spec[key] for key in ("description", "analysis", "verifier")},
        "grid": [_with_instances({**grid, "model": None, "train": None}, own) for grid in grids],
    }


def _with_instances(value: Any, instances: Sequence[Any]) -> Any:
    """Put the user's own objects in place of their descriptions. No registry may know them."""
    if isinstance(value, list):
        return [_with_instances(item, instances) for item in value]
    if not isinstance(value, dict):
        return value
    for instance in instances:
        if describe(instance).items() <= value.items():
            return instance
    return {key: _with_instances(item, instances) for key, item in value.items()}


def _is_format_2_probe(spec: Mapping[str, Any], request: Mapping[str, Any]) -> bool:
    """Such a probe stored no request, so this one is compared with the cells that it declared."""
    profiles = [entry["options"] for entry in spec["analysis"] if entry["options"].get("alone")]
    if not profiles or request["intervention"] or request["axis"]:
        return False
    grids = spec["grid"]
    stored = {
        "model": [grid["model"] for grid in grids],
        "generator": [grid["generator"] for grid in grids],
        "shift": [shift for grid in grids for stack in grid["shift"] for shift in stack["stack"]],
        "format": [grid["answer_format"] for grid in grids if "answer_format" in grid],
    }
    generators = {generator["name"] for generator in stored["generator"]}
    wanted = {generator["name"] for generator in request["generator"]} or FORMAT_2_PROBE_GENERATORS
    return (
        all(_is_among(entry, stored[kind]) for kind in stored for entry in request[kind])
        and len(request["model"]) == len({model["label"] for model in stored["model"]})
        and bool(request["format"]) == bool(stored["format"])
        and generators == wanted
        and (request["seed"], request["margin"]) == (spec["seed"], profiles[0].get("margin"))
    )


def _is_among(component: Mapping[str, Any], stored: Sequence[Mapping[str, Any]]) -> bool:
    """A stored description also has the options that affect nothing, which a request lacks."""
    return any(_matches(component, other) for other in stored)


def _matches(requested: Any, stored: Any) -> bool:
    if isinstance(requested, dict) and isinstance(stored, dict):
        return all(key in stored and _matches(requested[key], stored[key]) for key in requested)
    return bool(requested == stored)
