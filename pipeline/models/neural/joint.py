"""The networks of J-NCF."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional as F  # noqa: N812

from pipeline.data.interactions import Interactions
from pipeline.models.neural import losses
from pipeline.models.neural.batches import Batch, gathered
from pipeline.models.neural.graph import SymmetricGraph
from pipeline.models.neural.layers import Dropout, LaterLayers, as_array, start_as_a_match
from pipeline.models.neural.loop import Network
from pipeline.models.neural.objective import Objective
from pipeline.models.scorers.perceptrons import JoinedVectors

if TYPE_CHECKING:
    from pipeline.models.jncf import Jncf


class JointNetwork(Network):
    def __init__(self, events: Interactions, settings: "Jncf") -> None:
        super().__init__()
        self.events, self.alpha = events, settings.alpha
        liking = _liking(events)
        self.liking = nn.Buffer(torch.tensor(liking).float())
        # Of a pair's ratings, the last holds.
        rows = len(events) - 1 - events[np.arange(len(events))[::-1]].first_occurrences()
        cells = events.users[rows], events.items[rows]
        ratings = sparse.csr_array((liking[rows], cells), shape=events.matrix.shape)
        # One product over this graph is the first layer for every row and every column.
        linked = sparse.block_array([[None, ratings], [ratings.T, None]], format="csr")
        linked = linked.sorted_indices().tocoo()
        lengths = np.sqrt(np.bincount(linked.row, linked.data**2))
        self.graph = SymmetricGraph(torch.tensor(np.array(linked.coords)).long(), linked.shape[0])
        self.inputs = nn.Buffer(torch.tensor(linked.data / lengths[linked.row]).float())

        width, factors, hidden = 2 * settings.factors, settings.factors, settings.hidden
        self.table = nn.Parameter(0.05 * torch.randn(linked.shape[0], width))
        # Each tower ends in its half of the third network's first layer.
        self.towers = nn.ModuleList(
            nn.Sequential(
                nn.ELU(), nn.Linear(width, factors, bias=False), nn.Linear(factors, hidden[0])
            )
            for _ in ("users", "items")
        )
        self.later, self.dropout = LaterLayers(hidden), Dropout(settings.dropout)
        for_users, for_items = (tower[-1] for tower in self.towers)  # type: ignore[index]
        start_as_a_match(for_users, for_items, self.later)

    def compute_loss(self, objective: Objective, batch: Batch) -> Tensor:
        users, items = self._units()
        score = partial(self._scores, gathered(users, objective.users[batch.events]), items)
        own, negatives = objective.sampled_scores(batch, score)
        liking = self.liking[batch.events]
        pointwise = F.binary_cross_entropy_with_logits(own, liking, reduction="sum")
        pointwise = pointwise + F.softplus(negatives).sum()
        pairwise = losses.bpr(own, negatives)
        return (self.alpha * pairwise + (1 - self.alpha) * pointwise) / len(own)

    def export(self) -> JoinedVectors:
        users, items = self._units()
        return JoinedVectors(as_array(users), as_array(items), self.later.export())

    def _scores(self, users: Tensor, items: Tensor, candidates: Tensor) -> Tensor:
        return self.later(users[:, None] + gathered(items, candidates))

    def _units(self) -> tuple[Tensor, Tensor]:
        first = self.graph(self.dropout(self.inputs), self.table)
        n_users = self.events.n_users
        return self.towers[0](first[:n_users]), self.towers[1](first[n_users:])


def _liking(events: Interactions) -> np.ndarray:
    """Each rating over its user's highest; 1 for an event with none."""
    ratings = np.ones(len(events)) if events.ratings is None else events.ratings
    ratings = np.where(ratings > 0, ratings, np.nan)
    highest = np.full(events.n_users, np.nan)
    np.fmax.at(highest, events.users, ratings)
    return np.nan_to_num(ratings / highest[events.users], nan=1)
