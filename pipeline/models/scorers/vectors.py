"""Scorers that turn a query into a vector, and compare that with each item's."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from pipeline.data.context import history_codes, is_history_field
from pipeline.data.histories import WEIGHT
from pipeline.data.interactions import Queries
from pipeline.data.ragged import Ragged
from pipeline.models.scorers.base import Products

# No context field can have these names.
USER, RECENT = "user", "previous_item.*"


@dataclass(frozen=True)
class Vectors(Products):
    """A query's vector sums those of its fields.

    The field `RECENT` is a mean over the history's last `n_recent` items.
    """

    fields: dict[str, np.ndarray]
    item_vectors: np.ndarray
    item_bias: np.ndarray
    n_recent: int = 0

    @property
    def n_users(self) -> int | None:
        return len(self.fields[USER]) if USER in self.fields else None

    def query_vectors(self, queries: Queries) -> np.ndarray:
        return self.field_vectors(queries).sum(axis=0)

    def field_vectors(self, queries: Queries) -> np.ndarray:
        """Fields by queries by factors, with zeros for a field that a query lacks."""
        codes = {USER: queries.users, **queries.context}
        vectors = np.zeros((len(self.fields), len(queries), self.item_vectors.shape[1]), np.float32)
        for vector, (name, table) in zip(vectors, sorted(self.fields.items()), strict=True):
            if name == RECENT:
                recent = queries.history.tail(self.n_recent)
                vector[:] = recent.summed(len(table)) @ table / recent.lengths.clip(1)[:, None]
                continue
            if is_history_field(name):
                # A play count may be higher than any that was fitted.
                codes[name] = history_codes(name, queries.history).clip(max=len(table) - 1)
            if name in codes:
                present = (codes[name] >= 0) & (codes[name] < len(table))
                vector[present] = table[codes[name][present]]
        return vectors


@dataclass(frozen=True)
class Confidence:
    """The weighted least squares of ALS: an event counts `1 + alpha * log2(1 + its weight)`."""

    alpha: float
    l2: float
    l2_scaling: float
    # As MLlib has it: so much for each distinct item.
    l2_per_item: float = 0

    def extra(self, history: Ragged, n_items: int) -> sparse.csr_array:
        """Rows by items: how much more than 1 each pair counts."""
        weights = history.detail(WEIGHT) if WEIGHT in history.details else None
        totals = history.summed(n_items, self.clip_weights(weights))
        totals.data = self.alpha * np.log2(1 + totals.data)
        return totals

    @staticmethod
    def clip_weights(weights: np.ndarray | None) -> np.ndarray | float:
        """An unknown weight is 1, and no sum of weights overflows float32."""
        return 1 if weights is None else np.nan_to_num(weights, nan=1).clip(max=1e20)

    def penalties(self, extra: sparse.csr_array) -> np.ndarray:
        return self.compute_penalties(extra.sum(axis=1) / extra.shape[1], np.diff(extra.indptr))

    def compute_penalties(self, row_means: np.ndarray, row_lengths: np.ndarray) -> np.ndarray:
        """Each row's regularisation, which may grow with its confidence (Rendle et al., 2022)."""
        penalties = self.l2 * (1 + row_means) ** self.l2_scaling + self.l2_per_item * row_lengths
        return penalties.astype(np.float32)


@dataclass(frozen=True)
class FoldIn(Products):
    """A user's fitted vector while their history is as it was, and otherwise one solved for it."""

    user_vectors: np.ndarray
    fitted_lengths: np.ndarray
    item_vectors: np.ndarray
    confidence: Confidence

    item_bias = None

    @property
    def details(self) -> tuple[str, ...]:
        return (WEIGHT,)

    def query_vectors(self, queries: Queries) -> np.ndarray:
        if not len(self.user_vectors):
            return self._solved(queries.history)
        users = queries.users % len(self.user_vectors)
        vectors = self.user_vectors[users]
        changed = (users != queries.users) | (self.fitted_lengths[users] != queries.history.lengths)
        if changed.any():
            vectors[changed] = self._solved(queries.history[changed])
        return vectors

    def _solved(self, history: Ragged) -> np.ndarray:
        extra, identity = self.confidence.extra(history, self.n_items), np.eye(len(self._gram))
        vectors = np.empty((len(history), len(identity)), np.float32)
        for row, penalty in enumerate(self.confidence.penalties(extra)):
            cells = slice(*extra.indptr[row : row + 2])
            items, more = self.item_vectors[extra.indices[cells]], extra.data[cells]
            system = self._gram + (items.T * more) @ items + penalty * identity
            vectors[row] = np.linalg.solve(system, (1 + more) @ items)
        return vectors

    @cached_property
    def _gram(self) -> np.ndarray:
        return self.item_vectors.T @ self.item_vectors
