"""The forward pass of a narrow model on a CPU, with a column for each row of the batch.

With a head width of eight, attention kernels spend their time on setting up each row. With
the batch as the last axis, attention is a few long vector operations instead.
Shapes: B rows, S tokens so far, C width, H heads, D = C / H, V vocabulary size.
"""

import math
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from reasonlab.plugins.scratch.network import NORM_EPS, Transformer

_MAX_WIDTH = 64


def supports(network: Transformer) -> bool:
    shape = network.shape
    plain = shape.arch == "gpt" and shape.lean and shape.positions == "learned"
    return plain and shape.width <= _MAX_WIDTH and network.tok_emb.weight.is_cpu


class Columns:
    """Decodes one batch a token at a time, and holds its KV cache."""

    def __init__(self, network: Any) -> None:
        shape = self._shape = network.shape
        # Centre every weight that writes to the residual stream, so no norm needs to subtract a
        # mean.
        self._tok_emb, self._pos_emb = (
            _centred(table.T) for table in (network.tok_emb.weight, network.pos_emb)
        )
        self._blocks = []
        for block in network.blocks:
            q, kv = block.qkv.weight.tensor_split([shape.width])
            out_proj, down = _centred(block.out_proj.weight), _centred(block.down_proj.weight)
            self._blocks.append(
                (q * shape.head_width**-0.5, kv, out_proj, block.up_proj.weight, down)
            )
        self._head = network.tok_emb.weight * network.norm.weight
        self._offset = (network.tok_emb.weight @ network.norm.bias)[:, None]
        self._mean = torch.full((1, shape.width), 1 / shape.width)
        self._memory = torch.empty(0)
        self._cache: list[Tensor] = []  # each (capacity, 2, H, D, B)
        self._length = 0

    def start(self, ids: Tensor) -> Tensor:
        shape = self._shape
        cache_shape = (shape.layers, ids.shape[1] + 16, 2, shape.heads, shape.head_width, len(ids))
        # Fresh memory for each batch would cost a page fault for every thousand numbers.
        if (size := math.prod(cache_shape)) > len(self._memory):
            self._memory = torch.empty(size)
        self._cache, self._length = list(self._memory[:size].view(cache_shape)), 0
        for tokens in ids.T[:-1]:
            self._forward(tokens, needs_output=False)
        return self.step(ids[:, -1])

    def step(self, tokens: Tensor) -> Tensor:
        """Return the logits (B, V) after one more token in each row."""
        return torch.addmm(
            self._offset, self._head, self._norm(self._forward(tokens, needs_output=True))
        ).T

    def keep(self, rows: Tensor) -> None:
        self._cache = [cache[..., rows].contiguous() for cache in self._cache]

    def _norm(self, x: Tensor) -> Tensor:
        return x * (self._mean @ (x * x)).add_(NORM_EPS).rsqrt_()

    def _forward(self, tokens: Tensor, needs_output: bool) -> Tensor:
        position = self._length
        self._length += 1
        if position == len(self._cache[0]):
            self._cache = [torch.cat([cache, torch.empty_like(cache)]) for cache in self._cache]
        x = self._tok_emb.index_select(1, tokens).add_(self._pos_emb[:, position, None])  # (C, B)
        for (q, kv, out_proj, up, down), cache in zip(self._blocks, self._cache, strict=True):
            normed = self._norm(x)
            torch.mm(kv, normed, out=cache[position].view(len(kv), -1))
            if not needs_output and cache is self._cache[-1]:
                break
            keys, values = cache[: position + 1].unbind(1)
            scores = (keys * (q @ normed).view(keys.shape[1:])).sum(2, keepdim=True)  # (S, H, 1, B)
            x.addmm_(out_proj, (values * scores.softmax(0)).sum(0).view(x.shape))
            x.addmm_(down, (up @ self._norm(x)).relu_())
        return x


@lru_cache(maxsize=1)
def columns_of(network: Transformer) -> Columns:
    """Return a cached `Columns` for a network. Its weights must not change afterwards."""
    return Columns(network)


def _centred(weight: Tensor) -> Tensor:
    return (weight - weight.mean(0)).contiguous()
