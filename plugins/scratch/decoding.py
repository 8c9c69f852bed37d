"""Decoding a batch of prompts of one length, with a cache of keys and values."""

from random import Random

import torch
from torch import Tensor

from reasonlab.plugins.scratch.network import Cache, Transformer
from reasonlab.plugins.scratch.vocabulary import END

_FIRST_ROOM = 12
# Rows are decoded in slices whose cache holds about this many numbers for each position.
_SLICE = 2**17


@torch.inference_mode()
def decode(
    network: Transformer, prompts: list[list[int]], limit: int, temperature: float, seeds: list[int]
) -> list[list[int]]:
    """Up to `limit` tokens after each prompt. A reply that ended by itself ends in END."""
    if limit < 1:
        return [[] for _ in prompts]
    size = max(32, _SLICE // (network.shape.width * network.shape.layers))
    rngs = [Random(seed) for seed in seeds] if temperature else []
    replies = []
    for at in range(0, len(prompts), size):
        ids = torch.tensor(prompts[at : at + size], device=network.tokens.weight.device)
        replies += _decode(network, ids, limit, temperature, rngs[at : at + size])
    return replies


def _decode(
    network: Transformer, ids: Tensor, limit: int, temperature: float, rngs: list[Random]
) -> list[list[int]]:
    shape, (count, start) = network.shape, ids.shape
    empty = network.tokens.weight.new_empty(count, shape.heads, 0, shape.head_width)
    cache = _grown([(empty, empty)] * shape.layers, start + _FIRST_ROOM)
    written = ids.new_full((count, limit), -1)
    rows = torch.arange(count, device=ids.device)
    running = torch.ones_like(rows, dtype=torch.bool)
    logits = network(ids, start - 1, cache)[:, 0]
    for step in range(limit):
        if temperature:
            tokens = _sample(logits, temperature, [rngs[row] for row in rows.tolist()])
        else:
            tokens = logits.argmax(-1)
        written[rows, step] = tokens.where(running, -1)
        running &= tokens != END
        left = int(running.sum())
        if not left or step == limit - 1:
            break
        # Dropping rows copies the cache, so it waits until half of them are done.
        if 2 * left <= len(rows):
            cache = [(keys[running], values[running]) for keys, values in cache]
            rows, tokens, running = rows[running], tokens[running], running[running]
        if start + step == cache[0][0].shape[2]:
            cache = _grown(cache, 2 * (start + step))
        logits = network(tokens[:, None], 0, cache, start + step)[:, 0]
    lengths = (written >= 0).sum(1).tolist()
    kept = written[:, : max(lengths)].tolist()
    return [reply[:length] for reply, length in zip(kept, lengths, strict=True)]


def _grown(cache: Cache, room: int) -> Cache:
    def grow(old: Tensor) -> Tensor:
        new = old.new_empty(*old.shape[:2], room, old.shape[3])
        new[:, :, : old.shape[2]] = old
        return new

    return [(grow(keys), grow(values)) for keys, values in cache]


def _sample(logits: Tensor, temperature: float, rngs: list[Random]) -> Tensor:
    """Each row draws from its own stream, so a reply does not depend on the rest of its batch."""
    totals = ((logits - logits.amax(-1, keepdim=True)) / temperature).softmax(-1).cumsum(-1)
    draws = logits.new_tensor([rng.random() for rng in rngs])[:, None]
    return (totals <= draws * totals[:, -1:]).sum(-1).clamp_(max=logits.shape[-1] - 1)
