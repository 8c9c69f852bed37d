"""Decoding a batch of prompts of one length, with a cache of keys and values."""

from random import Random

import numpy as np
import torch
from torch import Tensor

from reasonlab.plugins.scratch import columns
from reasonlab.plugins.scratch.network import Cache, Transformer
from reasonlab.plugins.scratch.vocabulary import END

_INITIAL_SPARE_CAPACITY = 12
# Rows are decoded in slices whose cache holds about this many numbers for each position.
_SLICE_SIZE = 2**17
# Not a power of two, which would make the rows of a column contend for the same cache lines.
_NARROW_SLICE_SIZE = 2**16 + 2**11


@torch.inference_mode()
def decode(
    network: Transformer, prompts: list[list[int]], limit: int, temperature: float, seeds: list[int]
) -> list[list[int]]:
    """Return up to `limit` tokens after each prompt. A reply that is not truncated ends in END."""
    if limit < 1:
        return [[] for _ in prompts]
    narrow = columns.supports(network)
    size = max(
        32,
        (_NARROW_SLICE_SIZE if narrow else _SLICE_SIZE)
        // (network.shape.width * network.shape.layers),
    )
    decoder = columns.columns_of(network) if narrow else _Rows(network)
    rngs = [Random(seed) for seed in seeds] if temperature else []
    replies = []
    for first in range(0, len(prompts), size):
        ids = torch.from_numpy(np.array(prompts[first : first + size], np.int64)).to(
            network.tok_emb.weight.device
        )
        replies += _decode(decoder, ids, limit, temperature, rngs[first : first + size])
    return replies


class _Rows:
    """Decodes one batch with the network's own `forward`, and holds its KV cache."""

    def __init__(self, network: Transformer) -> None:
        self._network = network
        self._cache: Cache = []
        self._length = 0

    def start(self, ids: Tensor) -> Tensor:
        shape, self._length = self._network.shape, ids.shape[1]
        empty = self._network.tok_emb.weight.new_empty(len(ids), shape.heads, 0, shape.head_width)
        self._cache = _grown(
            [(empty, empty)] * shape.layers, self._length + _INITIAL_SPARE_CAPACITY
        )
        return self._network.forward(ids, self._length - 1, self._cache)[:, 0]

    def step(self, tokens: Tensor) -> Tensor:
        if self._length == self._cache[0][0].shape[2]:
            self._cache = _grown(self._cache, 2 * self._length)
        self._length += 1
        return self._network.forward(tokens[:, None], 0, self._cache, self._length - 1)[:, 0]

    def keep(self, rows: Tensor) -> None:
        self._cache = [(keys[rows], values[rows]) for keys, values in self._cache]


def _decode(
    decoder: _Rows | columns.Columns,
    ids: Tensor,
    limit: int,
    temperature: float,
    rngs: list[Random],
) -> list[list[int]]:
    generated = ids.new_full((len(ids), limit), -1)
    rows = torch.arange(len(ids), device=ids.device)
    running = torch.ones_like(rows, dtype=torch.bool)
    logits = decoder.start(ids)
    for step in range(limit):
        if temperature:
            tokens = _sample(logits, temperature, [rngs[row] for row in rows.tolist()])
        else:
            tokens = logits.max(-1).indices
        generated[rows, step] = tokens.where(running, -1)
        running &= tokens != END
        unfinished = int(running.sum())
        if not unfinished or step == limit - 1:
            break
        # Dropping rows copies the cache, so it waits until half of them are done.
        if 2 * unfinished <= len(rows):
            decoder.keep(running)
            rows, tokens, running = rows[running], tokens[running], running[running]
        logits = decoder.step(tokens)
    lengths = (generated >= 0).sum(1).tolist()
    kept = generated[:, : max(lengths)].tolist()
    return [reply[:length] for reply, length in zip(kept, lengths, strict=True)]


def _grown(cache: Cache, capacity: int) -> Cache:
    def grow(old: Tensor) -> Tensor:
        new = old.new_empty(*old.shape[:2], capacity, old.shape[3])
        new[:, :, : old.shape[2]] = old
        return new

    return [(grow(keys), grow(values)) for keys, values in cache]


def _sample(logits: Tensor, temperature: float, rngs: list[Random]) -> Tensor:
    """Sample each row with its own generator, so that a reply does not depend on its batch."""
    cumulative = ((logits - logits.amax(-1, keepdim=True)) / temperature).softmax(-1).cumsum(-1)
    draws = logits.new_tensor([rng.random() for rng in rngs])[:, None]
    return (cumulative <= draws * cumulative[:, -1:]).sum(-1).clamp_(max=logits.shape[-1] - 1)
