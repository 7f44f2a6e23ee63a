"""Scorers in which each item of a history votes for others."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from pipeline.data.histories import MOMENT, by_recency
from pipeline.data.interactions import Queries
from pipeline.models.scorers.base import Scorer
from pipeline.models.topk import blocks, top_k


@dataclass(frozen=True)
class Votes(Scorer):
    """Later items of the history have more say, by `recency`."""

    recency: float

    @property
    def details(self) -> tuple[str, ...]:
        return MOMENT if self.recency else ()

    def voters(self, queries: Queries) -> sparse.csr_array:
        return by_recency(queries.history, self.n_items, self.recency)


@dataclass(frozen=True)
class ItemWeights(Votes):
    """Through a dense or sparse matrix of items by items."""

    weights: np.ndarray | sparse.csr_array

    @property
    def n_items(self) -> int:
        return self.weights.shape[1]

    def score(self, queries: Queries) -> np.ndarray:
        scores = self.voters(queries) @ self.weights
        return scores.toarray() if sparse.issparse(scores) else scores

    def contributions(
        self, query: Queries, items: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray] | None:
        # A subclass that scores otherwise has more in a score than these votes.
        if type(self).score is not ItemWeights.score:
            return None
        voters = self.voters(query)
        links = self.weights[np.ix_(voters.indices, items)]
        return voters.indices, voters.data[:, None] * (
            links if isinstance(links, np.ndarray) else links.toarray()
        )


@dataclass(frozen=True)
class Odds(ItemWeights):
    """Log odds: `prior`, plus for each voter `unrelated` and its sparse row of `weights`."""

    prior: np.ndarray
    unrelated: np.ndarray
    damping: float

    def score(self, queries: Queries) -> np.ndarray:
        votes = self.voters(queries).sum(axis=1)[:, None]
        evidence = super().score(queries) + votes * self.unrelated
        return self.prior + evidence * np.where(votes > 0, votes, 1) ** -self.damping


@dataclass(frozen=True)
class SimilarUsers(Votes):
    """The fitted users whose items are most like the history vote for their own."""

    users_by_item: sparse.csr_array
    neighbors: int
    shrink: float

    @property
    def n_items(self) -> int:
        return self.users_by_item.shape[0]

    def score(self, queries: Queries) -> np.ndarray:
        voters, n_users = self.voters(queries), self.users_by_item.shape[1]
        own_norms = np.sqrt((voters**2).sum(axis=1))
        norms = np.sqrt(self.users_by_item.sum(axis=0))
        parts = []
        for block in blocks(len(queries), n_users):
            similarity = (voters[block] @ self.users_by_item).toarray()
            similarity /= np.maximum(own_norms[block, None] * norms + self.shrink, 1e-9)
            users = queries.users[block]
            fitted = np.flatnonzero((users >= 0) & (users < n_users))
            similarity[fitted, users[fitted]] = 0
            similarity[similarity == 0] = -np.inf
            cells = top_k(similarity, self.neighbors)[:2]
            parts.append(sparse.csr_array((similarity[cells], cells), shape=similarity.shape))
        return (sparse.vstack(parts, "csr") @ self.users_by_item.T).toarray()


@dataclass(frozen=True)
class GraphFilter(ItemWeights):
    """Sparse `weights`, plus a matrix of low rank: `encode`, then `decode`."""

    encode: np.ndarray
    decode: np.ndarray

    def score(self, queries: Queries) -> np.ndarray:
        scores = super().score(queries)
        scores += (self.voters(queries) @ self.encode) @ self.decode
        return scores
