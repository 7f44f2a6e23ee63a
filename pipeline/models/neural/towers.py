"""The networks of the two-tower model."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from pipeline.data.descriptions import Descriptions
from pipeline.data.interactions import Interactions
from pipeline.models.base import Runtime
from pipeline.models.encoder import Encoder
from pipeline.models.neural.batches import Batch, gathered
from pipeline.models.neural.devices import quick_dtype
from pipeline.models.neural.layers import Dropout, FeatureVectors, LaterLayers, as_array
from pipeline.models.neural.loop import Network
from pipeline.models.neural.objective import Objective
from pipeline.models.scorers.vectors import USER, Vectors

if TYPE_CHECKING:
    from pipeline.models.two_tower import TwoTower

# The layers start as a small correction, which trains far more steadily.
_RESIDUAL = 0.1
_SCALE = 0.1
# Puts an item with neither events nor metadata behind the others.
_BLANK_HANDICAP = 10


class Tower(nn.Module):
    """An id's embedding plus its metadata's, through a residual layer. Later codes have no id."""

    def __init__(
        self, n_fitted: int, about: Descriptions, settings: "TwoTower", runtime: Runtime
    ) -> None:
        super().__init__()
        width, self.id_dropout = settings.factors, settings.id_dropout
        self.length = settings.temperature**-0.5
        self.ids = nn.Parameter(_SCALE * torch.randn(n_fitted, width))
        self.features = FeatureVectors(about.features, width, _SCALE)
        texts = np.zeros((len(about), 1), np.float32)
        if settings.encoder and about.has_text:
            texts = Encoder(settings.encoder, runtime).of(about)
            texts = (texts - texts.mean(axis=0)) * texts.any(axis=1, keepdims=True)
        self.texts = nn.Buffer(torch.as_tensor(texts))
        self.from_text = nn.Linear(texts.shape[1], width, bias=False)
        described = (np.diff(about.features.indptr) > 0) | texts.any(axis=1)
        self.described = nn.Buffer(torch.as_tensor(described[:n_fitted, None]))
        self.blank = np.flatnonzero(~described[n_fitted:]) + n_fitted
        self.count = len(about) if described[n_fitted:].any() else n_fitted
        self.layers = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))
        self.dropout = Dropout(settings.dropout)

    def inputs(self, count: int) -> Tensor:
        """Those of the first `count` codes."""
        ids: Tensor = self.ids
        if self.training:
            # So that metadata learns to stand alone, as it must for an item with no events.
            ids = ids * ~(self.described & (torch.rand_like(ids[:, :1]) < self.id_dropout))
        described = self.features(count)
        if self.texts.shape[1] > 1:
            described = described + self.from_text(self.texts[:count])
        return described + nn.functional.pad(ids, (0, 0, 0, count - len(ids)))

    def forward(self, inputs: Tensor) -> Tensor:
        inputs = self.dropout(inputs)
        dtype = quick_dtype(inputs.device)
        with torch.autocast(inputs.device.type, dtype, enabled=dtype != inputs.dtype):
            correction = self.layers(inputs)
        return nn.functional.normalize(inputs.add(correction, alpha=_RESIDUAL)) * self.length


class TowerNetwork(Network):
    def __init__(self, events: Interactions, settings: "TwoTower", runtime: Runtime) -> None:
        super().__init__()
        self.events, self.rating_weight = events, settings.rating_weight
        self.users = Tower(events.n_users, events.about_users, settings, runtime)
        self.items = Tower(events.n_items, events.about_items, settings, runtime)
        self.item_bias = nn.Parameter(torch.zeros(events.n_items))
        self.had = nn.Buffer(torch.tensor(events.matrix.indices).long())
        self.had_offsets = nn.Buffer(torch.tensor(events.matrix.indptr[:-1]).long())
        lengths = torch.tensor(np.diff(events.matrix.indptr)).clamp_min(1)
        self.shares = nn.Buffer(settings.history * lengths[:, None] ** -0.5)
        width = settings.factors
        self.rating_head = nn.Sequential(nn.Linear(3 * width, width), LaterLayers([width]))
        if self.rating_weight and events.ratings is not None:
            spread = np.nanstd(events.ratings) or 1
            standardized = (events.ratings - np.nanmean(events.ratings)) / spread
            self.ratings = nn.Buffer(torch.tensor(standardized).float())

    def compute_loss(self, objective: Objective, batch: Batch) -> Tensor:
        inputs = self.items.inputs(self.events.n_items)
        owners, targets = objective.users[batch.events], objective.items[batch.events]
        # An event's item is taken out of its user's inputs, or it would give itself away.
        given_away = gathered(inputs, targets) * gathered(self.shares, owners)
        users = self.users(gathered(self._user_inputs(inputs), owners) - given_away)
        items = self.items(inputs)
        loss = objective(batch, users, items, self.item_bias)
        if self.rating_weight:
            own = gathered(items, targets)
            guesses = self.rating_head(torch.cat([users, own, users * own], dim=1))
            ratings = self.ratings[batch.events]
            errors = (guesses - ratings.nan_to_num()) * ~ratings.isnan()
            loss = loss + self.rating_weight * errors.square().mean()
        return loss

    def _user_inputs(self, items: Tensor) -> Tensor:
        """Each user's own, plus those of the items that they have had."""
        had = nn.functional.embedding_bag(self.had, items, self.had_offsets, mode="sum")
        return self.users.inputs(self.events.n_users) + had * self.shares

    def export(self) -> Vectors:
        inputs = self.items.inputs(self.items.count)
        items, bias = as_array(self.items(inputs)), as_array(self.item_bias)
        bias = np.pad(bias, (0, len(items) - len(bias)), constant_values=np.median(bias))
        blank = self.items.blank[self.items.blank < len(items)]
        items[blank], bias[blank] = 0, bias.min() - _BLANK_HANDICAP
        return Vectors({USER: as_array(self.users(self._user_inputs(inputs)))}, items, bias)
