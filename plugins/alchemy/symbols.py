"""Alphabets, and the transformations of elements made from them."""

import string
from collections.abc import Sequence

import attrs

from reasonlab.core import Element, about, within


@attrs.frozen
class Letters:
    """The capital letters, from A."""

    name = "letters"
    size: int = attrs.field(
        default=26, validator=within(1, 26), metadata=about("How many letters.")
    )

    @property
    def symbols(self) -> Sequence[str]:
        return tuple(string.ascii_uppercase[: self.size])


@attrs.frozen
class Digits:
    """The digits, from 0."""

    name = "digits"
    size: int = attrs.field(default=10, validator=within(1, 10), metadata=about("How many digits."))

    @property
    def symbols(self) -> Sequence[str]:
        return tuple(string.digits[: self.size])


@attrs.frozen
class Rot:
    """Move each atom n places on in the alphabet: with 13, A becomes N. By default this is f1."""

    name = "rot"
    n: int = attrs.field(default=13, metadata=about("Places to move; the alphabet wraps round."))

    def apply(self, element: Element, symbols: Sequence[str]) -> Element:
        return tuple([symbols[(symbols.index(atom) + self.n) % len(symbols)] for atom in element])


@attrs.frozen
class Cycle:
    """Move the first n atoms to the end: with 1, APPLE becomes PPLEA. By default this is f2."""

    name = "cycle"
    n: int = attrs.field(default=1, metadata=about("Places to move left."))

    def apply(self, element: Element, symbols: Sequence[str]) -> Element:
        cut = self.n % len(element)
        return element[cut:] + element[:cut]


@attrs.frozen
class Reverse:
    """Write the atoms in the opposite order. By default this is f3."""

    name = "reverse"

    def apply(self, element: Element, symbols: Sequence[str]) -> Element:
        return element[::-1]


@attrs.frozen
class Swap:
    """Exchange the first two atoms: APPLE becomes PAPLE."""

    name = "swap"

    def apply(self, element: Element, symbols: Sequence[str]) -> Element:
        return element[:2][::-1] + element[2:]


@attrs.frozen
class Deal:
    """Write every second atom, and then the others: APPLE becomes PLAPE."""

    name = "deal"

    def apply(self, element: Element, symbols: Sequence[str]) -> Element:
        return element[1::2] + element[::2]


@attrs.frozen
class Atbash:
    """Replace each atom with its mirror image in the alphabet: A with Z, and B with Y."""

    name = "atbash"

    def apply(self, element: Element, symbols: Sequence[str]) -> Element:
        return tuple([symbols[-1 - symbols.index(atom)] for atom in element])
