"""Attention scores on a CPU, reading the keys once and in their stored layout.

Shapes: P pages, G key heads, R queries for each key head, D head width.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

# With more queries per key than this, converting the keys for a matrix product is faster.
_MAX_LOOKUP_QUERIES = 8
# Up to this size, rounding a score to float16 changes its attention weight by under 2%.
_MAX_HALF_SCORE = 64.0
# Keys are converted to float32 this many numbers at a time, so they stay in the CPU's cache.
_CHUNK_SIZE = 1 << 17


class Wanted:
    """The queries (P, R) whose scores are needed. The others are padding, and get any score.

    Every layer of a step has the same ones, so their indices are computed once.
    """

    def __init__(self, mask: Tensor) -> None:
        self._mask = mask
        self.per_page = float(mask.sum()) / len(mask)
        self._bags: dict[torch.Size, tuple[Tensor, Tensor, Tensor]] = {}

    def bags(self, shape: torch.Size) -> tuple[Tensor, Tensor, Tensor]:
        """Return the wanted queries, the rows of the flattened keys that they sum, and offsets."""
        if shape not in self._bags:
            P, G, R, D = shape
            wanted = self._mask[:, None].expand(P, G, R).flatten()
            queries, lengths = wanted.nonzero()[:, 0], D * wanted
            rows = ((queries // R * D)[:, None] + torch.arange(D)).flatten()
            self._bags[shape] = queries, rows, lengths.cumsum(0) - lengths
        return self._bags[shape]


def page_scores(queries: Tensor, keys: Tensor, wanted: Wanted) -> Tensor:
    """Return scores (P, G, R, page size) for float32 queries and keys (P, G, D, page size).

    The queries are (P, G, R, D).
    """
    if keys.dtype == torch.float32:
        return queries @ keys
    if keys.dtype == torch.float16 and wanted.per_page <= _MAX_LOOKUP_QUERIES:
        scores = _by_lookup(queries, keys, wanted)
        # Some models' scores are in the thousands, and need float32.
        low, high = scores.aminmax()
        if max(high, -low) < _MAX_HALF_SCORE:
            return scores
    return _by_product(queries, keys)


def _by_lookup(queries: Tensor, keys: Tensor, wanted: Wanted) -> Tensor:
    """Compute a page's scores as the sum of its D rows, weighted by the query's D numbers.

    `embedding_bag` reads float16 and sums in float32, which no matrix product in torch does.
    """
    chosen, rows, offsets = wanted.bags(queries.shape)
    weights = queries.flatten(0, 2).index_select(0, chosen).flatten().half()
    scores = F.embedding_bag(
        rows, keys.flatten(0, 2), offsets, mode="sum", per_sample_weights=weights
    )
    return scores.float().view(*queries.shape[:3], -1)


def _by_product(queries: Tensor, keys: Tensor) -> Tensor:
    scores = queries.new_empty(*queries.shape[:3], keys.shape[-1])
    count = max(1, _CHUNK_SIZE * torch.get_num_threads() // keys[0].numel())
    float32_keys = queries.new_empty(min(count, len(keys)), *keys.shape[1:])
    for q, k, out in zip(queries.split(count), keys.split(count), scores.split(count), strict=True):
        torch.matmul(q, float32_keys[: len(k)].copy_(k), out=out)
    return scores
