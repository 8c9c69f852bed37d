"""Attention scores on a CPU, from keys that are read once and as they lie.

Shapes: P pages, G key heads, R queries for each key head, D head width.
"""

from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional as F

# With more queries than this for a key, a matrix product repays the widening of the keys.
_MOST_LOOKUPS = 8
# Up to this size, rounding a score to float16 changes its attention weight by under 2%.
_LARGEST_HALF_SCORE = 64.0
# Half-precision keys are widened this many numbers at a time, which stay in the CPU's cache.
_CHUNK_SIZE = 1 << 17


def page_scores(queries: Tensor, keys: Tensor) -> Tensor:
    """float32 queries (P, G, R, D) on keys (P, G, D, page size), to (P, G, R, page size)."""
    if keys.dtype == torch.float32:
        return queries @ keys
    if keys.dtype == torch.float16 and queries.shape[2] <= _MOST_LOOKUPS:
        scores = _by_lookup(queries, keys)
        # Some models' scores are in the thousands, and need float32.
        if max(scores.max(), -scores.min()) < _LARGEST_HALF_SCORE:
            return scores
    return _by_product(queries, keys)


def _by_lookup(queries: Tensor, keys: Tensor) -> Tensor:
    """A page's scores are the sum of its D lines, each weighted by one number of the query.

    torch's weighted lookup sums in float32 as it reads float16, which no matrix product does.
    """
    lines, offsets = _bags(queries.shape)
    weights = queries.flatten().half()
    scores = F.embedding_bag(
        lines, keys.flatten(0, 2), offsets, mode="sum", per_sample_weights=weights
    )
    return scores.float().view(*queries.shape[:3], -1)


@lru_cache(maxsize=2)
def _bags(shape: torch.Size) -> tuple[Tensor, Tensor]:
    """The lines of the flattened keys that each query sums, and where each query's begin."""
    P, G, _, D = shape
    lines = torch.arange(P * G * D).view(P, G, 1, D).expand(shape).flatten()
    return lines, torch.arange(0, len(lines), D)


def _by_product(queries: Tensor, keys: Tensor) -> Tensor:
    scores = queries.new_empty(*queries.shape[:3], keys.shape[-1])
    count = max(1, _CHUNK_SIZE * torch.get_num_threads() // keys[0].numel())
    wide = queries.new_empty(min(count, len(keys)), *keys.shape[1:])
    for q, k, out in zip(queries.split(count), keys.split(count), scores.split(count), strict=True):
        torch.matmul(q, wide[: len(k)].copy_(k), out=out)
    return scores
