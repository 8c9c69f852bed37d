"""Mixture-of-experts weights as ordinary linear layers, so that they can be packed.

transformers stores all of a layer's experts in one 3-D parameter.
"""

from typing import Any

import torch
from torch import Tensor, nn

_INTERFACE = ("has_gate", "has_bias", "is_transposed", "down_proj")


class _Experts(nn.Module):
    def __init__(self, experts: Any) -> None:
        super().__init__()
        self.up = _split(experts, "gate_up_proj" if experts.has_gate else "up_proj")
        self.down = _split(experts, "down_proj")
        self._activation = experts._apply_gate if experts.has_gate else experts.act_fn

    def forward(self, hidden_states: Tensor, top_k_index: Tensor, top_k_weights: Tensor) -> Tensor:
        output = torch.zeros_like(hidden_states)
        for expert in top_k_index.unique().tolist():
            tokens, ranks = torch.where(top_k_index == expert)
            result = self.down[expert](self._activation(self.up[expert](hidden_states[tokens])))
            weighted = result * top_k_weights[tokens, ranks, None]
            output.index_add_(0, tokens, weighted.to(output.dtype))
        return output


def _split(experts: Any, name: str) -> nn.ModuleList:
    """Move a 3-D parameter into one linear layer for each expert. They share its memory."""
    weights = getattr(experts, name).detach()
    layers = nn.ModuleList()
    for index, weight in enumerate(weights.mT if experts.is_transposed else weights):
        layer = nn.Linear(weight.shape[1], weight.shape[0], bias=False, device="meta")
        layer.weight = nn.Parameter(weight, requires_grad=False)
        if experts.has_bias:
            bias = getattr(experts, f"{name}_bias").detach()[index]
            layer.bias = nn.Parameter(bias, requires_grad=False)
        layers.append(layer)
    delattr(experts, name)
    return layers


def split_experts(model: nn.Module) -> None:
    for parent in list(model.modules()):
        for name, child in list(parent.named_children()):
            if all(hasattr(child, attribute) for attribute in _INTERFACE):
                setattr(parent, name, _Experts(child))
