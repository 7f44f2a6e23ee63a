"""Where torch computes, and in what precision."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from pipeline.models.devices import uses_cuda

_CPU_CELLS, _GPU_CELLS, _FEWEST_ROWS = 1 << 20, 1 << 27, 256
_REPLAYING_DEVICE_TYPES = {"cuda"}


def pick_device(name: str) -> torch.device:
    return torch.device("cuda" if uses_cuda(name) else "cpu")


def needs_static_shapes(device: torch.device) -> bool:
    """Whether a training step there must not wait for values, so that it can also be replayed."""
    return device.type in _REPLAYING_DEVICE_TYPES


def sent(array: np.ndarray, device: torch.device) -> Tensor:
    """On a CPU, the tensor shares the array's memory unless that is read-only."""
    return torch.asarray(array, device=device, copy=None if array.flags.writeable else True)


def chunk_height(width: int, device: torch.device) -> int:
    """How many rows to work on at a time, so that on a CPU they stay in its cache."""
    return max(_FEWEST_ROWS, (_CPU_CELLS if device.type == "cpu" else _GPU_CELLS) // width)


@cache
def quick_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it, which multiplies several times as fast."""
    if device.type == "cuda":
        has_it = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        has_it = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if has_it else torch.float32
