"""Choosing the dtype that a model runs in on this machine. torch is imported only if needed."""

import json
import warnings
from collections.abc import Callable
from pathlib import Path

from reasonlab.core import InputError

_HALF = ("bfloat16", "float16")


def stored_type(config: Path) -> str:
    """Return the dtype of a checkpoint's weights, from its config.json."""
    try:
        settings = json.loads(config.read_bytes())
        sections = (settings, settings.get("text_config") or {})
        dtypes = (section.get(key) for section in sections for key in ("dtype", "torch_dtype"))
        return next((name for name in dtypes if name in _HALF), "float32")
    except (ValueError, AttributeError) as error:
        raise InputError(f"{config} is not a model's configuration: {error}.") from error


def can_pack(precision: str) -> bool:
    """Return whether this CPU and this build of torch have fast kernels for a dtype."""
    import torch

    if torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        return False
    if precision == "int8":
        return hasattr(torch.ops.onednn, "qlinear_prepack")
    if precision == "float16":
        return _works(lambda: torch.ops.quantized.linear_prepack_fp16(torch.ones(4, 4), None))
    # oneDNN also takes bfloat16 on CPUs that only emulate it, and is slow there.
    native = precision == "float32" or torch.cpu._is_avx512_bf16_supported()
    return native and hasattr(torch.ops.mkldnn, "_reorder_linear_weight")


def has_quantized_tensors() -> bool:
    import torch

    def pack() -> None:
        weight, zeros = torch.ones(4, 4, dtype=torch.int8), torch.zeros(4, dtype=torch.long)
        quantized = torch._make_per_channel_quantized_tensor(weight, zeros.double() + 1, zeros, 0)
        torch.ops.quantized.linear_prepack(quantized, None)

    return _works(pack)


def _works(deprecated_operation: Callable[[], object]) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            deprecated_operation()
    except (AttributeError, RuntimeError):
        return False
    return True


def best_type(stored: str, device: str) -> str:
    """Return the dtype that `auto` resolves to. A float32 checkpoint is never rounded."""
    if device != "cpu" or stored == "float32":
        return stored
    return next((name for name in (stored, "float16") if can_pack(name)), "float32")
