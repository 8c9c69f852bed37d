"""Attention over the paged KV cache. The model's own code runs everything else.

The model sees one long sequence with no padding: the newest tokens of each running reply, then the
prompts of new replies.

Shapes: N running rows, W maximum new tokens in a running row, H query heads, G key heads, R = W * H
/ G, P pages, S slots in the longest row's pages, T tokens in the step, D head width.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any

import attrs
import torch
from torch import Tensor
from torch.nn import functional as F
from transformers import AttentionInterface

from reasonlab.plugins.hf.paging import PAGE_SIZE, PagedCache
from reasonlab.plugins.hf.scores import Wanted, page_scores

ATTENTION = "reasonlab_paged"
_UNSUPPORTED = ("softcap", "s_aux", "position_bias", "head_mask")


@attrs.frozen
class Span:
    """One row's part of a step: `start` tokens are cached in `pages`, and it extends to `end`.

    A new row copies its first `start` tokens from the earlier span whose index is `donor`.
    """

    pages: Sequence[int]
    start: int
    end: int
    donor: int | None = None

    def slots(self, start: int, end: int) -> list[int]:
        """Return the cache slots of these tokens, numbered across all pages."""
        return [
            self.pages[position // PAGE_SIZE] * PAGE_SIZE + position % PAGE_SIZE
            for position in range(start, end)
        ]


class Step:
    """One forward pass, in which the first `running` spans decode and the others prefill."""

    def __init__(self, cache: PagedCache, spans: Sequence[Span], running: int) -> None:
        self._cache, self._spans, self._running = cache, spans, running
        self._offsets = [0, *accumulate(span.end - span.start for span in spans)]
        self._indices: dict[torch.device, _Indices] = {}

    def attend(
        self, module: object, q: Tensor, k: Tensor, v: Tensor, scale: float, window: int | None
    ) -> Tensor:
        """Return the attention output (T, H, D) for q (H, T, D), and k and v (G, T, D)."""
        self._cache.saw_window |= window is not None
        # A large model's layers may be on several devices.
        if q.device not in self._indices:
            self._indices[q.device] = _Indices(self._spans, self._running, self._offsets, q.device)
        indices = self._indices[q.device]
        keys, values = self._cache.layer(module, (k, v))
        for cache, states in ((keys, k), (values, v)):
            by_slot = cache.transpose(1, 2)
            by_slot[indices.written] = states.transpose(0, 1).to(cache.dtype)
            if indices.copies:
                by_slot[indices.copies[0]] = by_slot[indices.copies[1]]
        outputs = [_decode(indices, q, keys, values, scale, window)] if self._running else []
        for row in range(self._running, len(self._spans)):
            span, new = self._spans[row], slice(self._offsets[row], self._offsets[row + 1])
            context = [k[:, new], v[:, new]]
            if span.start:
                for side, cache in enumerate((keys, values)):
                    prefix = cache.transpose(1, 2)[indices.prefix(row)].transpose(0, 1)
                    context[side] = torch.cat([prefix.to(q.dtype), context[side]], 1)
            mask = indices.prefill_mask(row, window) if span.start or window else None
            output = F.scaled_dot_product_attention(
                q[None, :, new],
                context[0][None],
                context[1][None],
                mask,
                is_causal=mask is None,
                scale=scale,
                enable_gqa=True,
            )
            outputs.append(output[0].transpose(0, 1))
        return outputs[0] if len(outputs) == 1 else torch.cat(outputs)


def _decode(
    indices: "_Indices", q: Tensor, keys: Tensor, values: Tensor, scale: float, window: int | None
) -> Tensor:
    (N, W), H, G = indices.queries.shape, len(q), keys.shape[1]
    # Query heads that share a key head are treated as one sequence of queries.
    grouped = q[:, indices.queries].view(G, H // G, N, W, -1).permute(2, 0, 3, 1, 4).flatten(2, 3)
    visible = indices.decode_mask(window, H // G)
    if q.is_cpu:
        by_page = (grouped.float() * scale).index_select(0, indices.owners(len(keys)))
        scores = page_scores(by_page, keys.mT, indices.wanted(len(keys), H // G))
        scores = scores.index_select(0, indices.table.flatten())
        scores = scores.unflatten(0, (N, -1)).permute(0, 2, 3, 1, 4).flatten(3)  # (N, G, R, S)
        weights = scores.masked_fill_(~visible, -torch.inf).softmax(-1)
        # embedding_bag reads half precision without converting it, and skips the padding.
        rows, offsets, kept = indices.bags(weights.shape)
        kept_weights = weights.flatten().index_select(0, kept).to(values.dtype)
        output = F.embedding_bag(
            rows, values.flatten(0, 2), offsets, mode="sum", per_sample_weights=kept_weights
        ).to(q.dtype)
    else:
        k, v = (cache.transpose(0, 1)[:, indices.table].flatten(2, 3) for cache in (keys, values))
        output = F.scaled_dot_product_attention(
            grouped, k.transpose(0, 1), v.transpose(0, 1), visible, scale=scale
        )
    output = output.reshape(N, G, W, H // G, -1).transpose(1, 2).reshape(N * W, H, -1)
    return output if W == 1 else output[indices.unpadded]


class _Indices:
    """A step's index tensors and masks on one device. Every layer there uses the same ones."""

    def __init__(
        self, spans: Sequence[Span], running: int, offsets: Sequence[int], device: torch.device
    ) -> None:
        self._spans, self._running, self._device = spans, spans[:running], device
        self._offsets = offsets
        self._memo: dict[tuple[Any, ...], Any] = {}
        self.written = self._pages_and_offsets(
            [slot for span in spans for slot in span.slots(span.start, span.end)]
        )
        targets, sources = [], []
        for span in spans:
            if span.donor is not None:
                targets += span.slots(0, span.start)
                sources += self._source_slots(spans[span.donor], span.start)
        self.copies = (
            (self._pages_and_offsets(targets), self._pages_and_offsets(sources))
            if targets
            else None
        )

    def _source_slots(self, span: Span, length: int) -> list[int]:
        """Return the slots that hold a span's first tokens before this step's copies are made."""
        if span.donor is None:
            return span.slots(0, length)
        borrowed = self._source_slots(self._spans[span.donor], min(length, span.start))
        return borrowed + span.slots(span.start, length)

    def _tensor(self, numbers: Sequence[Any]) -> Tensor:
        return torch.tensor(numbers, dtype=torch.long, device=self._device)

    def _pages_and_offsets(self, slots: Sequence[int]) -> tuple[Tensor, Tensor]:
        tensor = self._tensor(slots)
        return tensor // PAGE_SIZE, tensor % PAGE_SIZE

    def _memoized(self, key: tuple[Any, ...], make: Callable[[], Any]) -> Any:
        if key not in self._memo:
            self._memo[key] = make()
        return self._memo[key]

    @cached_property
    def _query_columns(self) -> Tensor:
        """(N, W): each query's index in its row's new tokens. Short rows repeat their last."""
        counts = [span.end - span.start for span in self._running]
        return self._tensor(
            [[min(column, count - 1) for column in range(max(counts))] for count in counts]
        )

    @cached_property
    def _positions(self) -> Tensor:
        return self._query_columns + self._tensor([span.start for span in self._running])[:, None]

    @cached_property
    def queries(self) -> Tensor:
        return self._query_columns + self._tensor(self._offsets[: len(self._running)])[:, None]

    @cached_property
    def unpadded(self) -> Tensor:
        """The indices of the N * W queries that are not padding."""
        return self._is_real.flatten().nonzero()[:, 0]

    @cached_property
    def _is_real(self) -> Tensor:
        columns = torch.arange(self._query_columns.shape[1], device=self._device)
        return self._query_columns == columns

    def wanted(self, pages: int, repeats: int) -> Any:
        return self._memoized(
            ("wanted", repeats),
            lambda: Wanted(self._is_real.repeat_interleave(repeats, 1)[self.owners(pages)]),
        )

    @cached_property
    def table(self) -> Tensor:
        """(N, S / PAGE_SIZE): each running row's pages, padded with page 0."""
        max_pages = max(len(span.pages) for span in self._running)
        return self._tensor(
            [[*span.pages, *[0] * (max_pages - len(span.pages))] for span in self._running]
        )

    def owners(self, pages: int) -> Tensor:
        """Return the running row that owns each page, or row 0 if none does: (P,)."""

        def make() -> Tensor:
            owner = {page: row for row, span in enumerate(self._running) for page in span.pages}
            return self._tensor([owner.get(page, 0) for page in range(pages)])

        owners: Tensor = self._memoized(("owners",), make)
        return owners

    def prefix(self, row: int) -> Any:
        span = self._spans[row]
        return self._memoized(
            ("prefix", row), lambda: self._pages_and_offsets(span.slots(0, span.start))
        )

    def prefill_mask(self, row: int, window: int | None) -> Any:
        span = self._spans[row]
        positions = range(span.start, span.end)
        return self._memoized(
            ("prefill", row, window), lambda: _visible(self._tensor(positions), span.end, window)
        )

    def decode_mask(self, window: int | None, repeats: int) -> Any:
        """Return the slots that each running query may attend to: (N, 1, R, S)."""

        def make() -> Tensor:
            positions = self._positions.repeat_interleave(repeats, 1)[:, None]
            return _visible(positions, self.table.shape[1] * PAGE_SIZE, window)

        return self._memoized(("decode", window, repeats), make)

    def bags(self, shape: torch.Size) -> Any:
        """Return the indices with which `embedding_bag` applies weights (N, G, R, S).

        These are the rows of the flattened values that each query sums, the offset at which each
        query's rows begin, and the indices of their weights.
        """

        def make() -> tuple[Tensor, Tensor, Tensor]:
            N, G, R, S = shape
            visible = (self._positions + 1) * self._is_real
            visible = visible.repeat_interleave(R // visible.shape[1], 1)
            lengths = visible[:, None].expand(N, G, R).flatten()
            kept = (torch.arange(S) < lengths[:, None]).flatten().nonzero()[:, 0]
            pages = self.table[:, None, :, None] * G + torch.arange(G)[:, None, None]
            rows = (pages * PAGE_SIZE + torch.arange(PAGE_SIZE)).view(N, G, 1, S).expand(shape)
            return rows.flatten()[kept], lengths.cumsum(0) - lengths, kept

        return self._memoized(("bags", *shape), make)


def _visible(positions: Tensor, length: int, window: int | None) -> Tensor:
    distance = positions[..., None] - torch.arange(length, device=positions.device)
    return (distance >= 0) & (distance < (window or length))


def _attention(
    module: object, query: Tensor, key: Tensor, value: Tensor, attention_mask: Any, **extra: Any
) -> tuple[Tensor, None]:
    if attention_mask is not None or any(extra.get(name) is not None for name in _UNSUPPORTED):
        raise NotImplementedError("this model's attention needs more than a causal mask")
    scale, window = extra.get("scaling") or query.shape[-1] ** -0.5, extra.get("sliding_window")
    return extra["step"].attend(module, query[0], key[0], value[0], scale, window)[None], None


AttentionInterface.register(ATTENTION, _attention)
