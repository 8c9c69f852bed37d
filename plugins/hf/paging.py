"""A paged cache of keys and values: each reply holds only the pages that it has filled.

Shapes: P pages, G key heads, T new tokens, D head width.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from reasonlab.plugins.hf.rows import Row

PAGE_SIZE = 64


class PagedCache:
    """For each layer, keys and values of shape (P, G, PAGE_SIZE, D).

    The pages in use are always the first `used`, so attention can read them as one block. On a
    CPU, each page of keys is stored transposed, which is how `page_scores` reads it.
    """

    def __init__(self, dtype: torch.dtype | None) -> None:
        self.used = 0
        self.saw_window = False
        self._dtype = dtype
        self._layers: dict[int, list[Tensor]] = {}
        self._cleared: dict[int, int] = {}

    def reserve(self, row: Row, length: int) -> None:
        """Give a row enough pages for `length` tokens."""
        while len(row.pages) * PAGE_SIZE < length:
            row.pages.append(self.used)
            self.used += 1

    def release(self, finished: Sequence[Row], running: Sequence[Row]) -> None:
        """Free the pages of finished rows, and move the last pages into the holes."""
        freed = [page for row in finished for page in row.pages]
        self.used -= len(freed)
        holes = [page for page in freed if page < self.used]
        targets, sources = list(holes), []
        for row in running:
            for index, page in enumerate(row.pages):
                if page >= self.used:
                    sources.append(page)
                    row.pages[index] = holes.pop(0)
        if not sources:
            return
        for pair in self._layers.values():
            for tensor in pair:
                tensor[targets] = tensor[sources]

    def layer(self, module: object, states: Sequence[Tensor]) -> list[Tensor]:
        """Return a layer's cached keys and values. `states` are its newest, each (G, T, D)."""
        key = id(module)
        if key not in self._layers:
            self._layers[key] = [
                state.new_empty(0, len(state), PAGE_SIZE, state.shape[-1], dtype=self._dtype)
                for state in states
            ]
        pair, cleared = self._layers[key], self._cleared.get(key, 0)
        for side, old in enumerate(pair):
            if len(old) < self.used:
                # Growing needs a copy, so allocate extra. A CPU commits memory only when used.
                spare = 3 * self.used if old.is_cpu else self.used // 4
                pair[side] = _empty_like(old, self.used + spare, old.is_cpu and side == 0)
                pair[side][:cleared] = old[:cleared]
            if cleared < self.used:
                # Zero the unwritten slots, since the mask would not hide a NaN in them.
                pair[side][cleared : self.used] = 0
        self._cleared[key] = max(cleared, self.used)
        return [tensor[: self.used] for tensor in pair]


def _empty_like(old: Tensor, pages: int, transposed: bool) -> Tensor:
    _, G, _, D = old.shape
    if transposed:
        return old.new_empty(pages, G, D, PAGE_SIZE).mT
    return old.new_empty(pages, G, PAGE_SIZE, D)
