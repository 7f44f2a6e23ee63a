"""Scorers that know items by their metadata, and so also those with no events."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from pipeline.data.interactions import Queries
from pipeline.models.scorers.base import Scorer
from pipeline.models.scorers.linear import ItemWeights
from pipeline.models.topk import blocks, top_k


@dataclass(frozen=True)
class Genres(Scorer):
    """`affinity` is genres by genres, and `shares` is items by genres, with rows that sum to 1."""

    listed_names: bytes
    affinity: sparse.csr_array
    shares: sparse.csr_array
    appeal: np.ndarray
    favourites: int

    @property
    def n_items(self) -> int:
        return len(self.appeal)

    @cached_property
    def names(self) -> pd.Index:
        return pd.Index(self.listed_names.decode().split("|"))

    def can_answer(self, queries: Queries) -> np.ndarray:
        if queries.genres is None and not self.favourites:
            return np.zeros(len(queries), dtype=bool)
        return self._liked(queries).sum(axis=1) > 0

    def score(self, queries: Queries) -> np.ndarray:
        liked = self._liked(queries)
        points = (self.shares @ (liked @ self.affinity).toarray().T).T / liked.sum(axis=1)[:, None]
        return np.ascontiguousarray(points * self.appeal, np.float32)

    def _liked(self, queries: Queries) -> sparse.csr_array:
        """The genres that each query states, or else the commonest of its history."""
        liked = np.zeros((len(queries), len(self.names)), np.float32)
        if self.favourites:
            counts = (queries.history.indicator(self.n_items) @ self.shares.sign()).toarray()
            liked[top_k(np.where(counts > 0, counts, -np.inf), self.favourites)[:2]] = 1
        if queries.genres is not None:
            rows, names = queries.genres.pairs()
            codes = self.names.get_indexer(names)
            liked[rows[codes >= 0]] = 0
            liked[rows[codes >= 0], codes[codes >= 0]] = 1
        return sparse.csr_array(liked)


@dataclass(frozen=True)
class TextSpace:
    """Takes an encoder's vectors to ones in which what all items share counts for less."""

    encoder: str
    centre: np.ndarray
    rotation: np.ndarray

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        said = vectors.any(axis=1, keepdims=True)
        return unit((vectors - self.centre) @ self.rotation * said)


@dataclass(frozen=True)
class TextMatch(ItemWeights):
    """An item's cosines with those of its nearest neighbours that are in the history, as `weights`.

    Added to them is its cosine with the history's mean plus a vector for the user's metadata.
    """

    space: TextSpace
    item_vectors: np.ndarray
    user_vectors: np.ndarray
    # Neighbours are among the first `n_voters` items, which have events.
    n_voters: int
    neighbors: int
    sharpness: float
    mean_weight: float

    def can_answer(self, queries: Queries) -> np.ndarray:
        return np.count_nonzero(self._vectors(queries), axis=1) > 0

    def score(self, queries: Queries) -> np.ndarray:
        scores = super().score(queries)
        scores += self.mean_weight * self._vectors(queries) @ self.item_vectors.T
        return scores

    def extended(self, vectors: np.ndarray) -> Self:
        """With more items, from their encoder's vectors. No other item's score changes."""
        added = self.space(vectors)
        every = np.vstack([self.item_vectors, added])
        links = [sparse.csr_array(self.weights).T.tocsr()]
        for block in blocks(len(added), self.n_voters):
            cosines = added[block] @ every[: self.n_voters].T
            cosines[cosines <= 0] = -np.inf
            cells = top_k(cosines, self.neighbors)[:2]
            links.append(sparse.csr_array((cosines[cells] ** self.sharpness, cells), cosines.shape))
        for part in links:
            part.resize(part.shape[0], len(every))
        return replace(self, item_vectors=every, weights=sparse.vstack(links).T.tocsr())

    def _vectors(self, queries: Queries) -> np.ndarray:
        vectors = unit(self.voters(queries) @ self.item_vectors)
        known = (queries.users >= 0) & (queries.users < len(self.user_vectors))
        vectors[known] += self.user_vectors[queries.users[known]]
        return vectors


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
