"""Linear layers whose weights are prepacked for an x86 CPU's kernels, in any precision.

A decoding step has few rows, so reading and rearranging the weights would otherwise be most of the
cost of a matrix product.
"""

import ctypes
import math
import mmap
import sys
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from reasonlab.plugins.hf.experts import split_experts
from reasonlab.plugins.hf.precision import has_quantized_tensors

# The size of the largest Hadamard matrix.
_BLOCK_SIZE = 128
# Inputs get seven bits, since with eight the 16-bit sums of a CPU without VNNI overflow.
_INPUT_LEVELS = 63
# Weights are quantized this many at a time, so that they stay in the CPU's cache.
_CHUNK_SIZE = 1 << 17
# Parameters of glibc's mallopt.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


class _Packed(nn.Module):
    def __init__(self, linear: nn.Linear, dtype: torch.dtype) -> None:
        super().__init__()
        self.bias = None if linear.bias is None else linear.bias.detach().to(dtype, copy=True)
        # Some models read their layers' dtype and device from this.
        self.weight = torch.empty(0, dtype=dtype)


class _OneDNNLinear(_Packed):
    """Weights and arithmetic both in float32, or both in bfloat16."""

    def __init__(self, linear: nn.Linear, dtype: torch.dtype) -> None:
        super().__init__(linear, dtype)
        weight = linear.weight.detach().to(dtype).contiguous()
        self._packed = torch.ops.mkldnn._reorder_linear_weight(weight, 32)

    def forward(self, x: Tensor) -> Any:
        return torch.ops.mkldnn._linear_pointwise(x, self._packed, self.bias, "none", [], "")


