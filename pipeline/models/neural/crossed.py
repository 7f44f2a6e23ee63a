"""The network of the neural factorization machine."""

from typing import Any

import torch
from torch import Tensor, nn

from pipeline.models.neural.batches import Batch, gathered
from pipeline.models.neural.devices import chunk_height
from pipeline.models.neural.fields import FieldNetwork
from pipeline.models.neural.layers import LaterLayers, as_array
from pipeline.models.neural.objective import Objective
from pipeline.models.scorers.perceptrons import CrossedVectors


class CrossedNetwork(FieldNetwork):
    def __init__(self, hidden: list[int], *of_the_fields: Any) -> None:
        super().__init__(*of_the_fields)
        self.first = nn.Linear(self.table.shape[1], hidden[0])
        self.later = LaterLayers(hidden)

    def loss(self, objective: Objective, batch: Batch, fields: Tensor, items: Tensor) -> Tensor:
        total = fields.sum(dim=1, keepdim=True)
        without_item = (total.square() - fields.square().sum(dim=1, keepdim=True)) / 2

        def score_part(candidates: Tensor, total: Tensor, without_item: Tensor) -> Tensor:
            with_item = total * gathered(items, candidates)
            deep: Tensor = self.later(self.first(with_item + without_item))
            return with_item.sum(dim=2) + gathered(self.item_bias, candidates) + deep

        def score(candidates: Tensor) -> Tensor:
            height = chunk_height(candidates.shape[1] * items.shape[1], items.device)
            # Each part's gradient is as large as all the items, so a part is no smaller.
            height = max(height, len(items) // candidates.shape[1])
            parts = (each.split(height) for each in (candidates, total, without_item))
            return torch.cat(list(map(score_part, *parts)))

        return objective.of_pairs(batch, score)

    def export(self) -> CrossedVectors:
        return CrossedVectors(
            **vars(super().export()),
            first_weight=as_array(self.first.weight.T),
            first_bias=as_array(self.first.bias),
            perceptron=self.later.export(),
        )
