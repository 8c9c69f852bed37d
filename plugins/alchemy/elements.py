"""Sets of elements, numbered so that they can be split and sampled without being listed."""

from collections.abc import Sequence
from itertools import combinations
from math import prod

from reasonlab.core import Element

Pools = tuple[Sequence[str], ...]
"""The atoms that are allowed at each position."""


class Elements:
    """A set of elements, stored as a union of disjoint Cartesian products of pools."""

    def __init__(self, patterns: Sequence[Pools]) -> None:
        self._patterns = [(prod(map(len, pools)), pools) for pools in patterns]
        self.size = sum(size for size, _ in self._patterns)

    def __contains__(self, element: Element) -> bool:
        return any(
            len(pools) == len(element)
            and all(atom in pool for atom, pool in zip(element, pools, strict=True))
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
    """Return the elements that have exactly `novel` atoms from outside their position's pool.

    Training uses only the first half of the alphabet. Its even-numbered atoms fill the front half
    of an element, and its odd-numbered atoms fill the back half. A novel atom is therefore either
    never seen in training (`unseen`), or seen only in other positions.
    """
    half = len(symbols) // 2
    front, back, held_out = symbols[0:half:2], symbols[1:half:2], symbols[half:]
    usual = [front if 2 * position < length else back for position in range(length)]
    swapped = [back if pool is front else front for pool in usual]
    other = [held_out] * length if unseen else swapped
    return Elements(
        [
            tuple(other[i] if i in novel_positions else usual[i] for i in range(length))
            for novel_positions in combinations(range(length), novel)
        ]
    )
