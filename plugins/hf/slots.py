"""Attention over a cache with a fixed slot for each reply in progress.

The model's own code runs everything else. It sees one long row: a token of each running reply,
then the prompts of new ones, with no padding. Keys and values are written in place, and grouped
heads are read where they lie, so a step copies none of the cache.

Shapes: N slots, H query heads, G key heads, S cached positions, T tokens in the step, D head width.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from transformers import AttentionInterface

ATTENTION = "reasonlab_slots"
_GROWTH = 128
_UNSUPPORTED = ("softcap", "s_aux", "position_bias", "head_mask")


class Slots:
    """The keys and values of every layer, each (N, G, S, D)."""

    def __init__(self) -> None:
        self._layers: dict[int, list[Tensor]] = {}
        self.saw_window = False
        self.expected = (0, 0)
        """The slots and length to make room for at the next growth, since growing copies."""

    def layer(
        self, module: object, states: Sequence[Tensor], slots: int, length: int
    ) -> list[Tensor]:
        """One layer's pair of tensors, grown if they cannot hold `slots` rows of `length`."""
        pair = self._layers.setdefault(
            id(module), [s.new_zeros(0, len(s), 0, s.shape[-1]) for s in states]
        )
        N, G, S, _ = pair[0].shape
        if slots > N or length > S:
            for which, old in enumerate(pair):
                size = S if length <= S else max(length + _GROWTH * bool(S), self.expected[1])
                pair[which] = old.new_zeros(max(N, slots, self.expected[0]), G, size, old.shape[-1])
                pair[which][:N, :, :S] = old
        return pair

    def move(self, source: int, target: int, length: int) -> None:
        for pair in self._layers.values():
            for tensor in pair:
                tensor[target, :, :length] = tensor[source, :, :length]


class Step:
    """One forward pass. Slot i holds `starts[i]` tokens, and takes those up to `ends[i]`.

    The first `running` slots take one token each. `borrowed` maps a new slot to an earlier one
    whose first `starts[slot]` tokens are the same.
    """

    def __init__(
        self,
        slots: Slots,
        starts: list[int],
        ends: list[int],
        running: int,
        borrowed: dict[int, int],
        device: torch.device,
    ) -> None:
        self._slots, self._starts, self._ends = slots, starts, ends
        self._running, self._borrowed, self._device = running, borrowed, device
        self._rows = torch.arange(running, device=device)
        self._places = torch.tensor(starts[:running], dtype=torch.long, device=device)
        self._bags: dict[tuple[int, ...], tuple[Tensor, Tensor, Tensor]] = {}
        self._masks: dict[tuple[int, int | None], Tensor] = {}

    def attend(
        self,
        module: object,
        q: Tensor,
        k: Tensor,
        v: Tensor,
        scale: float | None,
        window: int | None,
    ) -> Tensor:
        """q (H, T, D) with k and v (G, T, D), to (T, H, D)."""
        self._slots.saw_window |= window is not None
        keys, values = self._slots.layer(module, (k, v), len(self._ends), max(self._ends))
        H, G, n = len(q), len(k), self._running
        outputs = []
        if n:
            keys[self._rows, :, self._places] = k[:, :n].transpose(0, 1)
            values[self._rows, :, self._places] = v[:, :n].transpose(0, 1)
            S = max(self._ends[:n])
            # The query heads that share a key head stand in for a sequence of queries.
            grouped = q[:, :n].transpose(0, 1).reshape(n, G, H // G, -1)
            mask = self._mask(-1, window, q.dtype)[:, None, None]
            if q.is_cpu and q.dtype == torch.float32:
                scores = (grouped * (scale or q.shape[-1] ** -0.5)) @ keys[:n, :, :S].mT
                output = self._weigh(scores.add_(mask).softmax(-1), values)
            else:
                output = F.scaled_dot_product_attention(
                    grouped, keys[:n, :, :S], values[:n, :, :S], mask, scale=scale
                )
            outputs.append(output.reshape(n, H, -1))
        at = n
        for slot in range(n, len(self._ends)):
            start, end = self._starts[slot], self._ends[slot]
            new = slice(at, at + end - start)
            for cache, states in ((keys, k), (values, v)):
                if start:
                    cache[slot, :, :start] = cache[self._borrowed[slot], :, :start]
                cache[slot, :, start:end] = states[:, new]
            output = F.scaled_dot_product_attention(
                q[None, :, new],
                keys[None, slot, :, :end],
                values[None, slot, :, :end],
                self._mask(slot, window, q.dtype),
                scale=scale,
                enable_gqa=True,
            )
            outputs.append(output[0].transpose(0, 1))
            at = new.stop
        return outputs[0] if len(outputs) == 1 else torch.cat(outputs)

    def _weigh(self, weights: Tensor, values: Tensor) -> Tensor:
        """weights (N, G, H / G, S) times the values that each slot really has.

        On a CPU, a weighted lookup is twice as fast as many thin products, and skips the padding.
        """
        shape = (*weights.shape, values.shape[2])
        if shape not in self._bags:
            _, G, per, S, room = shape
            lengths = (self._places + 1).repeat_interleave(G * per)
            bag, place = (torch.arange(S) < lengths[:, None]).nonzero().T
            self._bags[shape] = (
                bag // per * room + place,
                lengths.cumsum(0) - lengths,
                bag * S + place,
            )
        rows, offsets, kept = self._bags[shape]
        table, shares = values.flatten(0, 2), weights.flatten().index_select(0, kept)
        return F.embedding_bag(rows, table, offsets, mode="sum", per_sample_weights=shares)

    def _mask(self, slot: int, window: int | None, dtype: torch.dtype) -> Tensor:
        """What each new token of a slot may see; for slot -1, each running slot's one token."""
        if (slot, window) not in self._masks:
            if slot < 0:
                places, S = self._places, max(self._ends[: self._running])
            else:
                S = self._ends[slot]
                places = torch.arange(self._starts[slot], S, device=self._device)
            behind = places[:, None] - torch.arange(S, device=self._device)
            hidden = (behind < 0) | (behind >= (window or S))
            self._masks[slot, window] = torch.where(hidden, -torch.inf, 0.0).to(dtype)
        return self._masks[slot, window]


def _attention(
    module: object, query: Tensor, key: Tensor, value: Tensor, attention_mask: Any, **extra: Any
) -> tuple[Tensor, None]:
    if attention_mask is not None or any(extra.get(name) is not None for name in _UNSUPPORTED):
        raise NotImplementedError("this model's attention needs more than a causal mask")
    scale, window = extra.get("scaling"), extra.get("sliding_window")
    return extra["step"].attend(module, query[0], key[0], value[0], scale, window)[None], None


AttentionInterface.register(ATTENTION, _attention)
