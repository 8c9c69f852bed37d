"""AdamW, and Muon for the matrices inside the blocks.

torch's own optimizers import its compiler on first use, which takes longer than a tiny model
takes to train, and its Muon handles one matrix at a time in bfloat16, which is slow on a CPU.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from reasonlab.plugins.scratch.network import Transformer
from reasonlab.plugins.scratch.settings import Settings

_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 3
_MOMENTUM = 0.7
_BETAS = (0.8, 0.95)


def _grads(weights: Sequence[Tensor]) -> list[Any]:
    return [weight.grad for weight in weights]


class AdamW:
    def __init__(
        self, weights: list[Tensor], rate: float, decay: float, betas: tuple[float, float]
    ) -> None:
        self._weights, self._rate, self._decay, self._betas = weights, rate, decay, betas
        self._means = [torch.zeros_like(weight) for weight in weights]
        self._squares = [torch.zeros_like(weight) for weight in weights]
        self._steps = 0

    def step(self, scale: float) -> None:
        self._steps += 1
        (beta1, beta2), grads = self._betas, _grads(self._weights)
        torch._foreach_lerp_(self._means, grads, 1 - beta1)
        torch._foreach_lerp_(self._squares, torch._foreach_mul(grads, grads), 1 - beta2)
        denominators = torch._foreach_sqrt(self._squares)
        correction = (1 - beta2**self._steps) ** 0.5
        torch._foreach_add_(denominators, 1e-8 * correction)
        rate = self._rate * scale
        if self._decay:
            torch._foreach_mul_(self._weights, 1 - rate * self._decay)
        step = rate * correction / (1 - beta1**self._steps)
        torch._foreach_addcdiv_(self._weights, self._means, denominators, -step)


class Muon:
    """Nesterov momentum, made orthogonal by Newton-Schulz. Its matrices share one shape."""

    def __init__(self, weights: list[Tensor], rate: float, decay: float) -> None:
        self._weights, self._rate, self._decay = weights, rate, decay
        self._momentum = torch.zeros(len(weights), *weights[0].shape, device=weights[0].device)

    def step(self, scale: float) -> None:
        grads = torch.stack(_grads(self._weights))
        update = grads.lerp_(self._momentum.lerp_(grads, 1 - _MOMENTUM), _MOMENTUM)
        rows, columns = update.shape[1:]
        x = update.mT if rows > columns else update
        x = x / (x.norm(dim=(1, 2), keepdim=True) + 1e-12)
        a, b, c = _NEWTON_SCHULZ
        for _ in range(_ITERATIONS):
            gram = x @ x.mT
            x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
        update = x.mT if rows > columns else x
        rate = self._rate * scale * max(1, rows / columns) ** 0.5
        torch._foreach_mul_(self._weights, 1 - self._rate * scale * self._decay)
        torch._foreach_add_(self._weights, update.unbind(), alpha=-rate)


def optimizers(network: Transformer, settings: Settings) -> list[AdamW | Muon]:
    rate, decay = settings.learning_rate, settings.weight_decay
    weights: list[Tensor] = list(network.parameters())
    if settings.optimizer == "adamw":
        matrices = [weight for weight in weights if weight.ndim == 2]
        vectors = [weight for weight in weights if weight.ndim < 2]
        return [AdamW(matrices, rate, decay, (0.9, 0.999)), AdamW(vectors, rate, 0, (0.9, 0.999))]
    by_shape: dict[torch.Size, list[Tensor]] = defaultdict(list)
    for weight in network.blocks.parameters():
        if weight.ndim == 2:
            by_shape[weight.shape].append(weight)
    muon_ids = {id(weight) for group in by_shape.values() for weight in group}
    other_weights = [weight for weight in weights if id(weight) not in muon_ids]
    muons = [Muon(group, rate, decay) for group in by_shape.values()]
    return [*muons, AdamW(other_weights, rate * (32 / network.shape.width) ** 0.5, 0, _BETAS)]
