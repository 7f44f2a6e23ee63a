"""The transformer's steps on torch tensors, for training and for scoring on a GPU."""

import torch
from torch import nn
from torch.nn import functional as F  # noqa: N812

from pipeline.models.neural.batches import gathered
from pipeline.models.scorers.sequence import NORM_EPSILON, Array, Kernels


class TorchKernels(Kernels):
    def __init__(self, dropout: nn.Module, dtype: torch.dtype) -> None:
        self._dropout = dropout
        self._dtype = dtype

    def get_positions(self, items: Array) -> Array:
        return torch.arange(items.shape[1], device=items.device)

    def rows(self, table: Array, codes: Array) -> Array:
        # Gradients of rows that recur are summed in float32.
        return gathered(table.float(), codes).to(self._dtype)

    def make_attention_mask(self, is_hidden: Array) -> Array:
        return torch.zeros_like(is_hidden, dtype=self._dtype).masked_fill_(is_hidden, -torch.inf)

    def norm(self, x: Array) -> Array:
        return F.layer_norm(x, x.shape[-1:], eps=NORM_EPSILON)

    def softmax(self, x: Array) -> Array:
        return x.softmax(dim=-1)

    def silu(self, x: Array) -> Array:
        return F.silu(x)

    def drop(self, x: Array) -> Array:
        return self._dropout(x)
