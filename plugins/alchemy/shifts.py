"""Shifts that change a generator's settings: the task, the elements, their length, the depth."""

from typing import Any, Literal

import attrs

from reasonlab.core import Generator, InputError, about, within
from reasonlab.plugins.alchemy.generator import Alchemy


def _evolve(shift: Any, generator: Any, **options: Any) -> Generator:
    if missing := sorted(options.keys() - attrs.fields_dict(type(generator)).keys()):
        raise InputError(
            f"Shift {shift.name!r} changes the option {missing[0]!r}, which generator "
            f"{generator.name!r} does not have. Use it with a generator such as 'alchemy'."
        )
    # A mixture of chains, lengths or depths would override the value that the shift sets.
    if isinstance(generator, Alchemy) and generator.varied in options:
        options |= {"diversity": None, "varied": "chain"}
    changed: Generator = attrs.evolve(generator, **options)
    return changed


@attrs.frozen
class Task:
    """Test other chains of transformations on the same elements."""

    name = "task"
    needs = ("transformation",)
    chain: tuple[str, ...] = attrs.field(
        default=("f2f2",), metadata=about("The chains to test, written as for `alchemy`.")
    )

    def configure(self, generator: Any) -> Generator:
        return _evolve(self, generator, chain=self.chain, depth=None)


@attrs.frozen
class ElementShift:
    """Test elements with atoms that were held out of training. Use it with alchemy:pool=split."""

    name = "element"
    needs = ("element",)
    mode: Literal["cmp", "ood"] = attrs.field(
        default="cmp",
        metadata=about("`cmp` puts known atoms in new positions; `ood` uses unseen atoms."),
    )
    distance: int | None = attrs.field(
        default=None,
        validator=within(0),
        metadata=about("Atoms that differ from the nearest training element. Default: all."),
    )

    def configure(self, generator: Any) -> Generator:
        novel = self.distance
        if novel is None:
            novel = attrs.asdict(generator, recurse=False).get("length", 0)
        atoms = "moved" if self.mode == "cmp" else "unseen"
        return _evolve(self, generator, novel=novel, novel_atoms=atoms)


@attrs.frozen
class Length:
    """Test longer or shorter inputs, on any generator with a `length` option."""

    name = "length"
    length: int = attrs.field(default=5, validator=within(1), metadata=about("The length to test."))

    def configure(self, generator: Any) -> Generator:
        return _evolve(self, generator, length=self.length)

    def origin(self, generator: Any) -> float:
        return float(generator.length)


@attrs.frozen
class Depth:
    """Test more or fewer steps of reasoning, on any generator with a `depth` option."""

    name = "depth"
    axis = "depth"
    depth: int = attrs.field(default=3, validator=within(1), metadata=about("The depth to test."))

    def configure(self, generator: Any) -> Generator:
        return _evolve(self, generator, depth=self.depth)

    def origin(self, generator: Any) -> float:
        if generator.depth is not None:
            return float(generator.depth)
        return float(len(next(iter(generator.generate(0, "test"))).gold_steps))


@attrs.frozen
class Unseen:
    """Test the compositions, the length or the depth that alchemy's `diversity` holds out."""

    name = "unseen"
    needs = ("transformation",)
    where: Literal["within", "beyond"] = attrs.field(
        default="within",
        metadata=about("Test the generator's length or depth, or the greatest in training plus 1."),
    )

    def configure(self, generator: Any) -> Generator:
        if not isinstance(generator, Alchemy):
            raise InputError("Shift 'unseen' needs the generator 'alchemy', with a `diversity`.")
        return generator.unseen(self.where == "beyond")
