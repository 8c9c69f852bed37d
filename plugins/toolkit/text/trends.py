"""Naming a run's models as the steps of a trend, such as the checkpoints of one training."""

import re
from collections.abc import Sequence
from itertools import takewhile

_MIN_MODELS = 3


def trend_labels(models: Sequence[str]) -> dict[str, str]:
    """Return a short label for each model, or nothing if they are too few for a trend."""
    if len(models) < _MIN_MODELS:
        return {}
    words = [re.findall(r"\d+(?:\.\d+)?|[^\W\d_]+|.", model) for model in models]
    start = _shared_length(words)
    end = _shared_length([parts[start:][::-1] for parts in words])
    short = ["".join(parts[start : len(parts) - end]) for parts in words]
    return dict(zip(models, short if all(short) else models, strict=True))


def _shared_length(sequences: Sequence[Sequence[str]]) -> int:
    return len(list(takewhile(lambda items: len(set(items)) == 1, zip(*sequences, strict=False))))
