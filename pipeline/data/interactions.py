"""Integer-coded events and queries: all that a model ever sees."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from pipeline.data.descriptions import Descriptions
from pipeline.data.histories import STEP, TIME, WEIGHT
from pipeline.data.ragged import Ragged
from pipeline.data.ratings import Ratings
from pipeline.data.sorting import changes, run_starts, sorted_order


@dataclass(frozen=True)
class Guests:
    """Events by nobody in particular, which count towards popularity only."""

    items: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    times: np.ndarray | None = None


@dataclass(frozen=True)
class Interactions:
    """Positive events, each user's together and in order. Codes run from 0; -1 is missing."""

    users: np.ndarray
    items: np.ndarray
    n_users: int
    n_items: int
    steps: np.ndarray | None = None
    context: dict[str, np.ndarray] = field(default_factory=dict)
    weights: np.ndarray | None = None
    ratings: np.ndarray | None = None
    # Unix seconds, where the log has real dates.
    times: np.ndarray | None = None
    guests: Guests = field(default_factory=Guests)
    # Rated events of these users and items that are not positive. Only `rated` holds them.
    passed: "Interactions | None" = None
    # These go on past `n_items` and `n_users`: to items with no events, and users not fitted.
    about_items: Descriptions = field(default_factory=Descriptions)
    about_users: Descriptions = field(default_factory=Descriptions)

    def __len__(self) -> int:
        return len(self.users)

    def __getitem__(self, rows: np.ndarray) -> Self:
        """These events alone, under the same codes."""
        names = ("users", "items", "steps", "weights", "ratings", "times")
        columns = {n: column[rows] for n in names if (column := getattr(self, n)) is not None}
        context = {name: codes[rows] for name, codes in self.context.items()}
        return replace(self, context=context, **columns)

    @cached_property
    def histories(self) -> Ragged:
        given = {STEP: self.steps, TIME: self.times, WEIGHT: self.weights}
        details = {name: np.asarray(v, np.float64) for name, v in given.items() if v is not None}
        return Ragged.from_pairs(self.users, self.items, self.n_users, **details)

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """Users by items, with a 1 for each pair that occurs."""
        return self.histories.indicator(self.n_items)

    @property
    def has_ratings(self) -> bool:
        given = [part.ratings for part in (self, self.passed) if part is not None]
        return any(ratings is not None and not np.isnan(ratings).all() for ratings in given)

    @cached_property
    def rated(self) -> Ratings:
        parts = [self] if self.passed is None else [self, self.passed]
        columns = {
            name: np.concatenate([getattr(part, name) for part in parts])
            for name in ("users", "items", "ratings", "steps", "times")
            if getattr(self, name) is not None
        }
        return Ratings.of(columns, self.n_users, self.n_items)

    @cached_property
    def earlier(self) -> Ragged:
        """Each event's history. It is of these events alone, so it holds no held-out item."""
        assert self.steps is not None
        ends = run_starts(self.users, self.steps)
        return replace(self.histories, starts=run_starts(self.users), ends=ends)

    def ages(self) -> np.ndarray:
        """How many of the user's baskets follow each event's; 0 throughout without an order."""
        if self.steps is None:
            return np.zeros(len(self), dtype=np.int64)
        baskets = np.cumsum(run_starts(self.users, self.steps) == np.arange(len(self)))
        return baskets[self.histories.ends[self.users] - 1] - baskets

    def first_occurrences(self) -> np.ndarray:
        """The rows at which a user meets an item for the first time."""
        order = sorted_order(self.users, self.items)
        return np.sort(order[changes(self.users[order], self.items[order])])

    def examples(self, repeats: bool, recency: float) -> tuple[np.ndarray, np.ndarray]:
        """The rows to learn from, and how often to draw each: newer and weightier ones oftener.

        Without repeats, an item that a user has had is no target again.
        """
        rows = np.arange(len(self)) if repeats else self.first_occurrences()
        shares = np.ones(len(self)) if self.steps is None else (1.0 + self.ages()) ** -recency
        if self.weights is not None:
            shares *= np.log2(1 + self.weights)
        return rows, shares[rows]


@dataclass(frozen=True)
class Queries:
    """A batch of requests: each an optional known user, a history and context values."""

    users: np.ndarray
    history: Ragged
    context: dict[str, np.ndarray] = field(default_factory=dict)
    # All that may not be shown again, where that is known.
    seen: Ragged | None = None
    # The names of genres that a visitor says they like, in lower case.
    genres: Ragged | None = None

    def __len__(self) -> int:
        return len(self.users)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        context = {name: codes[rows] for name, codes in self.context.items()}
        seen, genres = (
            None if lists is None else lists[rows] for lists in (self.seen, self.genres)
        )
        return type(self)(self.users[rows], self.history[rows], context, seen, genres)
