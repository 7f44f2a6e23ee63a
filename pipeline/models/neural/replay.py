"""Replaying a training step from a CUDA graph: launching its kernels one by one takes longer."""

import os
from collections.abc import Callable, Hashable
from dataclasses import replace

import torch

from pipeline.models.neural.batches import Batch

# Set to 1 to replay. Capture has not been run on a GPU, so eager steps are the default.
CUDA_GRAPHS = "RECMILL_CUDA_GRAPHS"


def uses_cuda_graphs(device: torch.device) -> bool:
    return device.type == "cuda" and os.environ.get(CUDA_GRAPHS) == "1"


class ReplayedStep:
    """Captures `step` once for each shape of batch. `step` must not read from the device."""

    def __init__(self, step: Callable[[Batch], None]) -> None:
        self._step = step
        self._graphs: dict[Hashable, tuple[torch.cuda.CUDAGraph, Batch]] = {}
        # No tensor outlives a step, so all graphs can share their memory.
        self._memory_pool = torch.cuda.graph_pool_handle()
        self._is_warm = False

    def __call__(self, batch: Batch) -> None:
        if not self._is_warm:
            # Libraries and lazily built tables cannot initialize during a capture.
            self._step(batch)
            self._is_warm = True
            return
        key = batch.mask_capacity, *(tensor.shape for tensor in batch.tensors)
        if key not in self._graphs:
            self._graphs[key] = self._capture(batch)
        graph, captured_batch = self._graphs[key]
        for buffer, tensor in zip(captured_batch.tensors, batch.tensors, strict=True):
            buffer.copy_(tensor)
        graph.replay()

    def _capture(self, batch: Batch) -> tuple[torch.cuda.CUDAGraph, Batch]:
        events, *inputs = (tensor.clone() for tensor in batch.tensors)
        captured_batch = replace(batch, events=events, inputs=tuple(inputs))
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, self._memory_pool, capture_error_mode="thread_local"):
            self._step(captured_batch)
        return graph, captured_batch
