"""The forward pass of a narrow model on a CPU, with a column for each row of the batch.

With heads eight numbers wide, attention kernels spend their time on setting up each row. With
the batch as the last axis, attention is a few long vector operations instead.
Shapes: B rows, S tokens so far, C width, H heads, D = C / H, V vocabulary size.
"""

import math
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from reasonlab.plugins.scratch.network import NORM_EPS, Transformer

_WIDEST = 64


def suits(network: Transformer) -> bool:
    shape = network.shape
    plain = shape.arch == "gpt" and shape.lean and shape.positions == "learned"
    return plain and shape.width <= _WIDEST and network.tok_emb.weight.is_cpu


class Columns:
    """One batch's pass, a token at a time, with its keys and values."""

    def __init__(self, network: Any) -> None:
        shape = self._shape = network.shape
        # Whatever writes to the stream is centred once here, so that no norm needs a mean.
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
        self._cache: list[Tensor] = []  # each (room, 2, H, D, B)
        self._length = 0

    def start(self, ids: Tensor) -> Tensor:
        shape = self._shape
        room = (shape.layers, ids.shape[1] + 16, 2, shape.heads, shape.head_width, len(ids))
        # Fresh memory for each batch would cost a page fault for every thousand numbers.
        if (size := math.prod(room)) > len(self._memory):
            self._memory = torch.empty(size)
        self._cache, self._length = list(self._memory[:size].view(room)), 0
        for tokens in ids.T[:-1]:
            self._pass(tokens, wanted=False)
        return self.step(ids[:, -1])

    def step(self, tokens: Tensor) -> Tensor:
        """Logits (B, V) after one more token in each row."""
        return torch.addmm(self._offset, self._head, self._norm(self._pass(tokens, wanted=True))).T

    def keep(self, rows: Tensor) -> None:
        self._cache = [cache[..., rows].contiguous() for cache in self._cache]

    def _norm(self, x: Tensor) -> Tensor:
        return x * (self._mean @ (x * x)).add_(NORM_EPS).rsqrt_()

    def _pass(self, tokens: Tensor, wanted: bool) -> Tensor:
        at = self._length
        self._length += 1
        if at == len(self._cache[0]):
            self._cache = [torch.cat([cache, torch.empty_like(cache)]) for cache in self._cache]
        x = self._tok_emb.index_select(1, tokens).add_(self._pos_emb[:, at, None])  # (C, B)
        for (q, kv, out_proj, up, down), cache in zip(self._blocks, self._cache, strict=True):
            normed = self._norm(x)
            torch.mm(kv, normed, out=cache[at].view(len(kv), -1))
            if not wanted and cache is self._cache[-1]:
                break
            keys, values = cache[: at + 1].unbind(1)
            scores = (keys * (q @ normed).view(keys.shape[1:])).sum(2, keepdim=True)  # (S, H, 1, B)
            x.addmm_(out_proj, (values * scores.softmax(0)).sum(0).view(x.shape))
            x.addmm_(down, (up @ self._norm(x)).relu_())
        return x


@lru_cache(maxsize=1)
def columns_of(network: Transformer) -> Columns:
    """For a network whose weights no longer change."""
    return Columns(network)


def _centred(weight: Tensor) -> Tensor:
    return (weight - weight.mean(0)).contiguous()
