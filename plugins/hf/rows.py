"""A reply in progress, and how its next token is chosen."""

from random import Random
from typing import Any

import attrs
from torch import Tensor


@attrs.define
class Row:
    """`tokens` is the prompt, then the reply so far. Each row draws from its own `rng`."""

    ticket: Any
    tokens: list[int]
    prompt_length: int
    limit: int
    temperature: float = 0.0
    top_p: float = 1.0
    rng: Random = attrs.field(factory=Random)
    opening: str = ""
    ended: bool = False
    logprobs: list[float] | None = None
    """Of each token of the reply, before any temperature, if they were asked for."""

    @property
    def finished(self) -> bool:
        return self.ended or len(self.tokens) - self.prompt_length >= self.limit


def extend(rows: list[Row], logits: Tensor, ends: list[int]) -> None:
    """Give each unfinished row its next token, from its line of `logits`."""
    for row, line, best in zip(rows, logits, logits.argmax(-1).tolist(), strict=True):
        if not row.finished:
            row.tokens.append(_sample(row, line) if row.temperature else best)
            if row.logprobs is not None:
                row.logprobs.append(line.float().log_softmax(-1)[row.tokens[-1]].item())
            row.ended = row.tokens[-1] in ends


def _sample(row: Row, logits: Tensor) -> int:
    logits = logits.float().cpu().double()
    chances = ((logits - logits.max()) / row.temperature).softmax(-1)
    if row.top_p == 1:
        totals = chances.cumsum(-1)
        return int((totals <= row.rng.random() * totals[-1]).sum())
    chances, order = chances.sort(descending=True, stable=True)
    totals = chances.cumsum(-1)
    totals = totals[totals - chances < row.top_p]
    return int(order[(totals <= row.rng.random() * totals[-1]).sum()])
