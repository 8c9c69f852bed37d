"""A reply in progress, and how its next token is chosen."""

import math
from random import Random
from typing import Any

import attrs
from torch import Tensor

from reasonlab.core import RunStopped

# The lengths of the phrases that are looked up to guess how a reply goes on.
_NGRAMS = (4, 3, 2)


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
    """Of each token of the reply, before any temperature, if they were asked for."""
    pages: list[int] = attrs.field(factory=list)
    _followers: dict[tuple[int, ...], int] = attrs.field(factory=dict, init=False)
    _indexed: int = attrs.field(default=0, init=False)

    @property
    def finished(self) -> bool:
        return self.ended or len(self.tokens) - self.prompt_length >= self.limit

    def draft(self, most: int) -> list[int]:
        """Guess the next tokens: those that followed the latest phrase when it last occurred."""
        most = min(most, self.prompt_length + self.limit - len(self.tokens) - 1)
        if most <= 0:
            return []
        for end in range(self._indexed, len(self.tokens)):
            for n in _NGRAMS:
                self._followers[tuple(self.tokens[max(0, end - n) : end])] = end
        self._indexed = len(self.tokens)
        for n in _NGRAMS:
            if at := self._followers.get(tuple(self.tokens[-n:])):
                # A short phrase is weak evidence.
                return self.tokens[at : at + min(most, 2 * (n - 1))]
        return []


def extend(
    rows: list[Row], logits: Tensor, ends: list[int], drafts: list[list[int]] | None = None
) -> None:
    """Give each unfinished row its next token, and one more for each right token of its draft.

    `logits` has a line for each row, followed by a line for each token of that row's draft.
    """
    highest, best = (part.tolist() for part in logits.max(-1))
    at = 0
    for row, draft in zip(rows, drafts or [[]] * len(rows), strict=True):
        for line, guess in enumerate([*draft, None], at):
            if row.finished:
                break
            if not math.isfinite(highest[line]):
                raise RunStopped(
                    "The model's logits are not finite, so its replies would be noise. Its numbers "
                    "may overflow this type: try dtype=float32. If that fails too, its weights "
                    "are damaged."
                )
            token = _sample(row, logits[line]) if row.temperature else best[line]
            row.tokens.append(token)
            if row.logprobs is not None:
                row.logprobs.append(logits[line].float().log_softmax(-1)[token].item())
            row.ended = token in ends
            if token != guess:
                break
        at += len(draft) + 1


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
