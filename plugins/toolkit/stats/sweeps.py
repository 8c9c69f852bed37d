"""Finding the curves in a run: conditions that differ in one number.

Any numeric option of any component can be the x axis, so a new shift needs no code for this.
"""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import attrs

from reasonlab.plugins.toolkit.stats.conditions import Condition, baseline_of


@attrs.frozen
class Curve:
    """Conditions by rising level. For a shift, `origin` is the level of its baseline."""

    axis: str
    component: str
    option: str
    label: str
    points: Sequence[tuple[float, Condition]]
    origin: float | None = None

    @property
    def x_label(self) -> str:
        return self.option if self.option == self.component else f"{self.component} {self.option}"


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _coordinates(condition: Condition) -> Iterator[tuple[tuple[str, str, str, str], float, Any]]:
    """Yield (curve key, level, baseline level) for each numeric option of a condition.

    The key names the option and everything else that stays fixed along its curve.
    """
    record = condition.cells[0]
    if record.train_level:
        option, value = record.train_level
        yield ("train", "train", option, condition.key("train") + record.train_family), value, None
    for axis in ("generator", "shift", "model", "intervention"):
        parts = condition.shifts if axis == "shift" else [condition.axes[axis]]
        # When a cell trains on its own generator, the training changes with that generator.
        training_follows = axis == "generator" and record.trains_on_generator
        rest = condition.key(axis, "train") if training_follows else condition.key(axis)
        for i, part in enumerate(parts):
            for option, value in part["options"].items():
                if is_number(value):
                    fixed = [
                        *parts[:i],
                        {**part["options"], option: part["name"]},
                        *parts[i + 1 :],
                    ]
                    origin = record.origins[i] if axis == "shift" and len(parts) == 1 else None
                    yield (axis, part["name"], option, rest + json.dumps(fixed)), value, origin


def curves(conditions: Sequence[Condition]) -> list[Curve]:
    groups: dict[tuple[str, str, str, str], dict[float, Condition]] = {}
    origins = {}
    for condition in conditions:
        for key, value, origin in _coordinates(condition):
            groups.setdefault(key, {})[value] = condition
            origins[key] = origin
    unlabelled = []
    for key, points in groups.items():
        if len(points) > 1:
            if origins[key] is not None and (base := baseline_of(points[min(points)], conditions)):
                points.setdefault(origins[key], base)
            ordered = sorted(points.items(), key=lambda point: point[0])
            unlabelled.append(Curve(*key[:3], "", ordered, origins[key]))
    return [attrs.evolve(curve, label=_label(curve, unlabelled)) for curve in unlabelled]


def _fixed_settings(curve: Curve) -> dict[str, str]:
    """Return the settings that stay fixed along a curve, by name."""
    condition = next(c for level, c in curve.points if c.shifts or curve.axis != "shift")
    settings = {
        axis: label for axis, label in condition.labels.items() if axis not in ("seed", curve.axis)
    }
    if curve.axis == "train":
        settings["train"] = condition.cells[0].train_family
    else:
        for part in condition.shifts if curve.axis == "shift" else [condition.axes[curve.axis]]:
            is_swept = part["name"] == curve.component
            prefix = "" if is_swept else f"{part['name']} "
            for option, value in part["options"].items():
                if not (is_swept and option == curve.option):
                    text = value if isinstance(value, str) else f"{option}={json.dumps(value)}"
                    settings[f"{prefix}.{option}"] = prefix + text
    return settings


def _label(curve: Curve, all_curves: Sequence[Curve]) -> str:
    """Return the settings that distinguish a curve from the others along the same x axis."""
    family = [_fixed_settings(other) for other in all_curves if other.x_label == curve.x_label]
    settings = _fixed_settings(curve)
    varying = [
        name for name in settings if any(other.get(name) != settings[name] for other in family)
    ]
    return " · ".join(dict.fromkeys(filter(None, (settings[name] for name in varying))))
