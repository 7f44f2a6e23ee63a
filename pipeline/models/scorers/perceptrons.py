"""Scorers that put each pair of a query and an item through a small network."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pipeline.data.interactions import Queries
from pipeline.models.scorers.base import Scorer
from pipeline.models.scorers.vectors import Vectors

# Small enough for the processor's cache.
_CELLS = 1 << 18


@dataclass(frozen=True)
class Perceptron:
    """The layers after the first, each of which rectifies its input. The last has one output."""

    weights: list[np.ndarray]
    biases: list[np.ndarray]

    def __call__(self, units: np.ndarray) -> np.ndarray:
        """`units` are those of the first layer, and are overwritten."""
        for weight, bias in zip(self.weights, self.biases, strict=True):
            units = np.maximum(units, 0, out=units) @ weight
            units += bias
        return units[..., 0]

    def over_pairs(
        self, first_layer: Callable[[slice], np.ndarray], n_queries: int, n_items: int
    ) -> np.ndarray:
        """`first_layer` gives, for some queries, an array of queries by items by units."""
        scores = np.empty((n_queries, n_items), np.float32)
        height = max(1, _CELLS // (n_items * len(self.weights[0])))
        for start in range(0, n_queries, height):
            rows = slice(start, start + height)
            scores[rows] = self(first_layer(rows))
        return scores


@dataclass(frozen=True)
class JoinedVectors(Scorer):
    """A network over a user's and an item's vectors side by side, whose first layer is done."""

    user_units: np.ndarray
    item_units: np.ndarray
    perceptron: Perceptron

    @property
    def n_items(self) -> int:
        return len(self.item_units)

    @property
    def n_users(self) -> int:
        return len(self.user_units)

    def score(self, queries: Queries) -> np.ndarray:
        users = self.user_units[queries.users, None]
        return self.perceptron.over_pairs(
            lambda rows: users[rows] + self.item_units, len(queries), self.n_items
        )

    def score_pairs(self, queries: Queries, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self.perceptron(self.user_units[queries.users[rows]] + self.item_units[items])


@dataclass(frozen=True, kw_only=True)
class CrossedVectors(Vectors):
    """Adds a network over the sum of the elementwise products of every two fields."""

    first_weight: np.ndarray
    first_bias: np.ndarray
    perceptron: Perceptron

    def score(self, queries: Queries) -> np.ndarray:
        fields = self.field_vectors(queries)
        total = fields.sum(axis=0)
        without_item = (total**2 - (fields**2).sum(axis=0)) / 2 @ self.first_weight

        def first_layer(rows: slice) -> np.ndarray:
            units = self.item_vectors @ (total[rows, :, None] * self.first_weight)
            units += without_item[rows, None] + self.first_bias
            return units

        deep = self.perceptron.over_pairs(first_layer, len(queries), self.n_items)
        return super().score(queries) + deep
