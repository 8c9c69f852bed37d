"""The order in which compositions, lengths or depths are added to a training set."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from itertools import count, islice, product

Chain = tuple[int, ...]
"""Indices into the generator's list of transformations, applied left to right."""

HELD_OUT = 3


def compositions(kinds: int, depth: int, effect: Callable[[Chain], Hashable]) -> list[Chain]:
    """Return every chain, in an order that spreads the transformations evenly over the positions.

    The last `HELD_OUT` chains are for testing. Where possible, no other chain has the same
    `effect` as one of them, since a model could otherwise be right by applying a training chain.
    """
    all_offsets = product([*range(1, kinds), 0], repeat=depth - 1)
    chains = [
        (first, *((first + offset) % kinds for offset in offsets))
        for offsets in all_offsets
        for first in range(kinds)
    ]
    effects = Counter(map(effect, [(), *chains]))
    held_out = [chain for chain in chains if effects[effect(chain)] == 1][-HELD_OUT:]
    return [chain for chain in chains if chain not in held_out] + held_out


def neighbours(centre: int, size: int) -> list[int]:
    """Return the `size` positive integers nearest to `centre`, alternately above and below it."""

    def outwards() -> Iterator[int]:
        for distance in count(1):
            yield from (level for level in (centre + distance, centre - distance) if level > 0)

    return list(islice(outwards(), size))
