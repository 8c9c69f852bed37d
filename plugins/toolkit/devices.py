"""Choosing where torch computes. Importing this module does not load torch."""

import re
from typing import TYPE_CHECKING, Any

from reasonlab.core import InputError

if TYPE_CHECKING:
    import torch


__all__ = ["check_device", "is_device", "out_of_memory", "pick_device"]


def is_device(_: Any, field: Any, value: str) -> None:
    """An attrs validator for an option that names a device."""
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", value):
        raise ValueError(f"{field.name} must be auto, cpu, mps, cuda or cuda:N, but is {value!r}")


def check_device(name: str) -> None:
    """Raise an `InputError` if this machine lacks the named device."""
    if name not in ("auto", "cpu"):
        pick_device(name)


def pick_device(name: str) -> "torch.device":
    """Return the named device. "auto" is CUDA if available, then MPS, then the CPU."""
    import torch

    counts = {"cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}
    if name == "auto":
        return torch.device(next((kind for kind, count in counts.items() if count), "cpu"))
    device = torch.device(name)
    if (device.index or 0) >= counts.get(device.type, 1):
        raise InputError(f"This machine's torch finds no device {name!r}. Use device=auto or cpu.")
    return device


def out_of_memory(error: RuntimeError) -> bool:
    """Return whether torch raised this error because memory ran out."""
    return bool(re.search(r"out of memory|can't allocate memory|not enough memory", str(error)))
