"""Scorers that only rating models use."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse, special

from pipeline.data.interactions import Queries
from pipeline.data.ragged import Ragged
from pipeline.models.scorers.base import Scorer
from pipeline.models.scorers.linear import Odds
from pipeline.models.scorers.rated import Biases
from pipeline.models.topk import blocks


@dataclass(frozen=True)
class Summed(Scorer):
    parts: list[Scorer]

    @property
    def n_items(self) -> int:
        return self.parts[0].n_items

    def score(self, queries: Queries) -> np.ndarray:
        return np.sum([part.score(queries) for part in self.parts], axis=0)

    def score_pairs(self, queries: Queries, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        return np.sum([part.score_pairs(queries, rows, items) for part in self.parts], axis=0)


@dataclass(frozen=True)
class Noise(Scorer):
    """Evenly spread from `low` to `high`, and the same whenever a pair is asked for."""

    user_keys: np.ndarray
    item_keys: np.ndarray
    low: float
    high: float

    @property
    def n_items(self) -> int:
        return len(self.item_keys)

    def score(self, queries: Queries) -> np.ndarray:
        return self._drawn(self.user_keys[queries.users, None], self.item_keys)

    def score_pairs(self, queries: Queries, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self._drawn(self.user_keys[queries.users[rows]], self.item_keys[items])

    def _drawn(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return (self.low + (self.high - self.low) * (users * items / 2**64)).astype(np.float32)


@dataclass(frozen=True)
class NeighbourMeans(Scorer):
    """The baseline, plus a weighted mean of what it leaves unexplained among neighbours.

    `sums` and `counts` are users by neighbours and `links` is items by them; or the reverse.
    """

    baseline: Biases
    sums: sparse.csr_array
    counts: sparse.csr_array
    links: sparse.csr_array
    links_users: bool
    damping: float

    @property
    def n_items(self) -> int:
        return self.baseline.n_items

    def score(self, queries: Queries) -> np.ndarray:
        total, weight = ((left[queries.users] @ right).toarray() for left, right in self._turned)
        return self.baseline.score(queries) + total / (weight + self.damping)

    def score_pairs(self, queries: Queries, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        users = queries.users[rows]
        total, weight = ((left[users] * right[items]).sum(axis=1) for left, right in self._sides)
        return self.baseline(users, items) + total / (weight + self.damping)

    @property
    def _sides(self) -> list[tuple[sparse.csr_array, sparse.csr_array]]:
        """For the total and for the weight: a matrix of users, and one of items."""
        return [
            (self.links, matrix) if self.links_users else (matrix, self.links)
            for matrix in (self.sums, self.counts)
        ]

    @cached_property
    def _turned(self) -> list[tuple[sparse.csr_array, sparse.csr_array]]:
        return [(left, right.T.tocsr()) for left, right in self._sides]


@dataclass(frozen=True)
class ExpectedLevel(Scorer):
    """`odds` takes each level of each item for an item, as do the columns of `given`."""

    odds: Odds
    given: sparse.csr_array
    levels: np.ndarray
    # Users by levels: the logarithm of how much likelier than others they are to give each.
    leanings: np.ndarray

    @property
    def n_items(self) -> int:
        return self.odds.n_items // len(self.levels)

    def score(self, queries: Queries) -> np.ndarray:
        given = Ragged.of_matrix(self.given)
        scores = np.empty((len(queries), self.n_items), np.float32)
        for block in blocks(len(queries), self.odds.n_items):
            users = queries.users[block]
            logits = self.odds.score(Queries(users, given[users]))
            logits = (
                logits.reshape(len(users), len(self.levels), -1) + self.leanings[users, :, None]
            )
            scores[block] = self.levels @ special.softmax(logits, axis=1)
        return scores
