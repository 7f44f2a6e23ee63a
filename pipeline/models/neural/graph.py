"""Sparse products over a fixed symmetric graph, with backward passes that never transpose it."""

from typing import Any

import torch
from torch import Tensor, nn

from pipeline.models.cuda.matrices import csr


class SymmetricGraph(nn.Module):
    """Edges sorted by target. `reverse[e]` is the edge that runs the other way."""

    def __init__(self, edges: Tensor, n_nodes: int) -> None:
        super().__init__()
        self.n_nodes = n_nodes
        targets, sources = edges.int()
        self.targets, self.sources = nn.Buffer(targets), nn.Buffer(sources)
        self.offsets = nn.Buffer(torch.searchsorted(edges[0], torch.arange(n_nodes + 1)).int())
        self.reverse = nn.Buffer(sources.argsort(stable=True).int())

    def matrix(self, weights: Tensor) -> Tensor:
        return csr(self.offsets, self.sources, weights, (self.n_nodes, self.n_nodes))

    def forward(self, weights: Tensor, features: Tensor, symmetric: bool = False) -> Tensor:
        """For each node, the sum of its neighbours' features, weighted edge by edge."""
        return _Propagate.apply(self, weights, features.contiguous(), symmetric)


class _Propagate(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, graph: SymmetricGraph, weights: Tensor, features: Tensor, symmetric: bool
    ) -> Tensor:
        ctx.graph, ctx.symmetric = graph, symmetric
        ctx.save_for_backward(weights, features)
        return graph.matrix(weights) @ features

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        graph, (weights, features), upstream = ctx.graph, ctx.saved_tensors, upstream.contiguous()
        transposed = graph.matrix(
            weights if ctx.symmetric else weights.index_select(0, graph.reverse)
        )
        to_weights = None
        if ctx.needs_input_grad[1]:
            to_weights = torch.sparse.sampled_addmm(transposed, upstream, features.T, beta=0)
            to_weights = to_weights.values()
        return None, to_weights, transposed @ upstream, None
