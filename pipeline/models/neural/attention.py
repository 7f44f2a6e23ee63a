"""Multi-head graph attention over a fixed graph."""

import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional as F  # noqa: N812

from pipeline.models.neural.geometric import (
    Linear,
    add_self_loops,
    from_scipy_sparse_matrix,
    glorot,
    sort_edge_index,
)
from pipeline.models.neural.graph import SymmetricGraph

NEGATIVE_SLOPE = 0.2


def make_projection(input_width: int, output_width: int) -> Linear:
    return Linear(input_width, output_width, bias=False, weight_initializer="glorot")


def make_attention_vector(heads: int, width: int) -> nn.Parameter:
    glorot(vector := torch.empty(1, heads, width))
    return nn.Parameter(vector)


class GraphAttention(nn.Module):
    """`x + GATConv(x)`, by sparse products: `GATConv.forward` makes a vector for every edge."""

    def __init__(self, graph: sparse.coo_array, factors: int, heads: int) -> None:
        super().__init__()
        n_nodes = graph.shape[0]
        edges = add_self_loops(from_scipy_sparse_matrix(graph)[0], num_nodes=n_nodes)[0]
        self.graph = SymmetricGraph(sort_edge_index(edges, num_nodes=n_nodes), n_nodes)
        # The weights have `GATConv`'s names.
        self.lin = make_projection(factors, factors)
        self.att_src = make_attention_vector(heads, factors // heads)
        self.att_dst = make_attention_vector(heads, factors // heads)

    def forward(self, features: Tensor) -> Tensor:
        messages = self.lin(features).view(-1, *self.att_src.shape[1:])
        as_source = (messages * self.att_src).sum(dim=2).T.contiguous()
        as_target = (messages * self.att_dst).sum(dim=2).T.contiguous()
        heads = map(self._attend, messages.unbind(1), as_source, as_target)
        return features + torch.cat(list(heads), dim=1)

    def _attend(self, messages: Tensor, as_source: Tensor, as_target: Tensor) -> Tensor:
        graph = self.graph
        logits = as_source.index_select(0, graph.sources) + as_target.index_select(0, graph.targets)
        logits = F.leaky_relu(logits, NEGATIVE_SLOPE)
        peaks = torch.segment_reduce(logits.detach(), "max", offsets=graph.offsets, unsafe=True)
        weights = (logits - peaks.index_select(0, graph.targets)).exp()
        # A column of ones brings the softmax's denominator out of the same product.
        sums: Tensor = graph(weights, F.pad(messages, (0, 1), value=1.0))
        return sums[:, :-1] / sums[:, -1:]
