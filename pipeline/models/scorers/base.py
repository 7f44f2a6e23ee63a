"""The scorer interface. A scorer is a frozen dataclass, which `packing.py` saves field by field."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pipeline.data.interactions import Queries
from pipeline.models.topk import blocks


class Scorer(ABC):
    @property
    @abstractmethod
    def n_items(self) -> int:
        """It scores the codes below this: the fitted items, and perhaps those with no events."""

    @abstractmethod
    def score(self, queries: Queries) -> np.ndarray:
        """A new float32 matrix of queries by items, for queries that it can answer."""

    def padded_scores(self, queries: Queries, n_items: int) -> np.ndarray:
        """With -inf for the items that it lacks."""
        scores, lacking = self.score(queries), n_items - self.n_items
        return (
            np.pad(scores, ((0, 0), (0, lacking)), constant_values=-np.inf) if lacking else scores
        )

    def score_pairs(self, queries: Queries, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        """`score(queries)[rows, items]`, which a scorer may reach with less work."""
        scores = np.empty(len(rows), np.float32)
        for block in blocks(len(queries), self.n_items):
            own = (rows >= block.start) & (rows < block.stop)
            scores[own] = self.score(queries[block])[rows[own] - block.start, items[own]]
        return scores

    def contributions(
        self, query: Queries, items: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """If a score is a sum over the history: its distinct items, and those by `items`."""
        return None

    @property
    def is_personal(self) -> bool:
        """Whether a user's events have any part in their scores."""
        return True

    @property
    def n_users(self) -> int | None:
        """How many users it knows, if it answers for those alone and not for a bare history."""
        return None

    @property
    def details(self) -> tuple[str, ...]:
        """What it reads of a history besides its items. No other detail is saved with it."""
        return ()

    def can_answer(self, queries: Queries) -> np.ndarray:
        if self.n_users is None:
            return queries.history.lengths > 0
        return (queries.users >= 0) & (queries.users < self.n_users)


class Products(Scorer):
    """`query vector . item vector + item bias`, which an index can search."""

    item_vectors: np.ndarray
    item_bias: np.ndarray | None

    @abstractmethod
    def query_vectors(self, queries: Queries) -> np.ndarray: ...

    @property
    def n_items(self) -> int:
        return len(self.item_vectors)

    @property
    def is_only_products(self) -> bool:
        return type(self).score is Products.score

    def score(self, queries: Queries) -> np.ndarray:
        scores: np.ndarray = self.query_vectors(queries) @ self.item_vectors.T
        if self.item_bias is not None:
            scores += self.item_bias
        return scores

    def score_pairs(self, queries: Queries, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        if not self.is_only_products:
            return super().score_pairs(queries, rows, items)
        return self.products(self.query_vectors(queries)[rows], items)

    def products(self, vectors: np.ndarray, items: np.ndarray) -> np.ndarray:
        """The score of each item for the query vector beside it."""
        scores = np.einsum("ij,ij->i", vectors, self.item_vectors[items])
        return scores if self.item_bias is None else scores + self.item_bias[items]


@dataclass(frozen=True)
class Deferred(Scorer):
    """A scorer of histories that is fitted only when one comes, or when it is saved."""

    fit: Callable[[], Scorer]
    count: int

    @property
    def n_items(self) -> int:
        return self.count

    @cached_property
    def fitted(self) -> Scorer:
        return self.fit()

    def score(self, queries: Queries) -> np.ndarray:
        return self.fitted.score(queries)

    def contributions(
        self, query: Queries, items: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray] | None:
        return self.fitted.contributions(query, items)


@dataclass(frozen=True)
class Route:
    """A scorer under the name of its model."""

    source: str
    scorer: Scorer

    def can_answer(self, queries: Queries, n_items: int) -> np.ndarray:
        return self.scorer.can_answer(self.in_its_terms(queries, n_items))

    def answer(self, queries: Queries, n_items: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows that it can answer, and their scores: -inf for the items that it lacks."""
        queries = self.in_its_terms(queries, n_items)
        rows = self.scorer.can_answer(queries).nonzero()[0]
        if not len(rows):
            return rows, np.empty((0, n_items), np.float32)
        asked = queries if len(rows) == len(queries) else queries[rows]
        return rows, self.scorer.padded_scores(asked, n_items)

    def in_its_terms(self, queries: Queries, n_items: int) -> Queries:
        if n_items == self.scorer.n_items:
            return queries
        return replace(queries, history=queries.history.below(self.scorer.n_items))
