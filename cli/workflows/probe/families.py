"""A family: one generator at every level of difficulty, with the tests that fit it."""

from collections.abc import Iterator, Sequence
from typing import Any

import attrs

from reasonlab.core.api.bases import BaseGenerator, BaseIntervention, BaseShift, adapt
from reasonlab.core.api.cells import Cell
from reasonlab.core.api.errors import InputError
from reasonlab.core.api.options import is_component, shorthand

DEFAULT_MAX_DEPTH = 1000
_MAX_EASIER_LEVELS = 4
# The depths that are tried: the powers of two, and one between each two.
_DEPTHS = sorted({1, *(factor * 2**power for factor in (2, 3) for power in range(20))})


@attrs.define(eq=False)
class Family:
    """One model's cells on one generator. `plain` and `tests` have it as it was given.

    A generator with an integer option `depth` has `depths`, in rising order. Any other has
    `levels`: itself, and then its easier versions.
    """

    plain: Cell
    tests: Sequence[Cell]
    depths: list[int]
    levels: Sequence[Any]
    _cells: dict[tuple[str, int], Cell] = attrs.field(factory=dict)

    def cell(self, level: int, template: Cell | None = None) -> Cell:
        """Return `template`, or the plain cell, at a depth or at an index into `levels`."""
        template = template or self.plain
        if (template.id, level) not in self._cells:
            if self.depths:
                generator = attrs.evolve(template.generator, depth=level)  # type: ignore[misc]
                label = shorthand(generator, always=("depth",))
            else:
                generator = self.levels[level]
                label = shorthand(generator) if level else template.labels["generator"]
            labels = {**template.labels, "generator": label}
            self._cells[template.id, level] = attrs.evolve(
                template, generator=generator, labels=labels
            )
        return self._cells[template.id, level]

    def accepts(self, depth: object) -> bool:
        """Whether the generator takes this depth, even if it is beyond `depths`."""
        if not self.depths or type(depth) is not int:
            return False
        return _at_depth(self.plain.generator, depth) is not None

    def has(self, generator: Any) -> bool:
        if not self.depths:
            return generator in self.levels
        depth = depth_of(generator)
        return depth is not None and _at_depth(self.plain.generator, depth) == generator


def families_of(templates: Sequence[Cell], max_depth: int) -> list[Family]:
    """Group a design's cells. A generator that is a level of an earlier one joins that family."""
    families: list[Family] = []
    for plain in templates:
        related = (family for family in families if family.plain.model is plain.model)
        if any(family.has(plain.generator) for family in related):
            continue
        _, *tests = (
            cell
            for cell in templates
            if cell.model is plain.model and cell.generator == plain.generator
            if not any(sets_depth(shift) for shift in cell.shifts)
        )
        depths = _depths(plain.generator, max_depth)
        levels = [] if depths else list(_with_easier(plain.generator))
        families.append(Family(plain, tests, depths, levels))
    return families


def depth_of(generator: Any) -> int | None:
    """Return the value of a generator's option `depth`, if it has one that is a whole number."""
    field = attrs.fields_dict(type(generator)).get("depth")
    return generator.depth if field and field.init and type(generator.depth) is int else None


def sets_depth(shift: Any) -> bool:
    """Whether a shift only sets the depth, which the probe does by itself."""
    return adapt(shift, BaseShift).axis == "depth" and "depth" in attrs.fields_dict(type(shift))


def axis_of(cell: Cell) -> str | None:
    if cell.shifts:
        return adapt(cell.shifts[0], BaseShift).axis
    return adapt(cell.intervention, BaseIntervention).axis


def _depths(generator: Any, max_depth: int) -> list[int]:
    """Return the depths to try, up to the greatest that the generator's validators accept."""
    if (own := depth_of(generator)) is None:
        return []
    candidates = [*(depth for depth in _DEPTHS if depth < max_depth), max_depth]
    depths = [depth for depth in candidates if _at_depth(generator, depth)]
    if not depths and own > max_depth:
        raise InputError(
            f"Generator {generator.name!r} accepts no depth of {max_depth} or less. "
            "Raise --max-depth."
        )
    greatest = depths[-1] if depths else own
    while greatest < max_depth and _at_depth(generator, greatest + 1):
        greatest += 1
    # A depth just under the greatest would add little to it.
    return [*(depth for depth in depths if depth < 0.9 * greatest), greatest]


def _at_depth(generator: Any, depth: int) -> Any:
    """Return the generator at that depth, or None if it refuses."""
    try:
        return attrs.evolve(generator, depth=depth)
    except (ValueError, InputError):
        return None


def _with_easier(generator: Any) -> Iterator[Any]:
    for _ in range(_MAX_EASIER_LEVELS):
        yield generator
        if not is_component(generator := adapt(generator, BaseGenerator).easier()):
            return
