"""Drawing items that a user has not had: exactly, with no retries, so it always ends."""

import copy
from collections.abc import Callable
from types import ModuleType
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy import sparse

from pipeline.data.feedback import is_target
from pipeline.data.hashing import shares_of
from pipeline.data.ragged import Ragged
from pipeline.data.vocabulary import Vocabulary
from pipeline.errors import RecmillError

Sampling = Literal["uniform", "popularity"]
# A NumPy array or a torch tensor.
Array = Any

NONE_LEFT = -1
# Held-out users are drawn for in lots of about so many, each of which needs no other's users.
_LOT_USERS = 1 << 16


class NegativeSampler:
    """Lays the items on a line, each as wide as its weight, and steps over a user's own."""

    def __init__(self, excluded: sparse.csr_array, weights: np.ndarray) -> None:
        excluded = excluded.sorted_indices()
        item_at, first = np.repeat(np.arange(len(weights)), weights), excluded.indptr
        skipped = np.concatenate([[0], np.cumsum(weights[excluded.indices])])
        self.free: Array = len(item_at) - np.diff(skipped[first])

        # Where each excluded item lies once the user's earlier ones are cut out of the line.
        owners = np.repeat(np.arange(len(self.free)), np.diff(first))
        cut_before = skipped[:-1] - skipped[first[owners]]
        places = (np.cumsum(weights) - weights)[excluded.indices] - cut_before
        gaps = owners * (len(item_at) + 1) + places
        self._tables: tuple[Array, ...] = item_at, gaps, skipped, skipped[first]
        self._library: ModuleType = np

    def draw(self, users: Array, quantiles: Array) -> Array:
        """An item for each of `quantiles`, which has a row of numbers in [0, 1) for each user."""
        library, scaled = self._library, quantiles * self.free[users, None]
        return self._items(
            users, library.asarray(scaled, dtype=library.int64, device=scaled.device)
        )

    def moved(self, library: ModuleType, send: Callable[[np.ndarray], Array]) -> Self:
        """A copy whose tables, and so whose draws, are another array library's."""
        other = copy.copy(self)
        other._library = library
        other._tables, other.free = tuple(map(send, self._tables)), send(self.free)
        return other

    def draw_distinct(self, users: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """`count` different places for each of `users`, or all that are left (Floyd's method)."""
        places = np.empty((count, len(users)), dtype=np.int64)
        for drawn in range(count):
            limit = np.maximum(self.free[users], count) - count + drawn
            place = rng.integers(limit + 1)
            places[drawn] = np.where((places[:drawn] == place).any(axis=0), limit, place)
        return self._items(users, places.T)

    def _items(self, users: Array, places: Array) -> Array:
        item_at, gaps, skipped, skipped_by_others = self._tables
        users = users[:, None]
        passed = self._library.searchsorted(gaps, users * (len(item_at) + 1) + places, side="right")
        on_the_line = places + skipped[passed] - skipped_by_others[users]
        items = item_at[on_the_line.clip(0, len(item_at) - 1)]
        return self._library.where(places < self.free[users], items, NONE_LEFT)


def given_candidates(given: pd.DataFrame, held_out: pd.DataFrame) -> pd.DataFrame:
    """The negatives that came with the data, for the held-out users."""
    targets = held_out[is_target(held_out)]
    if len(without := targets["user"][~targets["user"].isin(given["user"])].unique()):
        raise RecmillError(
            f"`data.test_negatives` has no line for {len(without):,} test users, "
            f"such as {without[0]!r}"
        )
    return given[given["user"].isin(targets["user"])]


def count_lots(n_users: int) -> int:
    return -(-n_users // _LOT_USERS)


def evaluation_candidates(
    fitted: pd.DataFrame,
    held_out: pd.DataFrame,
    scorable: pd.Series,
    count: int,
    seed: int,
    n_lots: int | None = None,
) -> pd.DataFrame:
    """For each held-out user, `count` of the `scorable` items that they have in neither part.

    An item that no model can score would be no rival, and would flatter them all. If these are
    only one lot's events, `n_lots` says of how many.
    """
    catalogue = Vocabulary(np.sort(scorable.unique()))
    users = Vocabulary(held_out["user"][is_target(held_out)].unique())
    events = pd.concat([fitted, held_out])
    rows, items = users.encode_column(events["user"]), catalogue.encode_column(events["item"])
    relevant = (rows >= 0) & (items >= 0)
    had = Ragged.from_pairs(rows[relevant], items[relevant], len(users))
    sampler = NegativeSampler(had.indicator(len(catalogue)), np.ones(len(catalogue), np.int64))
    lots = shares_of(pd.Series(users.ids), n_lots or count_lots(len(users)) or 1)
    drawn = np.full((len(users), count), NONE_LEFT, np.int32)
    for lot in np.unique(lots) if len(catalogue) else ():
        own = np.flatnonzero(lots == lot)
        drawn[own] = sampler.draw_distinct(own, count, np.random.default_rng([seed, lot]))
    owners, columns = np.nonzero(drawn != NONE_LEFT)
    return pd.DataFrame(
        {
            "user": pd.Categorical.from_codes(owners, users.ids),
            "item": pd.Categorical.from_codes(drawn[owners, columns], catalogue.ids),
        }
    )
