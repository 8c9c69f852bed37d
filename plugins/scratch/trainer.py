"""The training loop."""

import copy
import math
from collections.abc import Iterator
from statistics import fmean
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from reasonlab.core import Lesson, RunStopped
from reasonlab.plugins.scratch import schedules
from reasonlab.plugins.scratch.batches import Batch, Line, pack, take_batch
from reasonlab.plugins.scratch.network import Transformer
from reasonlab.plugins.scratch.optimizers import optimizers
from reasonlab.plugins.scratch.settings import Settings

# No miss in this many fresh examples puts accuracy above 99.9%, with 95% confidence.
CHECK_EXAMPLES = 3072
# The check is repeated until it passes. Demanding a lead keeps luck from passing it.
_MARGIN = 1.0
_ERROR_UPDATE = 0.15
_AVERAGE_UPDATE = 0.1
_REPORT_EXAMPLES = 512
_CHECK_BATCH = 128
_CURVE_POINTS = 50
# Rows are run in slices of about this many activations, which keeps them in the CPU's cache.
_SLICE = 2**16


def _right_rows(logits: Tensor, batch: Batch, rows: slice = slice(None), margin: float = 0) -> int:
    """Rows that greedy decoding gets right, with each token's logit ahead by `margin`."""
    targets = batch.targets[rows].clamp(min=0)[..., None]
    handicapped = logits.scatter_add(-1, targets, logits.new_full(targets.shape, -margin))
    right = handicapped.amax(-1, keepdim=True) == handicapped.gather(-1, targets)
    return int((right[..., 0] | ~batch.answers[rows]).all(-1).sum())


class Trainer:
    def __init__(self, network: Transformer, settings: Settings, lines: Iterator[Line]) -> None:
        self._network, self._settings, self._lines = network, settings, lines
        self._weights: list[Tensor] = list(network.parameters())
        self._device = self._weights[0].device
        self._optimizers = optimizers(network, settings)
        self._errors = 1.0
        self._passed = False
        self._average: Transformer | None = None
        self._averaged: list[Tensor] = []

    def fit(self, lesson: Lesson) -> dict[str, Any]:
        settings = self._settings
        rows = pack(self._lines, lesson.stage.packing, self._network.shape.context)
        losses = []
        for scale, done in self._schedule(lesson):
            batch = take_batch(rows, settings.batch, settings.loss == "line", self._device)
            losses.append(self._step(batch, scale))
            if not math.isfinite(losses[-1]):
                raise RunStopped(
                    f"Training diverged at step {len(losses)}. Lower the option `learning_rate`."
                )
            lesson.progress(done)
        if self._average:
            self._network.load_state_dict(self._average.state_dict())
        stride = math.ceil(len(losses) / _CURVE_POINTS)
        return {
            "steps": len(losses),
            "examples": len(losses) * settings.batch,
            "parameters": sum(weight.numel() for weight in self._weights),
            "accuracy": 1.0 if self._passed else fmean(self._check(_REPORT_EXAMPLES, margin=0)),
            "checked": CHECK_EXAMPLES if self._passed else _REPORT_EXAMPLES,
            "loss": [
                [min(at + stride, len(losses)), float(f"{fmean(losses[at : at + stride]):.4g}")]
                for at in range(0, len(losses), stride)
            ],
        }

    def _schedule(self, lesson: Lesson) -> schedules.Schedule:
        settings = self._settings
        steps = lesson.stage.steps or settings.steps
        if not steps and settings.epochs and lesson.size:
            steps = math.ceil(settings.epochs * lesson.size / settings.batch)
        if steps:
            return schedules.cosine(steps, self._learned if settings.stop_early else None)
        # A running average of the weights does the work of a cool-down, at whatever step it ends.
        self._average = copy.deepcopy(self._network).requires_grad_(False)
        self._averaged = list(self._average.parameters())
        return schedules.until_learned(settings.max_steps, lambda: self._errors, self._learned)

    def _learned(self) -> bool:
        self._passed = all(share == 1 for share in self._check(CHECK_EXAMPLES, _MARGIN))
        return self._passed

    @torch.inference_mode()
    def _check(self, examples: int, margin: float) -> Iterator[float]:
        """Exact match on the next batches of the stream, which are not trained on."""
        network = (self._average or self._network).eval()
        for _ in range(examples // _CHECK_BATCH):
            batch = take_batch(self._lines, _CHECK_BATCH, False, self._device)
            yield (
                _right_rows(network(batch.inputs, batch.skip), batch, margin=margin) / _CHECK_BATCH
            )

    def _step(self, batch: Batch, scale: float) -> float:
        count, length = batch.inputs.shape
        on_cpu = self._device.type == "cpu"
        size = max(32, _SLICE // (length * self._network.shape.width)) if on_cpu else count
        scored = max(int((batch.targets >= 0).sum()), 1)
        total, right = 0.0, 0
        if not self._network.training:
            self._network.train()
        for start in range(0, count, size):
            rows = slice(start, start + size)
            logits = self._network(batch.inputs[rows], batch.skip)
            loss = F.cross_entropy(
                logits.flatten(0, 1), batch.targets[rows].flatten(), reduction="sum"
            )
            (loss / scored).backward()
            total += loss.item()
            right += _right_rows(logits.detach(), batch, rows)
        self._errors += (1 - right / count - self._errors) * _ERROR_UPDATE
        with torch.no_grad():
            torch.nn.utils.clip_grad_norm_(self._weights, 1.0, foreach=self._device.type != "mps")
            for optimizer in self._optimizers:
                optimizer.step(scale)
            if self._averaged:
                torch._foreach_lerp_(self._averaged, self._weights, _AVERAGE_UPDATE)
        for weight in self._weights:
            weight.grad = None
        return total / scored
