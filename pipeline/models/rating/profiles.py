"""Features of users and of items, for regressors. None was computed from the rating it is for."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from pipeline.data.interactions import Interactions
from pipeline.data.ratings import Ratings
from pipeline.models.rating.base import fitted_biases, residuals

_FOLDS = 10
_MOST_METADATA = 200
# How many ratings of the usual kind are added to a user's, or an item's, to measure their scatter.
_USUAL_RATINGS = 5


@dataclass(frozen=True)
class Profiles:
    """A user's or an item's bias, count and scatter, then its commonest metadata features."""

    users: sparse.csr_array
    items: sparse.csr_array
    # For each rating, its user's features and then its item's, from the other folds' ratings.
    examples: sparse.csr_array

    @classmethod
    def of(cls, events: Interactions, rng: np.random.Generator) -> Self:
        ratings = events.rated
        about = events.about_users.features[: events.n_users], events.about_items.features
        metadata = [m[:, np.argsort(-m.sum(axis=0), kind="stable")[:_MOST_METADATA]] for m in about]
        sizes = [matrix.shape[0] for matrix in metadata]
        whole, ends = _summaries(ratings, sizes), (ratings.users, ratings.items)
        held = [np.empty((len(ratings), summary.shape[1]), np.float32) for summary in whole]
        folds = rng.integers(_FOLDS, size=len(ratings))
        for rows in (folds == fold for fold in range(_FOLDS)):
            for own, summary, codes in zip(
                held, _summaries(ratings[~rows], sizes), ends, strict=True
            ):
                own[rows] = summary[codes[rows]]

        tables, examples = [], []
        for own, summary, described, codes in zip(held, whole, metadata, ends, strict=True):
            centre, spread = own.mean(axis=0), own.std(axis=0).clip(0.05)
            tables.append(_joined((summary - centre) / spread, described))
            examples.append(_joined((own - centre) / spread, described[codes]))
        return cls(tables[0], tables[1], sparse.hstack(examples, "csr"))

    def through(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The user's and the item's parts of `examples @ weights`, for every user and item."""
        of_users, of_items = np.split(weights.astype(np.float32), [self.users.shape[1]])
        return self.users @ of_users, self.items @ of_items


def _summaries(ratings: Ratings, sizes: list[int]) -> list[np.ndarray]:
    biases, summaries = fitted_biases(ratings), []
    squares = residuals(ratings, biases) ** 2
    sides = (ratings.users, biases.of_users), (ratings.items, biases.of_items)
    for (codes, bias), size in zip(sides, sizes, strict=True):
        counts = np.bincount(codes, minlength=size)
        scatter = (np.bincount(codes, squares, size) + _USUAL_RATINGS) / (counts + _USUAL_RATINGS)
        columns = np.pad(bias, (0, size - len(bias))), np.log1p(counts), np.sqrt(scatter)
        summaries.append(np.column_stack(columns))
    return summaries


def _joined(numbers: np.ndarray, described: sparse.csr_array) -> sparse.csr_array:
    joined = sparse.hstack([sparse.csr_array(numbers), described], "csr", np.float32)
    # scikit-learn's solvers take no wider indices.
    joined.indices, joined.indptr = joined.indices.astype(np.int32), joined.indptr.astype(np.int32)
    return joined
