"""The ensemble of small networks that locates the first step to depart from the majority."""

from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file

from reasonlab.core import InputError

Array = NDArray[np.float32]
LAYERS = 3


def log_scaled(rows: Array) -> Array:
    """Put the features on a signed logarithmic scale, so that long traces are not outliers."""
    result: Array = np.sign(rows) * np.log1p(abs(rows))
    return result


def chances(rows: Array, file: Path) -> list[float]:
    """Return each step's probability of being the first error, given that there is an error."""
    weights = _load(file, file.stat().st_mtime_ns)
    try:
        x = (log_scaled(rows) - weights["mean"]) / weights["scale"]
        x = x[None]  # (members, steps, width)
        for layer in range(LAYERS):
            if layer > 0:
                x = np.maximum(x, 0)
            x = x @ weights[f"weight{layer}"] + weights[f"bias{layer}"]
    except (KeyError, ValueError) as error:
        raise InputError(f"{file} does not hold weights for 'consensus'. Fit it again.") from error
    odds = np.exp(x[..., 0] - x[..., 0].max(1, keepdims=True))
    probabilities: list[float] = (odds / odds.sum(1, keepdims=True)).mean(0).tolist()
    return probabilities


@lru_cache(maxsize=4)
def _load(file: Path, _modified: int) -> dict[str, Array]:
    try:
        return load_file(file)
    except SafetensorError as error:
        raise InputError(f"{file} is damaged ({error}). Fit it again.") from error
