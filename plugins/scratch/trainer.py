"""The training loop."""

import math
from collections import deque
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
_REPORT_EXAMPLES = 512
_CHECK_BATCH = 128
_CURVE_POINTS = 50
# Rows are run in slices of about this many activations, which keeps them in the CPU's cache.
_SLICE = 2**16


def _right_rows(logits: Tensor, batch: Batch, rows: slice = slice(None)) -> int:
    """Rows whose every completion token is the likeliest: those that greedy decoding gets right."""
    return int(((logits.argmax(-1) == batch.targets[rows]) | ~batch.answers[rows]).all(-1).sum())


class Trainer:
    def __init__(self, network: Transformer, settings: Settings, lines: Iterator[Line]) -> None:
        self._network, self._settings, self._lines = network, settings, lines
        self._weights = list(network.parameters())
        self._device = self._weights[0].device
        self._optimizers = optimizers(network, settings)
        self._recent: deque[float] = deque(maxlen=4)
        self._passed = False

    def fit(self, lesson: Lesson) -> dict[str, Any]:
        settings = self._settings
        rows = pack(self._lines, lesson.stage.packing, self._network.shape.context)
        losses = []
        self._network.train()
        for scale, done in self._schedule(lesson):
            batch = take_batch(rows, settings.batch, settings.loss == "line", self._device)
            losses.append(self._step(batch, scale))
            if not math.isfinite(losses[-1]):
                raise RunStopped(
                    f"Training diverged at step {len(losses)}. Lower the option `learning_rate`."
                )
            lesson.progress(done)
        stride = math.ceil(len(losses) / _CURVE_POINTS)
        return {
            "steps": len(losses),
            "examples": len(losses) * settings.batch,
            "parameters": sum(weight.numel() for weight in self._weights),
            "accuracy": 1.0 if self._passed else self.accuracy(_REPORT_EXAMPLES),
            "checked": CHECK_EXAMPLES if self._passed else _REPORT_EXAMPLES,
            "loss": [
                [min(at + stride, len(losses)), float(f"{fmean(losses[at : at + stride]):.4g}")]
                for at in range(0, len(losses), stride)
            ],
        }

    def accuracy(self, examples: int, stop_at_miss: bool = False) -> float:
        """Exact match on the next examples of the training stream, before any is trained on."""
        right = total = 0
        self._network.eval()
        with torch.inference_mode():
            while total < examples and (right == total or not stop_at_miss):
                batch = take_batch(self._lines, _CHECK_BATCH, False, self._device)
                right += _right_rows(self._network(batch.inputs, batch.skip), batch)
                total += _CHECK_BATCH
        self._network.train()
        return right / total

    def _schedule(self, lesson: Lesson) -> schedules.Schedule:
        settings = self._settings
        steps = lesson.stage.steps or settings.steps
        if not steps and settings.epochs and lesson.size:
            steps = math.ceil(settings.epochs * lesson.size / settings.batch)
        if steps:
            return schedules.cosine(steps, self._learned if settings.stop_early else None)
        return schedules.until_learned(
            settings.max_steps, lambda: fmean(self._recent), self._learned
        )

    def _learned(self) -> bool:
        self._passed = self.accuracy(CHECK_EXAMPLES, stop_at_miss=True) == 1
        return self._passed

    def _step(self, batch: Batch, scale: float) -> float:
        count, length = batch.inputs.shape
        on_cpu = self._device.type == "cpu"
        size = max(32, _SLICE // (length * self._network.shape.width)) if on_cpu else count
        scored = max(int((batch.targets >= 0).sum()), 1)
        total, right = 0.0, 0
        for start in range(0, count, size):
            rows = slice(start, start + size)
            logits = self._network(batch.inputs[rows], batch.skip)
            loss = F.cross_entropy(
                logits.flatten(0, 1), batch.targets[rows].flatten(), reduction="sum"
            )
            (loss / scored).backward()
            total += loss.item()
            right += _right_rows(logits.detach(), batch, rows)
        self._recent.append(right / count)
        with torch.no_grad():
            torch.nn.utils.clip_grad_norm_(self._weights, 1.0, foreach=self._device.type != "mps")
            for optimizer in self._optimizers:
                optimizer.step(scale)
        for weight in self._weights:
            weight.grad = None
        return total / scored
