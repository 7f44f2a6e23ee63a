"""Scorers that count events: everyone's, or a user's own."""

from dataclasses import dataclass

import numpy as np

from pipeline.data.histories import MOMENT, ages
from pipeline.data.interactions import Queries
from pipeline.models.scorers.base import Products, Scorer


@dataclass(frozen=True)
class ItemScores(Products):
    """The same score for everyone: a bias, and vectors of no width."""

    scores: np.ndarray

    @property
    def item_bias(self) -> np.ndarray:  # type: ignore[override]
        return self.scores

    @property
    def item_vectors(self) -> np.ndarray:  # type: ignore[override]
        return np.empty((len(self.scores), 0), np.float32)

    @property
    def is_personal(self) -> bool:
        return False

    def can_answer(self, queries: Queries) -> np.ndarray:
        return np.ones(len(queries), dtype=bool)

    def query_vectors(self, queries: Queries) -> np.ndarray:
        return np.empty((len(queries), 0), np.float32)


@dataclass(frozen=True)
class OwnItems(Scorer):
    """Above 1 for a history's items, the more the oftener and later. Others get `rest`, below 1."""

    rest: np.ndarray
    recency: float

    @property
    def n_items(self) -> int:
        return len(self.rest)

    @property
    def details(self) -> tuple[str, ...]:
        return MOMENT

    def score(self, queries: Queries) -> np.ndarray:
        history = queries.history
        own = history.summed(self.n_items, (1.0 + ages(history)) ** -self.recency).tocoo()
        scores = np.tile(self.rest, (len(queries), 1))
        # Popularity only parts items that are otherwise equal.
        scores[own.coords] = 1 + own.data * (1 + 1e-3 * self.rest[own.coords[1]])
        return scores
