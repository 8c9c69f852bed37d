"""Attention scores on a CPU, reading the keys once and in their stored layout.

Shapes: P pages, G key heads, R queries for each key head, D head width.
"""

from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional as F

# With more queries per key than this, converting the keys for a matrix product is faster.
_MAX_LOOKUP_QUERIES = 8
# Up to this size, rounding a score to float16 changes its attention weight by under 2%.
_MAX_HALF_SCORE = 64.0
# Keys are converted to float32 this many numbers at a time, so they stay in the CPU's cache.
_CHUNK_SIZE = 1 << 17


def page_scores(queries: Tensor, keys: Tensor) -> Tensor:
    """Return scores (P, G, R, page size) for float32 queries and keys (P, G, D, page size).

    The queries are (P, G, R, D).
    """
    if keys.dtype == torch.float32:
        return queries @ keys
    if keys.dtype == torch.float16 and queries.shape[2] <= _MAX_LOOKUP_QUERIES:
        scores = _by_lookup(queries, keys)
        # Some models' scores are in the thousands, and need float32.
        if max(scores.max(), -scores.min()) < _MAX_HALF_SCORE:
            return scores
    return _by_product(queries, keys)


def _by_lookup(queries: Tensor, keys: Tensor) -> Tensor:
    """Compute a page's scores as the sum of its D rows, weighted by the query's D numbers.

    `embedding_bag` reads float16 and sums in float32, which no matrix product in torch does.
    """
    rows, offsets = _bags(queries.shape)
    weights = queries.flatten().half()
    scores = F.embedding_bag(
        rows, keys.flatten(0, 2), offsets, mode="sum", per_sample_weights=weights
    )
    return scores.float().view(*queries.shape[:3], -1)


@lru_cache(maxsize=2)
def _bags(shape: torch.Size) -> tuple[Tensor, Tensor]:
    """Return the rows of the flattened keys that each query sums, and each query's offset."""
    P, G, _, D = shape
    rows = torch.arange(P * G * D).view(P, G, 1, D).expand(shape).flatten()
    return rows, torch.arange(0, len(rows), D)


def _by_product(queries: Tensor, keys: Tensor) -> Tensor:
    scores = queries.new_empty(*queries.shape[:3], keys.shape[-1])
    count = max(1, _CHUNK_SIZE * torch.get_num_threads() // keys[0].numel())
    float32_keys = queries.new_empty(min(count, len(keys)), *keys.shape[1:])
    for q, k, out in zip(queries.split(count), keys.split(count), scores.split(count), strict=True):
        torch.matmul(q, float32_keys[: len(k)].copy_(k), out=out)
    return scores
