"""Small parts that several networks use."""

from itertools import pairwise

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional as F  # noqa: N812

from pipeline.models.neural.devices import needs_static_shapes
from pipeline.models.scorers.perceptrons import Perceptron


def as_array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().to("cpu", copy=True, memory_format=torch.contiguous_format).numpy()


class Dropout(nn.Module):
    """Cuts each mask out of one long one: on a CPU, drawing costs more than a layer's product."""

    def __init__(self, share: float) -> None:
        super().__init__()
        self.share, self.masks = share, torch.empty(0)

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.share):
            return x
        if needs_static_shapes(x.device):
            return F.dropout(x, self.share)
        if len(self.masks) < 2 * x.numel() + 1024:
            self.masks = F.dropout(x.new_ones(3 * x.numel() + 65_536), self.share)
        start = int(torch.randint(len(self.masks) - x.numel(), ()))
        return x * self.masks[start : start + x.numel()].view(x.shape)


class FeatureVectors(nn.Module):
    """For each row of a matrix of features, the sum of its features' embeddings, at like length."""

    def __init__(self, features: sparse.csr_array, factors: int, scale: float = 0.01) -> None:
        super().__init__()
        counts, self._ends = np.diff(features.indptr), features.indptr
        self.table = nn.Parameter(scale * torch.randn(max(1, features.shape[1]), factors))
        self.features = nn.Buffer(torch.tensor(features.indices, dtype=torch.int64))
        self.offsets = nn.Buffer(torch.tensor(features.indptr, dtype=torch.int64))
        self.shares = nn.Buffer(torch.tensor(np.repeat(counts, counts) ** -0.5).float())

    def forward(self, n_rows: int | None = None) -> Tensor:
        offsets = self.offsets[: None if n_rows is None else n_rows + 1]
        cells = slice(None if n_rows is None else self._ends[n_rows])
        return F.embedding_bag(
            self.features[cells],
            self.table,
            offsets,
            mode="sum",
            per_sample_weights=self.shares[cells],
            include_last_offset=True,
        )


class LaterLayers(nn.Module):
    """The trainable form of `Perceptron`."""

    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(*ends) for ends in pairwise([*widths, 1]))

    def forward(self, units: Tensor) -> Tensor:
        for layer in self.layers:
            units = layer(units.relu())
        return units[..., 0]

    def export(self) -> Perceptron:
        arrays = list(map(as_array, self.layers.parameters()))
        return Perceptron([weight.T.copy() for weight in arrays[::2]], arrays[1::2])


@torch.no_grad()
def start_as_a_match(for_users: nn.Linear, for_items: nn.Linear, later: LaterLayers) -> None:
    """From random weights, a network over two vectors is very slow to learn to compare them.

    So it starts as `|u + v| - |u - v|`, which is high where the two agree.
    """
    units = torch.arange(len(for_users.weight))
    shared = for_users.weight[units // 4]
    signs = torch.tensor([[1, -1, 1, -1], [1, -1, -1, 1]])[:, units % 4]
    for layer, own_signs in zip((for_users, for_items), signs, strict=True):
        layer.weight.copy_(own_signs[:, None] * shared)
        layer.bias.zero_()
    next(later.parameters()).abs_().mul_(signs.prod(dim=0))
