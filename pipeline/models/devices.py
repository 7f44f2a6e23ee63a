"""Whether to compute on a GPU, which is settled without torch where there is none."""

import ctypes
from functools import cache

from pipeline.errors import MachineError, RecmillError, unknown

_DEVICES = ("auto", "cpu", "cuda")


def uses_cuda(device: str) -> bool:
    """For a value of the `device` setting."""
    if device not in _DEVICES:
        raise RecmillError(unknown("device", device, _DEVICES))
    if device == "cuda" and not _has_cuda():
        raise MachineError("`device` is cuda, but torch sees no CUDA device; use auto or cpu")
    return device != "cpu" and _has_cuda()


@cache
def _has_cuda() -> bool:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    import torch

    return torch.cuda.is_available()
