"""Attention over the paged cache. The model's own code runs everything else.

The model sees one long row with no padding: the newest tokens of each running reply, then the
prompts of new ones.

Shapes: N running rows, W most tokens of a running row, H query heads, G key heads, R = W * H / G,
P pages, S places in the longest row's pages, T tokens in the step, D head width.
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
from reasonlab.plugins.hf.scores import page_scores

ATTENTION = "reasonlab_paged"
_UNSUPPORTED = ("softcap", "s_aux", "position_bias", "head_mask")


@attrs.frozen
class Span:
    """A row's share of a step: it has `start` tokens cached in `pages`, and adds those to `end`.

    A new row copies its first `start` tokens from the earlier span `donor`.
    """

    pages: Sequence[int]
    start: int
    end: int
    donor: int | None = None

    def places(self, start: int, end: int) -> list[int]:
        """Where the cache holds these tokens, counted through all its pages."""
        return [
            self.pages[at // PAGE_SIZE] * PAGE_SIZE + at % PAGE_SIZE for at in range(start, end)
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
        """q (H, T, D) with k and v (G, T, D), to (T, H, D)."""
        self._cache.saw_window |= window is not None
        # A large model's layers lie on several devices.
        if q.device not in self._indices:
            self._indices[q.device] = _Indices(self._spans, self._running, self._offsets, q.device)
        index = self._indices[q.device]
        keys, values = self._cache.layer(module, (k, v))
        for cache, states in ((keys, k), (values, v)):
            by_place = cache.transpose(1, 2)
            by_place[index.written] = states.transpose(0, 1).to(cache.dtype)
            if index.copies:
                by_place[index.copies[0]] = by_place[index.copies[1]]
        outputs = [_decode(index, q, keys, values, scale, window)] if self._running else []
        for at in range(self._running, len(self._spans)):
            span, new = self._spans[at], slice(self._offsets[at], self._offsets[at + 1])
            seen = [k[:, new], v[:, new]]
            for which, cache in enumerate((keys, values) if span.start else ()):
                prefix = cache.transpose(1, 2)[index.prefix(at)].transpose(0, 1)
                seen[which] = torch.cat([prefix.to(q.dtype), seen[which]], 1)
            mask = index.prefill_mask(at, window) if span.start or window else None
            output = F.scaled_dot_product_attention(
                q[None, :, new],
                seen[0][None],
                seen[1][None],
                mask,
                is_causal=mask is None,
                scale=scale,
                enable_gqa=True,
            )
            outputs.append(output[0].transpose(0, 1))
        return outputs[0] if len(outputs) == 1 else torch.cat(outputs)


def _decode(
    index: "_Indices", q: Tensor, keys: Tensor, values: Tensor, scale: float, window: int | None
) -> Tensor:
    (N, W), H, G = index.queries.shape, len(q), keys.shape[1]
    # The query heads that share a key head stand in for a sequence of queries.
    grouped = q[:, index.queries].view(G, H // G, N, W, -1).permute(2, 0, 3, 1, 4).flatten(2, 3)
    visible = index.decode_mask(window, H // G)
    if q.is_cpu:
        by_page = (grouped.float() * scale).index_select(0, index.owners(len(keys)))
        scores = page_scores(by_page, keys.mT).index_select(0, index.table.flatten())
        scores = scores.unflatten(0, (N, -1)).permute(0, 2, 3, 1, 4).flatten(3)  # (N, G, R, S)
        weights = scores.masked_fill_(~visible, -torch.inf).softmax(-1)
        # A weighted lookup reads half precision as it lies, and skips the padding.
        rows, offsets, kept = index.bags(weights.shape)
        shares = weights.flatten().index_select(0, kept).to(values.dtype)
        output = F.embedding_bag(
            rows, values.flatten(0, 2), offsets, mode="sum", per_sample_weights=shares
        ).to(q.dtype)
    else:
        k, v = (cache.transpose(0, 1)[:, index.table].flatten(2, 3) for cache in (keys, values))
        output = F.scaled_dot_product_attention(
            grouped, k.transpose(0, 1), v.transpose(0, 1), visible, scale=scale
        )
    output = output.reshape(N, G, W, H // G, -1).transpose(1, 2).reshape(N * W, H, -1)
    return output if W == 1 else output[index.real]


class _Indices:
    """A step's index tensors and masks on one device. Every layer there uses the same ones."""

    def __init__(
        self, spans: Sequence[Span], running: int, offsets: Sequence[int], device: torch.device
    ) -> None:
        self._spans, self._running, self._device = spans, spans[:running], device
        self._offsets = offsets
        self._made: dict[tuple[Any, ...], Any] = {}
        self.written = self._split([at for s in spans for at in s.places(s.start, s.end)])
        targets, sources = [], []
        for span in spans:
            if span.donor is not None:
                targets += span.places(0, span.start)
                sources += self._origin(spans[span.donor], span.start)
        self.copies = (self._split(targets), self._split(sources)) if targets else None

    def _origin(self, span: Span, length: int) -> list[int]:
        """Where a span's first tokens lie before this step's copies are made."""
        if span.donor is None:
            return span.places(0, length)
        borrowed = self._origin(self._spans[span.donor], min(length, span.start))
        return borrowed + span.places(span.start, length)

    def _tensor(self, numbers: Sequence[Any]) -> Tensor:
        return torch.tensor(numbers, dtype=torch.long, device=self._device)

    def _split(self, places: Sequence[int]) -> tuple[Tensor, Tensor]:
        tensor = self._tensor(places)
        return tensor // PAGE_SIZE, tensor % PAGE_SIZE

    def _once(self, key: tuple[Any, ...], make: Callable[[], Any]) -> Any:
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    @cached_property
    def _within(self) -> Tensor:
        """(N, W): each query's place among its row's new tokens. Short rows repeat their last."""
        counts = [span.end - span.start for span in self._running]
        return self._tensor([[min(at, n - 1) for at in range(max(counts))] for n in counts])

    @cached_property
    def _positions(self) -> Tensor:
        return self._within + self._tensor([span.start for span in self._running])[:, None]

    @cached_property
    def queries(self) -> Tensor:
        return self._within + self._tensor(self._offsets[: len(self._running)])[:, None]

    @cached_property
    def real(self) -> Tensor:
        """Which of the N * W queries are no repeats."""
        columns = torch.arange(self._within.shape[1], device=self._device)
        return (self._within == columns).flatten().nonzero()[:, 0]

    @cached_property
    def table(self) -> Tensor:
        """(N, S / PAGE_SIZE): each running row's pages, padded with page 0."""
        most = max(len(span.pages) for span in self._running)
        return self._tensor([[*s.pages, *[0] * (most - len(s.pages))] for s in self._running])

    def owners(self, pages: int) -> Tensor:
        """(P,): the running row that each page belongs to, or row 0."""

        def make() -> Tensor:
            owner = {page: row for row, span in enumerate(self._running) for page in span.pages}
            return self._tensor([owner.get(page, 0) for page in range(pages)])

        owners: Tensor = self._once(("owners",), make)
        return owners

    def prefix(self, at: int) -> Any:
        span = self._spans[at]
        return self._once(("prefix", at), lambda: self._split(span.places(0, span.start)))

    def prefill_mask(self, at: int, window: int | None) -> Any:
        span = self._spans[at]
        positions = range(span.start, span.end)
        return self._once(
            ("prefill", at, window), lambda: _visible(self._tensor(positions), span.end, window)
        )

    def decode_mask(self, window: int | None, repeats: int) -> Any:
        """(N, 1, R, S)"""

        def make() -> Tensor:
            positions = self._positions.repeat_interleave(repeats, 1)[:, None]
            return _visible(positions, self.table.shape[1] * PAGE_SIZE, window)

        return self._once(("decode", window, repeats), make)

    def bags(self, shape: torch.Size) -> Any:
        """For weights (N, G, R, S): the rows of the flattened values that each query sums, where
        each query's rows begin, and where their weights lie."""

        def make() -> tuple[Tensor, Tensor, Tensor]:
            N, G, R, S = shape
            positions = self._positions.repeat_interleave(R // self._positions.shape[1], 1)
            lengths = (positions + 1)[:, None].expand(N, G, R).flatten()
            kept = (torch.arange(S) < lengths[:, None]).flatten().nonzero()[:, 0]
            pages = self.table[:, None, :, None] * G + torch.arange(G)[:, None, None]
            rows = (pages * PAGE_SIZE + torch.arange(PAGE_SIZE)).view(N, G, 1, S).expand(shape)
            return rows.flatten()[kept], lengths.cumsum(0) - lengths, kept

        return self._once(("bags", *shape), make)


def _visible(positions: Tensor, length: int, window: int | None) -> Tensor:
    behind = positions[..., None] - torch.arange(length, device=positions.device)
    return (behind >= 0) & (behind < (window or length))


def _attention(
    module: object, query: Tensor, key: Tensor, value: Tensor, attention_mask: Any, **extra: Any
) -> tuple[Tensor, None]:
    if attention_mask is not None or any(extra.get(name) is not None for name in _UNSUPPORTED):
        raise NotImplementedError("this model's attention needs more than a causal mask")
    scale, window = extra.get("scaling") or query.shape[-1] ** -0.5, extra.get("sliding_window")
    return extra["step"].attend(module, query[0], key[0], value[0], scale, window)[None], None


AttentionInterface.register(ATTENTION, _attention)
