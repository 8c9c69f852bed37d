"""The order in which a training set takes on more compositions, lengths or depths."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from itertools import count, islice, product

Chain = tuple[int, ...]
"""Places in the generator's list of transformations, applied left to right."""

HELD_OUT = 3


def compositions(kinds: int, depth: int, effect: Callable[[Chain], Hashable]) -> list[Chain]:
    """Every chain, in an order that spreads the transformations evenly over the positions.

    The last `HELD_OUT` are the ones to test. As far as possible they are chains whose `effect` no
    other chain has, since a habit could otherwise get their answers right.
    """
    offsets = product([*range(1, kinds), 0], repeat=depth - 1)
    chains = [
        (first, *((first + offset) % kinds for offset in some))
        for some in offsets
        for first in range(kinds)
    ]
    effects = Counter(map(effect, [(), *chains]))
    held = [chain for chain in chains if effects[effect(chain)] == 1][-HELD_OUT:]
    return [chain for chain in chains if chain not in held] + held


def neighbours(centre: int, wanted: int) -> list[int]:
    """The whole numbers nearest to `centre`, without it: one above, one below, and so on."""

    def outwards() -> Iterator[int]:
        for distance in count(1):
            yield from (one for one in (centre + distance, centre - distance) if one > 0)

    return list(islice(outwards(), wanted))
