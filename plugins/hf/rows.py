"""A reply in progress, and how its next token is chosen."""

import math
from random import Random
from typing import Any

import attrs
from torch import Tensor

from reasonlab.core import RunStopped


@attrs.define(eq=False)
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
    """The log-probability of each reply token at temperature 1, or None if not requested."""
    pages: list[int] = attrs.field(factory=list)

    @property
    def finished(self) -> bool:
        return self.ended or len(self.tokens) - self.prompt_length >= self.limit


def extend(
    rows: list[Row], logits: Tensor, ends: list[int], drafts: list[list[int]] | None = None
) -> None:
    """Append each unfinished row's next token, and one more for each accepted draft token.

    `logits` has an entry for each row, followed by an entry for each token of that row's draft.
    """
    max_logits, greedy_tokens = (part.tolist() for part in logits.max(-1))
    offset = 0
    for row, draft in zip(rows, drafts or [[]] * len(rows), strict=True):
        for index, guess in enumerate([*draft, None], offset):
            if row.finished:
                break
            if not math.isfinite(max_logits[index]):
                raise RunStopped(
                    "The model's logits are not finite, so its replies would be noise. Its numbers "
                    "may overflow this type: try dtype=float32. If that fails too, its weights "
                    "are damaged."
                )
            token = _sample(row, logits[index]) if row.temperature else greedy_tokens[index]
            row.tokens.append(token)
            if row.logprobs is not None:
                row.logprobs.append(logits[index].float().log_softmax(-1)[token].item())
            row.ended = token in ends
            if token != guess:
                break
        offset += len(draft) + 1


def _sample(row: Row, logits: Tensor) -> int:
    logits = logits.float().cpu().double()
    probabilities = ((logits - logits.max()) / row.temperature).softmax(-1)
    if row.top_p == 1:
        cumulative = probabilities.cumsum(-1)
        return int((cumulative <= row.rng.random() * cumulative[-1]).sum())
    probabilities, order = probabilities.sort(descending=True, stable=True)
    cumulative = probabilities.cumsum(-1)
    cumulative = cumulative[cumulative - probabilities < row.top_p]
    return int(order[(cumulative <= row.rng.random() * cumulative[-1]).sum()])
