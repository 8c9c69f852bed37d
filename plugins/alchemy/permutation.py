"""A pseudorandom permutation of range(size) that uses constant memory."""

from math import isqrt

from reasonlab.core import derive_seed

_MASK = (1 << 64) - 1
_ODD = 0x9E3779B97F4A7C15


class Permutation:
    """A Feistel network on the smallest square that covers the range, with cycle walking."""

    def __init__(self, size: int, *key: str | int) -> None:
        self._size = size
        self._side = isqrt(max(size - 1, 0)) + 1
        self._keys = [derive_seed(*key, round) for round in range(4)]
        # The round function gives 40 bits, so it is scaled up to cover a larger side.
        self._stretch = (self._side >> 32) | 1

    def __call__(self, index: int) -> int:
        side, stretch = self._side, self._stretch
        while True:
            left, right = divmod(index, side)
            for key in self._keys:
                mixed = (right + key) * _ODD & _MASK
                mixed = ((mixed ^ mixed >> 29) * _ODD & _MASK) >> 24
                left, right = right, (left + mixed * stretch) % side
            index = left * side + right
            if index < self._size:
                return index
