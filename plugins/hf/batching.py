"""Two ways to advance a batch of replies: in slots, or through `generate` for any other model."""

import logging
from typing import Any

import torch
import transformers
from torch import Tensor

from reasonlab.plugins.hf.rows import Row, extend
from reasonlab.plugins.hf.slots import ATTENTION, Slots, Step

log = logging.getLogger("reasonlab")

# Prompts join a step until it holds this many tokens, which bounds its activations.
_STEP_TOKENS = 1024
# On a CPU, this many keep them in its cache.
_CPU_STEP_TOKENS = 320
# Room is made at once for this much of a reply.
_AHEAD = 256


def _shared_length(first: list[int], second: list[int]) -> int:
    unequal = (at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(unequal, min(len(first), len(second)))


class SlotBatch:
    """Rows leave as they finish and new ones take their place, so no step is wasted on padding."""

    def __init__(self, model: Any, ends: list[int]) -> None:
        self._model, self._ends = model, ends
        self.slots = Slots()
        self.rows: list[Row] = []
        self._running = 0

    def advance(self) -> list[Row]:
        """Run one step, and hand back the rows that it finished."""
        logits = self.forward()
        extend(self.rows[: self._running], logits, self._ends)
        finished = []
        for slot in reversed(range(self._running)):
            if self.rows[slot].finished:
                finished.append(self.rows[slot])
                self._running -= 1
                last = self.rows[slot] = self.rows[self._running]
                del self.rows[self._running]
                if slot != self._running:
                    self.slots.move(self._running, slot, len(last.tokens) - 1)
        return finished

    def forward(self) -> Tensor:
        """The next-token logits of every running row, and of the new rows that fit in the step."""
        running, device = self._running, self._model.device
        starts = [len(row.tokens) - 1 for row in self.rows[:running]]
        borrowed, total = {}, 0
        longest = max(row.prompt_length + min(row.limit, _AHEAD) for row in self.rows)
        self.slots.expected = (len(self.rows), longest)
        for slot in range(running, len(self.rows)):
            if total > (_CPU_STEP_TOKENS if device.type == "cpu" else _STEP_TOKENS):
                break
            prompt = self.rows[slot].tokens[:-1]
            shared = [_shared_length(prompt, row.tokens) for row in self.rows[:slot]]
            starts.append(max(shared, default=0))
            if starts[-1]:
                borrowed[slot] = shared.index(starts[-1])
            total += len(prompt) - starts[-1]
        rows = list(zip(self.rows, starts, strict=False))
        ends = [len(row.tokens) for row, _ in rows]
        tokens = [token for row, start in rows for token in row.tokens[start:]]
        places = [place for row, start in rows for place in range(start, len(row.tokens))]
        lasts = (torch.tensor(ends) - torch.tensor(starts)).cumsum(0) - 1
        output = self._model(
            input_ids=torch.tensor([tokens], device=device),
            position_ids=torch.tensor([places], device=device),
            logits_to_keep=lasts.to(device),
            use_cache=False,
            step=Step(self.slots, starts, ends, running, borrowed, device),
        )
        self._running = len(rows)
        logits: Tensor = output.logits[0]
        return logits


class PaddedBatch:
    """Left-padded rows through `generate`, with each token chosen as `SlotBatch` chooses it."""

    def __init__(self, model: Any, ends: list[int]) -> None:
        self._model, self._ends = model, ends
        self.rows: list[Row] = []

    def advance(self) -> list[Row]:
        rows, device = self.rows, self._model.device
        longest = max(len(row.tokens) for row in rows)
        gaps = [longest - len(row.tokens) for row in rows]

        def choose(_: Tensor, scores: Tensor) -> Tensor:
            extend(rows, scores, self._ends)
            chosen = torch.tensor([[row.tokens[-1]] for row in rows], device=device)
            return torch.full_like(scores, -torch.inf).scatter_(1, chosen, 0.0)

        def stop(*_: Any, **__: Any) -> Tensor:
            return torch.tensor([row.finished for row in rows], device=device)

        # A model's own settings, such as a repetition penalty, must not steer the reply.
        self._model.generation_config = transformers.GenerationConfig(pad_token_id=0)
        padded = [[0] * gap + row.tokens for row, gap in zip(rows, gaps, strict=True)]
        self._model.generate(
            input_ids=torch.tensor(padded, device=device),
            attention_mask=(torch.arange(longest) >= torch.tensor(gaps)[:, None]).long().to(device),
            do_sample=False,
            # The tightest limit, so that no padded row runs past the model's positions.
            max_new_tokens=min(row.prompt_length + row.limit - len(row.tokens) for row in rows),
            logits_processor=transformers.LogitsProcessorList([choose]),
            stopping_criteria=transformers.StoppingCriteriaList([stop]),
        )
        self.rows = [row for row in rows if not row.finished]
        return [row for row in rows if row.finished]


def enable_slots(model: Any) -> bool:
    """Switch a model to slot attention, if a trial shows that it gives the model's own logits."""
    config = model.config.get_text_config()
    kinds = set(getattr(config, "layer_types", None) or ())
    if not getattr(model, "_supports_attention_backend", False):
        return False
    if kinds - {"full_attention", "sliding_attention"}:
        return False
    windowed = "sliding_attention" in kinds if kinds else getattr(config, "sliding_window", None)
    prompts = [[5, 9, 4, 7, 8, 6], [5, 9, 3]]
    expected = torch.stack(
        [model(input_ids=torch.tensor([p], device=model.device)).logits[0, -1] for p in prompts]
    ).float()
    own = model.config._attn_implementation
    try:
        model.set_attn_implementation(ATTENTION)
        batch = SlotBatch(model, [])
        batch.rows.append(Row(None, prompts[0][:-1], 0, 1))
        batch.forward()
        batch.rows[0].tokens.append(prompts[0][-1])
        batch.rows.append(Row(None, prompts[1], 0, 1))
        error = (batch.forward().float() - expected).norm() / expected.norm()
        tolerance = 1e-4 if model.dtype == torch.float32 else 5e-2
        if error < tolerance and (batch.slots.saw_window or not windowed):
            return True
    # A model's own code can refuse in any way. It then runs through `generate`.
    except Exception:
        log.debug("Slot attention does not fit this model.", exc_info=True)
    model.set_attn_implementation(own)
    return False