class _HalfLinear(_Packed):
    """Weights in float16, and arithmetic in float32."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__(linear, torch.float32)
        weight = linear.weight.detach().float().contiguous()
        self._packed = torch.ops.quantized.linear_prepack_fp16(weight, self.bias)

    def forward(self, x: Tensor) -> Any:
        return torch.ops.quantized.linear_dynamic_fp16(x, self._packed)


@cache
def _hadamard(size: int) -> Tensor:
    if size == 1:
        return torch.ones(1, 1)
    return torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / math.sqrt(2), _hadamard(size // 2))


@cache
def _packed_hadamard(size: int) -> Any:
    return torch.ops.mkldnn._reorder_linear_weight(_hadamard(size), 256)


def _rotated(x: Tensor) -> tuple[Tensor, Tensor]:
    """Return `x` after a Hadamard rotation, and the largest magnitude in each row."""
    size = math.gcd(x.shape[-1], _BLOCK_SIZE)
    blocks, matrix = x.reshape(-1, size).float(), _packed_hadamard(size)
    rotated = torch.ops.mkldnn._linear_pointwise(blocks, matrix, None, "none", [], "").view(x.shape)
    largest = torch.maximum(rotated.amax(-1, keepdim=True), -rotated.amin(-1, keepdim=True))
    return rotated, largest.clamp_(min=1e-20)


class _LastInput:
    """Caches the latest rotated input, which the query, key and value layers share.

    With VNNI, oneDNN is faster, and takes integer inputs. Without it, fbgemm is faster, and
    quantizes the inputs itself, but needs tensor types that torch plans to remove.
    """

    def __init__(self) -> None:
        self.uses_onednn = torch.cpu._is_vnni_supported() or not has_quantized_tensors()
        self._input: Tensor | None = None

    def scaled(self, x: Tensor) -> tuple[Tensor, Tensor]:
        if x is not self._input:
            rotated, scale = _rotated(x)
            if self.uses_onednn:
                # The conversion rounds down, so half a level is added first.
                zero = rotated.new_full((), _INPUT_LEVELS + 1.5)
                torch.addcmul(zero, rotated, _INPUT_LEVELS / scale, out=rotated)
            self._input = x
            self._scaled = (
                rotated.to(torch.uint8) if self.uses_onednn else rotated.div_(scale),
                scale,
            )
        return self._scaled


class _Int8Linear(_Packed):
    """int8 weights with a scale for each output, and integer inputs with a scale for each token.

    A language model has a few outlier activations, hundreds of times larger than the rest, which
    would make the rest round to zero. Applying the same rotation to inputs and weights spreads the
    outliers out and leaves the product unchanged (QuaRot, arXiv:2404.00456).
    """

    def __init__(self, linear: nn.Linear, shared: _LastInput) -> None:
        super().__init__(linear, torch.float32)
        self._shared = shared
        weight = torch.empty(linear.weight.shape, dtype=torch.int8)
        scales = torch.empty(len(weight), 1)
        count = max(1, _CHUNK_SIZE // weight.shape[1])
        for first_row in range(0, len(weight), count):
            part = slice(first_row, first_row + count)
            rows, scale = _rotated(linear.weight.detach()[part])
            weight[part], scales[part] = rows.mul_(127 / scale).round_(), scale
        steps, zeros = scales[:, 0] / 127, torch.zeros(len(weight), dtype=torch.long)
        if shared.uses_onednn:
            packed = torch.ops.onednn.qlinear_prepack(weight, [32, weight.shape[1]])
            self._packed = packed, steps, zeros
        else:
            quantized = torch._make_per_channel_quantized_tensor(weight, steps.double(), zeros, 0)
            self._packed = torch.ops.quantized.linear_prepack(quantized, None)

    def forward(self, x: Tensor) -> Any:
        scaled, scale = self._shared.scaled(x)
        inputs = scaled, 1 / _INPUT_LEVELS, _INPUT_LEVELS + 1
        if self._shared.uses_onednn:
            no_post_ops: Any = None, 1.0, 0, torch.float32, "none", [], ""
            product = torch.ops.onednn.qlinear_pointwise(*inputs, *self._packed, *no_post_ops)
        else:
            fbgemm = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32
            product = fbgemm(*inputs, self._packed)
        product.mul_(scale)
        return product if self.bias is None else product.add_(self.bias)


def pack(model: Any, precision: str) -> None:
    """Replace linear layers with packed ones. Other layers use float32, or bfloat16 if asked."""
    dtype = torch.bfloat16 if precision == "bfloat16" else torch.float32
    split_experts(model)
    uses = Counter(
        weight.data_ptr() for _, weight in model.named_parameters(remove_duplicate=False)
    )
    shared = _LastInput()

    def swap(location: tuple[nn.Module, str]) -> None:
        linear = getattr(*location)
        if precision == "int8":
            setattr(*location, _Int8Linear(linear, shared))
        elif precision == "float16":
            setattr(*location, _HalfLinear(linear))
        else:
            setattr(*location, _OneDNNLinear(linear, dtype))
        if uses[linear.weight.data_ptr()] == 1:
            _release(linear.weight)

    locations = [
        (parent, name)
        for parent in model.modules()
        for name, child in parent.named_children()
        if type(child) is nn.Linear
    ]
    # The largest layer goes first, while there is most room for its copy in float32.
    locations.sort(key=lambda location: -getattr(*location).weight.numel())
    with warnings.catch_warnings(), ThreadPoolExecutor(min(4, torch.get_num_threads())) as pool:
        warnings.filterwarnings("ignore", ".*quantized tensor")
        list(pool.map(swap, locations))
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        # Release the gaps that the temporary copies left between the packed weights.
        libc.malloc_trim(0)
        # From now on keep freed memory, or every layer's activations cause new page faults.
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 256 << 20)
    for module in model.modules():
        if type(module) is nn.Embedding and module.weight.dtype != dtype:
            # An embedding table is only indexed, so it keeps its smaller dtype.
            module.register_forward_hook(lambda _module, _input, output: output.to(dtype))
        else:
            for weight in module.parameters(recurse=False):
                if weight.is_floating_point():
                    weight.data = weight.data.to(dtype)


def _release(weight: Tensor) -> None:
    """Return a discarded weight's memory to the system.

    A checkpoint is mapped as one file, whose pages would stay resident until its last tensor is
    freed.
    """
    if sys.platform == "linux" and weight.is_contiguous():
        start = -(-weight.data_ptr() // mmap.PAGESIZE) * mmap.PAGESIZE
        length = (weight.data_ptr() + weight.nbytes - start) // mmap.PAGESIZE * mmap.PAGESIZE
        if length > 0:
            advise = ctypes.CDLL(None).madvise
            advise(ctypes.c_void_p(start), ctypes.c_size_t(length), mmap.MADV_DONTNEED)
