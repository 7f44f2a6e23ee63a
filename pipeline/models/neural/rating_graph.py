"""The network of `gat-rating`. All that it knows of the ratings comes through the edges shown."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional as F  # noqa: N812

from pipeline.data.interactions import Interactions
from pipeline.models.neural.batches import Batch
from pipeline.models.neural.decoders import Cosine, PairNetwork
from pipeline.models.neural.layers import Dropout, FeatureVectors, as_array
from pipeline.models.neural.loop import Trainable
from pipeline.models.neural.rating_attention import RatingAttention, RatingGraph
from pipeline.models.scorers.estimates import Summed
from pipeline.models.scorers.rated import Biases

if TYPE_CHECKING:
    from pipeline.models.rating.gat import GatRating

_SCALE = 0.1
_BIAS_ROUNDS, _BIAS_L2 = 2, 3.0
# A mean over few neighbours is mostly noise: over this many, it counts half.
_HALF_HEARD = 20


class NodeType(nn.Module):
    """Users or items: what goes into the attention, and what is made of its answer."""

    def __init__(self, n_ids: int, features: sparse.csr_array, settings: "GatRating") -> None:
        super().__init__()
        width = settings.factors
        self.ids = nn.Parameter(_SCALE * torch.randn(n_ids, width))
        self.features = FeatureVectors(features, width, _SCALE)
        self.from_events = nn.Linear(2, width)
        self.mix = nn.Linear(settings.heads * width, width)
        self.described = nn.Linear(width, width, bias=False)

    def inputs(self, biases: Tensor, counts: Tensor) -> Tensor:
        """From its id, its metadata, and the mean and the number of its ratings."""
        ids = F.pad(self.ids, (0, 0, 0, len(counts) - len(self.ids)))
        of_events = self.from_events(torch.stack([2 * biases, counts.log1p() / 2 - 1], dim=1))
        return ids + self.features() + _SCALE * of_events

    def outputs(self, heard: Tensor) -> Tensor:
        """Its own id stays out, since that would only memorise its ratings."""
        return self.mix(heard) + self.described(self.features())


class RatingNetwork(Trainable):
    def __init__(self, events: Interactions, settings: "GatRating") -> None:
        super().__init__()
        ratings, width = events.rated, settings.factors
        self.graph = RatingGraph(ratings, len(events.about_items))
        self.pairs = nn.Buffer(torch.as_tensor(np.array([ratings.users, ratings.items])))
        self.values = nn.Buffer(torch.as_tensor(ratings.values))
        self.users = NodeType(
            events.n_users, events.about_users.features[: events.n_users], settings
        )
        self.items = NodeType(events.n_items, events.about_items.features, settings)
        self.attention = RatingAttention(width, settings.heads)
        self.dropout, self.edges_dropout = Dropout(settings.dropout), Dropout(settings.edge_dropout)
        self.decoder = (
            Cosine() if settings.decoder == "cosine" else PairNetwork(width, settings.hidden)
        )

    def make_batches(self, batch_count: int) -> Iterator[Batch]:
        order = torch.randperm(len(self.values), device=self.values.device)
        return map(Batch, order.tensor_split(min(batch_count, len(order))))

    def compute_loss(self, batch: Batch) -> Tensor:
        return F.mse_loss(self.predicted(batch.events), self.values[batch.events])

    def predicted(self, asked: Tensor) -> Tensor:
        """The ratings numbered `asked`, from a graph without their edges."""
        shown = torch.ones_like(self.values).index_fill_(0, asked, 0)
        vectors, biases = self._encoded(shown.index_select(0, self.graph.numbers))
        users, items = self.pairs[:, asked]
        pairs = vectors[0].index_select(0, users), vectors[1].index_select(0, items)
        return self.decoder(*pairs) + biases[0][users] + biases[1][items]

    def undecayed(self) -> list[Tensor]:
        return [*self.decoder.parameters()]

    def export(self) -> Summed:
        vectors, biases = self._encoded(torch.ones_like(self.graph.values))
        return Summed(
            [self.decoder.export(*map(as_array, vectors)), Biases(*map(as_array, biases))]
        )

    def _encoded(self, shown: Tensor) -> tuple[tuple[Tensor, ...], tuple[Tensor, ...]]:
        """The users' and the items' vectors, ready for the decoder; and their biases."""
        graph, types = self.graph, (self.users, self.items)
        counts = graph.summed(shown)
        biases = self._biases(shown, counts)
        nodes = map(NodeType.inputs, types, biases.split(graph.sizes), counts.split(graph.sizes))
        surprises = (graph.values - graph.at_sources(biases) - graph.at_targets(biases)) / 2
        heeded = self.edges_dropout(shown).sign()
        heard = self.attention(graph, self.dropout(torch.cat([*nodes])), surprises, heeded)
        heard = self.dropout(3 * heard * (counts / (counts + _HALF_HEARD))[:, None])
        vectors = map(NodeType.outputs, types, heard.split(graph.sizes))
        return self.decoder.sides(*map(F.normalize, vectors)), biases.split(graph.sizes)

    def _biases(self, shown: Tensor, counts: Tensor) -> Tensor:
        """Shrunk means, by turns, of this step's edges alone."""
        graph, n_users, biases = self.graph, self.graph.sizes[0], torch.zeros_like(counts)
        for side in (slice(n_users, None), slice(n_users)) * _BIAS_ROUNDS:
            totals = graph.summed(shown * (graph.values - graph.at_sources(biases)))
            biases[side] = totals[side] / (counts[side] + _BIAS_L2)
        return biases
