"""The scorer of every rating model: another scorer on the data's scale, with a fallback."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from pipeline.data.events import DAY
from pipeline.data.interactions import Queries
from pipeline.data.ragged import Ragged
from pipeline.data.ratings import Scale
from pipeline.models.scorers.base import Scorer
from pipeline.models.topk import blocks


@dataclass(frozen=True)
class Biases(Scorer):
    """A user's bias plus an item's. An unknown one has none."""

    of_users: np.ndarray
    of_items: np.ndarray

    @property
    def n_items(self) -> int:
        return len(self.of_items)

    @property
    def n_users(self) -> int:
        return len(self.of_users)

    def score(self, queries: Queries) -> np.ndarray:
        return self.of_users[queries.users, None] + self.of_items

    def score_pairs(self, queries: Queries, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self(queries.users[rows], items)

    def __call__(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return sum(
            np.where(_within(codes, len(table)), table.take(codes, mode="clip"), 0)
            for table, codes in ((self.of_users, users), (self.of_items, items))
        )  # type: ignore[return-value]


@dataclass(frozen=True)
class Moods:
    """Users by days from `first_day`: how much higher than usual they rated on each."""

    first_day: int
    shifts: sparse.csr_array

    def __call__(self, users: np.ndarray, times: np.ndarray) -> np.ndarray:
        days, found = times // DAY - self.first_day, np.zeros(len(users), np.float32)
        if (dated := _within(days, self.shifts.shape[1])).any():
            found[dated] = self.shifts[users[dated], days[dated].astype(np.int64)]
        return found


@dataclass(frozen=True)
class Rated(Scorer):
    """Its parts work in standard values. Lists are in order of rating, before it is clipped."""

    scale: Scale
    own: Scorer
    fallback: Biases
    # Codes that are as good as unknown, for want of any rating.
    unrated_users: np.ndarray
    unrated_items: np.ndarray
    moods: Moods | None = None

    @property
    def n_items(self) -> int:
        return self.own.n_items

    @property
    def n_users(self) -> int:
        return self.fallback.n_users

    def score(self, queries: Queries) -> np.ndarray:
        return self._on_the_scale(self.own.score(queries)).astype(np.float32, copy=False)

    def score_pairs(self, queries: Queries, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self._on_the_scale(self.own.score_pairs(queries, rows, items))

    def rate(
        self, users: np.ndarray, items: np.ndarray, times: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each pair's rating, and whether it is the fallback's. An unknown time is NaN."""
        is_known = _within(users, self.n_users) & _within(items, self.n_items)
        is_known &= ~np.isin(users, self.unrated_users) & ~np.isin(items, self.unrated_items)
        values = self.fallback(users, items).astype(np.float64)
        known = np.flatnonzero(is_known)
        known = known[np.argsort(users[known], kind="stable")]
        for block in blocks(len(known), 1):
            distinct, rows = np.unique(users[pairs := known[block]], return_inverse=True)
            queries = Queries(distinct, Ragged.empty(len(distinct)))
            values[pairs] = self.own.score_pairs(queries, rows, items[pairs])
        if self.moods:
            values[known] += self.moods(users[known], times[known])
        return self._on_the_scale(values).clip(self.scale.low, self.scale.high), ~is_known

    def _on_the_scale(self, values: np.ndarray) -> np.ndarray:
        return self.scale.mean + self.scale.spread * values


def _within(codes: np.ndarray, count: int) -> np.ndarray:
    return (codes >= 0) & (codes < count)
