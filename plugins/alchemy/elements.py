"""Sets of elements, numbered so that they can be split and sampled without being listed."""

from collections.abc import Sequence
from itertools import combinations
from math import prod

from reasonlab.core import Element

Pools = tuple[Sequence[str], ...]
"""The atoms that may stand at each position."""


class Elements:
    """A union of disjoint products of pools."""

    def __init__(self, patterns: Sequence[Pools]) -> None:
        self._patterns = [(prod(map(len, pools)), pools) for pools in patterns]
        self.size = sum(size for size, _ in self._patterns)

    def __contains__(self, element: Element) -> bool:
        return any(
            len(pools) == len(element)
            and all(a in pool for a, pool in zip(element, pools, strict=True))
            for _, pools in self._patterns
        )

    def occurs(self, atom: str, position: int) -> bool:
        return any(position < len(pools) and atom in pools[position] for _, pools in self._patterns)

    def __getitem__(self, index: int) -> Element:
        for size, pools in self._patterns:
            if index < size:
                atoms = []
                for pool in pools:
                    index, digit = divmod(index, len(pool))
                    atoms.append(pool[digit])
                return tuple(atoms)
            index -= size
        raise IndexError(index)


def every_element(symbols: Sequence[str], length: int) -> Elements:
    return Elements([(symbols,) * length])


def split_elements(symbols: Sequence[str], length: int, novel: int, unseen: bool) -> Elements:
    """Elements from part of the alphabet, with exactly `novel` atoms from outside their pools.

    The second half of the alphabet is kept out. Of the first, an element's front half draws on
    every other atom and its back half on the rest. So an atom can be new altogether (`unseen`),
    or known but new to its position.
    """
    half = len(symbols) // 2
    front, back, kept_out = symbols[0:half:2], symbols[1:half:2], symbols[half:]
    usual = [front if 2 * at < length else back for at in range(length)]
    other = [kept_out if unseen else back if pool is front else front for pool in usual]
    return Elements(
        [
            tuple(other[at] if at in places else usual[at] for at in range(length))
            for places in combinations(range(length), novel)
        ]
    )
