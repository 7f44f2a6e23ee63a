"""A graph convolution over a fixed graph."""

import torch
from scipy import sparse
from torch import Tensor, nn

from pipeline.models.neural.geometric import (
    Linear,
    from_scipy_sparse_matrix,
    gcn_norm,
    sort_edge_index,
)
from pipeline.models.neural.graph import SymmetricGraph

# A context value that most events share would gather tens of times an ordinary node's length.
_MOST_GATHERED = 3


class GraphConvolution(nn.Module):
    """`x + GCNConv(x)`, with hubs damped. The graph is normalised once, for one sparse product."""

    def __init__(self, graph: sparse.coo_array, factors: int) -> None:
        super().__init__()
        n_nodes = graph.shape[0]
        edges = from_scipy_sparse_matrix(graph)[0]
        edges, weights = sort_edge_index(*gcn_norm(edges, num_nodes=n_nodes), n_nodes)
        self.graph = SymmetricGraph(edges, n_nodes)
        self.weights = nn.Buffer(weights)
        totals = torch.zeros(n_nodes).index_add_(0, edges[0], weights)
        self.damping = nn.Buffer((_MOST_GATHERED / totals).clamp_max(1)[:, None])
        self.lin = Linear(factors, factors, bias=False, weight_initializer="glorot")

    def forward(self, features: Tensor) -> Tensor:
        gathered: Tensor = self.graph(self.weights, self.lin(features), symmetric=True)
        return features + self.damping * gathered
