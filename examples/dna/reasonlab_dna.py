"""New atoms with a transformation of their own."""

from collections.abc import Sequence

import attrs

from reasonlab.core import Element, InputError, hookimpl

REASONLAB_API = 1
_PAIRS = {"A": "T", "C": "G", "G": "C", "T": "A"}


@attrs.frozen
class Bases:
    """The four bases of DNA."""

    name = "dna"
    symbols = tuple(_PAIRS)


@attrs.frozen
class Complement:
    """Replace each base with the one that it pairs with."""

    name = "complement"

    def apply(self, element: Element, symbols: Sequence[str]) -> Element:
        if not _PAIRS.keys() >= set(symbols):
            raise InputError("Transformation 'complement' works on DNA. Add atoms=dna.")
        return tuple(_PAIRS[base] for base in element)


@hookimpl
def reasonlab_atoms() -> list[type]:
    return [Bases]


@hookimpl
def reasonlab_transformations() -> list[type]:
    return [Complement]
