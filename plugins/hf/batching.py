"""Ways to advance a batch of replies: over the paged cache, or through `generate`."""

import inspect
from functools import cache
from typing import Any

import attrs
import torch
import transformers
from torch import Tensor

from reasonlab.plugins.hf.attention import Span, Step
from reasonlab.plugins.hf.drafting import Drafter
from reasonlab.plugins.hf.paging import PagedCache
from reasonlab.plugins.hf.rows import Row, extend

# Prompts join a step until it holds this many tokens, which limits the memory for activations.
_MAX_STEP_TOKENS = 4096
# On a CPU, the activations of this many tokens fit in its cache.
_MAX_CPU_STEP_TOKENS = 320


@attrs.frozen
class Runnable:
    """A model that is ready to decode.

    `ends` are its end-of-sequence tokens. `cache_dtype` is the dtype of its keys and values, if
    that differs from its activations'. Past `batching_limit` tokens, a row's result
    depends on the others in its batch.
    """

    model: Any
    ends: list[int] = attrs.field(factory=list)
    cache_dtype: torch.dtype | None = None
    batching_limit: int | None = None
    drafter: Drafter | None = None


@cache
def _parameters(forward: Any) -> set[str]:
    return set(inspect.signature(forward).parameters)


def _common_prefix_length(first: list[int], second: list[int]) -> int:
    mismatches = (index for index, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(mismatches, min(len(first), len(second)))


class ContinuousBatch:
    """Continuous batching: new rows replace finished ones, so nothing is spent on padding."""

    def __init__(self, runnable: Runnable) -> None:
        self._runnable = runnable
        self.cache = PagedCache(runnable.cache_dtype)
        self.rows: list[Row] = []
        self._running = 0

    def advance(self) -> list[Row]:
        """Run one step, and return the rows that leave the batch."""
        logits, drafts = self.forward()
        extend(self.rows[: self._running], logits, self._runnable.ends, drafts)
        limit = self._runnable.batching_limit
        leaving = [
            row
            for row in self.rows[: self._running]
            if row.finished or (limit and len(row.tokens) == limit + 1)
        ]
        if leaving:
            self.rows = [row for row in self.rows if row not in leaving]
            self._running -= len(leaving)
            self.cache.release(leaving, self.rows)
        return leaving

    def forward(self) -> tuple[Tensor, list[list[int]]]:
        """Return the logits and drafts of the running rows, and of the new rows that fit."""
        model, running = self._runnable.model, self._running
        on_cpu = model.device.type == "cpu"
        drafter = self._runnable.drafter
        # A step that takes in prompts has no tokens to spare.
        if drafter and running == len(self.rows):
            drafts = drafter.drafts(self.rows)
        else:
            drafts = [[] for _ in range(running)]
        spans = [
            Span(row.pages, len(row.tokens) - 1, len(row.tokens) + len(draft))
            for row, draft in zip(self.rows, drafts, strict=False)
        ]
        prefill_tokens = 0
        for index, row in enumerate(self.rows[running:], running):
            if prefill_tokens > (_MAX_CPU_STEP_TOKENS if on_cpu else _MAX_STEP_TOKENS):
                break
            prompt = row.tokens[:-1]
            shared = [_common_prefix_length(prompt, other.tokens) for other in self.rows[:index]]
            start = max(shared, default=0)
            row.pages = []
            spans.append(
                Span(row.pages, start, len(row.tokens), shared.index(start) if start else None)
            )
            drafts.append([])
            prefill_tokens += len(row.tokens) - start
        tokens: list[int] = []
        positions: list[int] = []
        logit_indices: list[int] = []
        for row, span, draft in zip(self.rows, spans, drafts, strict=False):
            self.cache.reserve(row, span.end)
            tokens += row.tokens[span.start :] + draft
            positions += range(span.start, span.end)
            logit_indices += range(len(tokens) - len(draft) - 1, len(tokens))
        position_ids = torch.tensor([positions], device=model.device)
        # In early versions of transformers 5, some models read positions from here instead.
        takes_cache_position = "cache_position" in _parameters(type(model).forward)
        output = model(
            input_ids=torch.tensor([tokens], device=model.device),
            position_ids=position_ids,
            **({"cache_position": position_ids[0]} if takes_cache_position else {}),
            logits_to_keep=torch.tensor(logit_indices),
            use_cache=False,
            step=Step(self.cache, spans, running),
        )
        self._running = len(spans)
        return output.logits[0], drafts


class PaddedBatch:
    """Left-padded rows through `generate`, whose tokens are chosen as in `ContinuousBatch`."""

    def __init__(self, runnable: Runnable) -> None:
        self._runnable = runnable
        self.rows: list[Row] = []

    def advance(self) -> list[Row]:
        rows, model, limit = self.rows, self._runnable.model, self._runnable.batching_limit
        device = model.device

        def choose(_: Tensor, scores: Tensor) -> Tensor:
            extend(rows, scores, self._runnable.ends)
            chosen = torch.tensor([[row.tokens[-1]] for row in rows], device=scores.device)
            return torch.full_like(scores, -torch.inf).scatter_(1, chosen, 0.0)

        def stop(*_: Any, **__: Any) -> Tensor:
            return torch.tensor([row.finished for row in rows], device=device)

        # Use the smallest limit, so that no padded row exceeds the model's context.
        steps = min(row.prompt_length + row.limit - len(row.tokens) for row in rows)
        if limit and (room := limit + 1 - max(len(row.tokens) for row in rows)) > 0:
            steps = min(steps, room)
        # A model's own settings, such as a repetition penalty, must not steer the reply.
        start_token = getattr(model.generation_config, "decoder_start_token_id", None)
        model.generation_config = transformers.GenerationConfig(
            pad_token_id=0, decoder_start_token_id=start_token
        )
        if model.config.is_encoder_decoder:
            inputs = _padded([row.tokens[: row.prompt_length] for row in rows], device, left=False)
            replies = _padded(
                [[start_token, *row.tokens[row.prompt_length :]] for row in rows], device
            )
            inputs |= {f"decoder_{name}": tensor for name, tensor in replies.items()}
            steps = max(row.prompt_length + row.limit - len(row.tokens) for row in rows)
        else:
            inputs = _padded([row.tokens for row in rows], device)
        model.generate(
            **inputs,
            do_sample=False,
            max_new_tokens=steps,
            logits_processor=transformers.LogitsProcessorList([choose]),
            stopping_criteria=transformers.StoppingCriteriaList([stop]),
        )
        leaving = [row for row in rows if row.finished or (limit and len(row.tokens) == limit + 1)]
        self.rows = [row for row in rows if row not in leaving]
        return leaving


def _padded(
    sequences: list[list[Any]], device: torch.device, left: bool = True
) -> dict[str, Tensor]:
    def pad(sequence: list[int]) -> list[int]:
        padding = [0] * (max(map(len, sequences)) - len(sequence))
        return padding + sequence if left else sequence + padding

    return {
        "input_ids": torch.tensor([pad(sequence) for sequence in sequences], device=device),
        "attention_mask": torch.tensor(
            [pad([1] * len(sequence)) for sequence in sequences], device=device
        ),
    }
