"""The small networks that say which step first leaves the majority's route."""

from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file

from reasonlab.core import InputError

Array = NDArray[np.float32]
LAYERS = 3


def squashed(rows: Array) -> Array:
    """Counts on a logarithmic scale, so that a long trace does not stand out."""
    result: Array = np.sign(rows) * np.log1p(abs(rows))
    return result


def chances(rows: Array, file: Path) -> list[float]:
    """For each step, the chance that it is the first error, given that one is."""
    weights = _load(file, file.stat().st_mtime_ns)
    try:
        x = ((squashed(rows) - weights["mean"]) / weights["scale"])[None]  # (members, steps, width)
        for layer in range(LAYERS):
            x = (np.maximum(x, 0) if layer else x) @ weights[f"weight{layer}"] + weights[
                f"bias{layer}"
            ]
    except (KeyError, ValueError) as error:
        raise InputError(f"{file} does not hold weights for 'consensus'. Fit it again.") from error
    odds = np.exp(x[..., 0] - x[..., 0].max(1, keepdims=True))
    found: list[float] = (odds / odds.sum(1, keepdims=True)).mean(0).tolist()
    return found


@lru_cache(maxsize=4)
def _load(file: Path, _modified: int) -> dict[str, Array]:
    try:
        return load_file(file)
    except SafetensorError as error:
        raise InputError(f"{file} is damaged ({error}). Fit it again.") from error
