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
    """Each number that could be swept: (what it is and what stays fixed, its value, its origin)."""
    record = condition.cells[0]
    if record.train_level:
        option, value = record.train_level
        yield ("train", "train", option, condition.key("train") + record.train_family), value, None
    for axis in ("generator", "shift", "model", "intervention"):
        parts = condition.shifts if axis == "shift" else [condition.axes[axis]]
        # Training on a cell's own generator follows that generator's options.
        own = axis == "generator" and record.trains_on_generator
        rest = condition.key(axis, "train") if own else condition.key(axis)
        for place, part in enumerate(parts):
            for option, value in part["options"].items():
                if is_number(value):
                    fixed = [
                        *parts[:place],
                        {**part["options"], option: part["name"]},
                        *parts[place + 1 :],
                    ]
                    origin = record.origins[place] if axis == "shift" and len(parts) == 1 else None
                    yield (axis, part["name"], option, rest + json.dumps(fixed)), value, origin


def curves(conditions: Sequence[Condition]) -> list[Curve]:
    groups: dict[tuple[str, str, str, str], dict[float, Condition]] = {}
    origins = {}
    for condition in conditions:
        for key, value, origin in _coordinates(condition):
            groups.setdefault(key, {})[value] = condition
            origins[key] = origin
    found = []
    for key, points in groups.items():
        if len(points) > 1:
            if origins[key] is not None and (base := baseline_of(points[min(points)], conditions)):
                points.setdefault(origins[key], base)
            ordered = sorted(points.items(), key=lambda point: point[0])
            found.append(Curve(*key[:3], "", ordered, origins[key]))
    return [attrs.evolve(curve, label=_label(curve, found)) for curve in found]


def _fixed_settings(curve: Curve) -> dict[str, str]:
    """What a curve holds fixed, by name."""
    condition = next(c for level, c in curve.points if c.shifts or curve.axis != "shift")
    traits = {
        axis: label for axis, label in condition.labels.items() if axis not in ("seed", curve.axis)
    }
    if curve.axis == "train":
        traits["train"] = condition.cells[0].train_family
    else:
        for part in condition.shifts if curve.axis == "shift" else [condition.axes[curve.axis]]:
            own = part["name"] == curve.component
            prefix = "" if own else f"{part['name']} "
            for option, value in part["options"].items():
                if not (own and option == curve.option):
                    text = value if isinstance(value, str) else f"{option}={json.dumps(value)}"
                    traits[f"{prefix}.{option}"] = prefix + text
    return traits


def _label(curve: Curve, every: Sequence[Curve]) -> str:
    """What sets a curve apart from the others along the same x axis."""
    family = [_fixed_settings(other) for other in every if other.x_label == curve.x_label]
    own = _fixed_settings(curve)
    varying = [name for name in own if any(other.get(name) != own[name] for other in family)]
    return " · ".join(dict.fromkeys(filter(None, (own[name] for name in varying))))
