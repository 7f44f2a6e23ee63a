"""From a user's and an item's unit vectors to a rating. `sides` is the work on each alone."""

import numpy as np
import torch
from torch import Tensor, nn

from pipeline.models.neural.layers import LaterLayers, start_as_a_match
from pipeline.models.scorers.base import Scorer
from pipeline.models.scorers.perceptrons import JoinedVectors
from pipeline.models.scorers.vectors import USER, Vectors


class Cosine(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.reach = nn.Parameter(torch.tensor(0.5))

    def sides(self, users: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
        return self.reach * users, self.reach * items

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        return (users * items).sum(dim=1)

    def export(self, users: np.ndarray, items: np.ndarray) -> Scorer:
        return Vectors({USER: users}, items, np.zeros(len(items), np.float32))


class PairNetwork(nn.Module):
    """A perceptron over the two vectors side by side."""

    def __init__(self, width: int, hidden: list[int]) -> None:
        super().__init__()
        self.for_users, self.for_items = nn.Linear(width, hidden[0]), nn.Linear(width, hidden[0])
        self.later = LaterLayers(hidden)
        start_as_a_match(self.for_users, self.for_items, self.later)
        # Later layers begin by passing the match on, with every unit awake and an answer of 0.
        with torch.no_grad():
            weights = list(self.later.parameters())
            for bias, next_weight in zip(weights[1::2], weights[2::2], strict=False):
                bias.fill_(1)
                next_weight.abs_()
            weights[-1].sub_(self.later(torch.zeros(hidden[0])))

    def sides(self, users: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
        return self.for_users(2 * users), self.for_items(2 * items)

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        return self.later(users + items)

    def export(self, users: np.ndarray, items: np.ndarray) -> Scorer:
        return JoinedVectors(users, items, self.later.export())
