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

# No error in this many unseen examples puts accuracy above 99.9%, with 95% confidence.
CHECK_EXAMPLES = 3072
# The check is repeated until it passes, so a logit margin keeps it from passing by luck.
_MARGIN = 1.0
_ERROR_EMA_RATE = 0.15
_WEIGHT_EMA_RATE = 0.1
_REPORT_EXAMPLES = 512
_CHECK_BATCH = 128
_CURVE_POINTS = 50
# Rows are run in slices of about this many activations, which keeps them in the CPU's cache.
_SLICE_SIZE = 2**16


def _count_correct(
    logits: Tensor, batch: Batch, rows: slice = slice(None), margin: float = 0
) -> int:
    """Count the rows that greedy decoding gets right, with every target ahead by `margin`."""
    targets = batch.targets[rows].clamp(min=0)[..., None]
    penalized = logits.scatter_add(-1, targets, logits.new_full(targets.shape, -margin))
    correct = penalized.amax(-1, keepdim=True) == penalized.gather(-1, targets)
    return int((correct[..., 0] | ~batch.answers[rows]).all(-1).sum())


class Trainer:
    def __init__(self, network: Transformer, settings: Settings, lines: Iterator[Line]) -> None:
        self._network, self._settings, self._lines = network, settings, lines
        self._weights: list[Tensor] = list(network.parameters())
        self._device = self._weights[0].device
        self._optimizers = optimizers(network, settings)
        self._error_rate = 1.0
        self._passed = False
        self._average: Transformer | None = None
        self._average_weights: list[Tensor] = []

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
            "accuracy": 1.0
            if self._passed
            else fmean(self._batch_accuracies(_REPORT_EXAMPLES, margin=0)),
            "checked": CHECK_EXAMPLES if self._passed else _REPORT_EXAMPLES,
            "loss": [
                [
                    min(start + stride, len(losses)),
                    float(f"{fmean(losses[start : start + stride]):.4g}"),
                ]
                for start in range(0, len(losses), stride)
            ],
        }

    def _schedule(self, lesson: Lesson) -> schedules.Schedule:
        settings = self._settings
        steps = lesson.stage.steps or settings.steps
        if not steps and settings.epochs and lesson.size:
            steps = math.ceil(settings.epochs * lesson.size / settings.batch)
        if steps:
            return schedules.cosine(steps, self._learned if settings.stop_early else None)
        # A moving average of the weights replaces learning-rate decay, since the last step is not
        # known in advance.
        self._average = copy.deepcopy(self._network).requires_grad_(False)
        self._average_weights = list(self._average.parameters())
        return schedules.until_learned(settings.max_steps, lambda: self._error_rate, self._learned)

    def _learned(self) -> bool:
        self._passed = all(
            accuracy == 1 for accuracy in self._batch_accuracies(CHECK_EXAMPLES, _MARGIN)
        )
        return self._passed

    @torch.inference_mode()
    def _batch_accuracies(self, examples: int, margin: float) -> Iterator[float]:
        """Yield the exact-match accuracy of the next batches, which are not trained on."""
        network = (self._average or self._network).eval()
        for _ in range(examples // _CHECK_BATCH):
            batch = take_batch(self._lines, _CHECK_BATCH, False, self._device)
            yield (
                _count_correct(network(batch.inputs, batch.skip), batch, margin=margin)
                / _CHECK_BATCH
            )

    def _step(self, batch: Batch, scale: float) -> float:
        count, length = batch.inputs.shape
        on_cpu = self._device.type == "cpu"
        size = max(32, _SLICE_SIZE // (length * self._network.shape.width)) if on_cpu else count
        target_count = max(int((batch.targets >= 0).sum()), 1)
        total, correct = 0.0, 0
        if not self._network.training:
            self._network.train()
        for start in range(0, count, size):
            rows = slice(start, start + size)
            logits = self._network(batch.inputs[rows], batch.skip)
            loss = F.cross_entropy(
                logits.flatten(0, 1), batch.targets[rows].flatten(), reduction="sum"
            )
            (loss / target_count).backward()
            total += loss.item()
            correct += _count_correct(logits.detach(), batch, rows)
        self._error_rate += (1 - correct / count - self._error_rate) * _ERROR_EMA_RATE
        with torch.no_grad():
            torch.nn.utils.clip_grad_norm_(self._weights, 1.0, foreach=self._device.type != "mps")
            for optimizer in self._optimizers:
                optimizer.step(scale)
            if self._average_weights:
                torch._foreach_lerp_(self._average_weights, self._weights, _WEIGHT_EMA_RATE)
        for weight in self._weights:
            weight.grad = None
        return total / target_count
