"""Attention between users and items, along edges that carry a rating and can be hidden."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F  # noqa: N812

from pipeline.data.ratings import Ratings
from pipeline.models.neural.attention import NEGATIVE_SLOPE, make_attention_vector, make_projection
from pipeline.models.neural.geometric import softmax, sort_edge_index, to_undirected
from pipeline.models.neural.graph import SymmetricGraph

_HIDDEN_LOGIT = -1e4


class RatingGraph(nn.Module):
    """The users, then the items, with an edge each way for each rating."""

    def __init__(self, ratings: Ratings, n_items: int) -> None:
        super().__init__()
        self.sizes = [ratings.n_users, n_items]
        ends = torch.as_tensor(np.array([ratings.users, ratings.n_users + ratings.items]))
        edges, numbers = sort_edge_index(*to_undirected(ends, torch.arange(len(ratings))))
        self.edges = SymmetricGraph(edges, sum(self.sizes))
        # Which rating each edge is, and where each node's incoming edges begin.
        self.numbers, self.starts = nn.Buffer(numbers), nn.Buffer(self.edges.offsets.long())
        self.values = nn.Buffer(torch.as_tensor(ratings.values)[numbers])

    def summed(self, of_edges: Tensor) -> Tensor:
        return torch.segment_reduce(of_edges, "sum", offsets=self.starts, unsafe=True)

    def at_sources(self, of_nodes: Tensor) -> Tensor:
        return of_nodes.index_select(0, self.edges.sources)

    def at_targets(self, of_nodes: Tensor) -> Tensor:
        return of_nodes.index_select(0, self.edges.targets)


class _DirectionWeights(nn.Module):
    """The weights of a bipartite `GATConv` with one edge feature, under its names."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.lin_src = make_projection(width, heads * width)
        self.lin_dst = make_projection(width, heads * width)
        self.lin_edge = make_projection(1, heads * width)
        self.att_src = make_attention_vector(heads, width)
        self.att_dst = make_attention_vector(heads, width)
        self.att_edge = make_attention_vector(heads, width)


class RatingAttention(nn.Module):
    """A `GATConv` for each direction, by sparse products. Odd heads weigh by the rating too."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.to_users = _DirectionWeights(width, heads)
        self.to_items = _DirectionWeights(width, heads)

    def forward(self, graph: RatingGraph, nodes: Tensor, ratings: Tensor, shown: Tensor) -> Tensor:
        """`ratings` and `shown`, which is 0 or 1, are by edge."""
        (users, items), layers = nodes.split(graph.sizes), (self.to_users, self.to_items)
        heads = len(nodes), self.heads, -1
        sent = [self.to_items.lin_src(users), self.to_users.lin_src(items)]
        received = [self.to_users.lin_dst(users), self.to_items.lin_dst(items)]
        as_source = torch.cat([*map(_logits, sent, (each.att_src for each in layers[::-1]))])
        as_target = torch.cat([*map(_logits, received, (each.att_dst for each in layers))])
        # Edges are sorted by target, so the first half of them reach the users.
        slopes = torch.stack([_logits(each.lin_edge.weight.T, each.att_edge) for each in layers])
        of_ratings = (ratings.view(2, -1, 1) * slopes).flatten(0, 1)

        gathered = []
        for head, messages in enumerate(torch.cat(sent).view(heads).unbind(1)):
            logits = graph.at_sources(as_source[:, head]) + graph.at_targets(as_target[:, head])
            logits = F.leaky_relu(logits + of_ratings[:, head], NEGATIVE_SLOPE)
            weights = softmax(logits + (1 - shown) * _HIDDEN_LOGIT, ptr=graph.starts) * shown
            gathered.append(graph.edges(weights * ratings if head % 2 else weights, messages))
        return torch.cat(gathered, dim=1)


def _logits(vectors: Tensor, attention: Tensor) -> Tensor:
    return (vectors.view(-1, *attention.shape[1:]) * attention).sum(dim=2)
