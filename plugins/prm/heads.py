"""Reward models that put a head of their own on Qwen2.

Their repositories bring Python code for it, which fails on transformers 5 and is not needed.
"""

from typing import Any

from torch import Tensor, nn
from transformers import Qwen2Model, Qwen2PreTrainedModel


class QwenPRM(Qwen2PreTrainedModel):  # type: ignore[misc]
    """Qwen2.5-Math-PRM, which gives the logits (bad, good) for each token."""

    def __init__(self, config: Any) -> None:
        super().__init__(config)
        self.model, width = Qwen2Model(config), config.hidden_size
        self.score = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 2))
        self.post_init()

    def forward(self, **inputs: Any) -> tuple[Tensor]:
        return (self.score(self.model(**inputs)[0]),)


class SkyworkPRM(Qwen2PreTrainedModel):  # type: ignore[misc]
    """Skywork's PRM, which gives one logit for each token."""

    def __init__(self, config: Any) -> None:
        super().__init__(config)
        self.model = Qwen2Model(config)
        self.v_head = nn.ModuleDict({"summary": nn.Linear(config.hidden_size, 1)})
        self.post_init()

    def forward(self, **inputs: Any) -> tuple[Tensor]:
        return (self.v_head["summary"](self.model(**inputs)[0]),)
