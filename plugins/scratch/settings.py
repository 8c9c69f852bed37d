"""How a model is trained: the fast settings, and the paper's."""

from typing import Literal

import attrs

Optimizer = Literal["muon", "adamw"]
Loss = Literal["completion", "line"]
RATES = {"muon": 0.04, "adamw": 3e-3}


@attrs.frozen(kw_only=True)
class Settings:
    """`steps` or `epochs` gives a cosine schedule. Otherwise training ends once it has learned."""

    optimizer: Optimizer
    learning_rate: float
    batch: int
    init_std: float
    dropout: float
    loss: Loss
    weight_decay: float
    max_steps: int
    steps: int | None = None
    epochs: float | None = None
    stop_early: bool = False


def preset(name: str, width: int) -> Settings:
    if name == "paper":
        return Settings(
            optimizer="adamw",
            learning_rate=RATES["adamw"],
            batch=1024,
            init_std=0.02,
            dropout=0.1,
            loss="line",
            weight_decay=0.01,
            max_steps=20_000,
            epochs=10,
        )
    return Settings(
        optimizer="muon",
        learning_rate=RATES["muon"],
        batch=32,
        # 0.2 at width 32. Smaller weights leave attention flat, and the loss on long plateaus.
        init_std=0.2 * (32 / width) ** 0.5,
        dropout=0.0,
        loss="completion",
        weight_decay=0.1,
        max_steps=3000,
    )
