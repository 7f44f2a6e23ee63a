"""The scorer of a blend: its retrievers' candidates, in the order that a ranker gives them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pipeline.data.histories import MOMENT
from pipeline.data.interactions import Queries
from pipeline.models.scorers.base import Scorer
from pipeline.models.scorers.candidates import Retrieval

# The standard score of an item of which a retriever says nothing.
_LOWEST = -5


@dataclass(frozen=True)
class Ranker:
    """A weighted sum of features, corrected by LightGBM's trees, which are held as their text.

    `fusion` weighs the retrievers' standard scores, to order the items that none put forward.
    """

    linear: list[float]
    trees: bytes
    fusion: list[float]

    def __call__(self, features: np.ndarray) -> np.ndarray:
        scores: np.ndarray = (features * np.array(self.linear)).sum(axis=1)
        if self.trees and len(features):
            scores += self._booster.predict(features, num_threads=1)
        return scores

    @cached_property
    def _booster(self) -> Any:
        import lightgbm

        return lightgbm.Booster(model_str=self.trees.decode())


@dataclass(frozen=True)
class Blended(Scorer):
    retrieval: Retrieval
    ranker: Ranker

    @property
    def n_items(self) -> int:
        return len(self.retrieval.standing)

    @property
    def n_users(self) -> int | None:
        counts = [route.scorer.n_users for route in self.retrieval.retrievers]
        return None if None in counts else counts[0]

    @property
    def details(self) -> tuple[str, ...]:
        return (*MOMENT, *(name for r in self.retrieval.retrievers for name in r.scorer.details))

    def can_answer(self, queries: Queries) -> np.ndarray:
        able = [route.can_answer(queries, self.n_items) for route in self.retrieval.retrievers]
        return np.any(able, axis=0) & (queries.history.lengths > 0)

    def score(self, queries: Queries) -> np.ndarray:
        """Every candidate scores above every other item."""
        candidates, standard = self.retrieval(queries)
        scores = np.zeros_like(standard[0])
        for weight, own in zip(self.ranker.fusion, standard, strict=True):
            scores += np.maximum(own, _LOWEST, out=own) * np.float32(weight)
        ranked, lowest = self.ranker(candidates.features), np.zeros(len(queries), np.float32)
        np.minimum.at(lowest, candidates.rows, ranked)
        scores += (lowest - scores.max(axis=1) - 1)[:, None]
        scores[candidates.rows, candidates.items] = ranked
        return scores
