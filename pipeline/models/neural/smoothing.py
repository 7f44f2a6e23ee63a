"""LightGCN's propagation over a fixed graph."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from pipeline.models.neural.graph import SymmetricGraph


class Smoothing(nn.Module):
    """The mean of `x` and of what each of `layers` runs of `LGConv` makes of it."""

    def __init__(self, graph: sparse.coo_array, layers: int) -> None:
        super().__init__()
        edges, self.layers = np.array(graph.tocsr().sorted_indices().tocoo().coords), layers
        self.graph = SymmetricGraph(torch.tensor(edges).long(), graph.shape[0])
        degrees = np.bincount(edges[0])[edges].astype(np.float32)
        self.weights = nn.Buffer(torch.tensor(degrees.prod(axis=0) ** -0.5))

    def forward(self, features: Tensor) -> Tensor:
        total = features
        for _ in range(self.layers):
            total = features + self.graph(self.weights, total, symmetric=True)
        return total / (self.layers + 1)
