"""The expected rating under naive Bayes, where each level of each item is a class and a feature."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from pydantic import Field
from scipy import sparse

from pipeline.data.interactions import Interactions
from pipeline.models.base import Runtime
from pipeline.models.naive_bayes import NaiveBayes
from pipeline.models.rating.base import Estimate, RatingModel
from pipeline.models.scorers.estimates import ExpectedLevel
from pipeline.models.scorers.rated import Biases

_MOST_LEVELS = 11
# How many ratings of the usual kind are added to a user's, and to an item's.
_USUAL_RATINGS = 5


class NaiveBayesRating(RatingModel):
    smoothing: float = Field(300, gt=0)
    damping: float = Field(0.5, ge=0, le=1)
    neighbors: int = Field(500, ge=1)

    search_space: ClassVar[dict[str, Any]] = {
        "smoothing": {"low": 3, "high": 3000, "log": True},
        "damping": {"low": 0, "high": 1},
    }

    def estimates(
        self, events: Interactions, baseline: Biases, runtime: Runtime
    ) -> Iterator[Estimate]:
        ratings = events.rated
        codes = _level_codes(ratings.values)
        counts = np.bincount(codes)
        levels, usual = np.bincount(codes, ratings.values) / counts, counts / len(codes)

        def log_shares(owners: np.ndarray, n_owners: int) -> np.ndarray:
            cells = np.bincount(owners * len(levels) + codes, minlength=n_owners * len(levels))
            own = cells.reshape(n_owners, -1) + _USUAL_RATINGS * usual
            return np.log(own / own.sum(axis=1, keepdims=True)).astype(np.float32)

        cells = ratings.users, codes * ratings.n_items + ratings.items
        shape = ratings.n_users, len(levels) * ratings.n_items
        given = sparse.csr_array((np.ones(len(codes), np.float32), cells), shape)
        odds = NaiveBayes(**self.model_dump()).odds(given, 0, replace(runtime, repeats=False))
        odds = replace(odds, prior=log_shares(ratings.items, ratings.n_items).T.ravel())
        leanings = log_shares(ratings.users, ratings.n_users) - np.log(usual, dtype=np.float32)
        yield Estimate(ExpectedLevel(odds, given, levels.astype(np.float32), leanings))


def _level_codes(values: np.ndarray) -> np.ndarray:
    """On a finer scale, a level is a band of about as many ratings as any other."""
    bounds = np.unique(values)
    if len(bounds) > _MOST_LEVELS:
        bounds = np.quantile(values, np.arange(_MOST_LEVELS) / _MOST_LEVELS, method="lower")
    return np.unique(np.searchsorted(bounds, values, side="right"), return_inverse=True)[1]
