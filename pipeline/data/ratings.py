"""Explicit ratings as models use them: one for each pair, in units that suit any scale."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from pipeline.data.sorting import changes
from pipeline.errors import RecmillError


@dataclass(frozen=True)
class Scale:
    """A rating is `mean + spread * its standard value`, and lies from `low` to `high`."""

    low: float
    high: float
    mean: float
    spread: float


@dataclass(frozen=True)
class Ratings:
    """Sorted by user and then item. `times` are Unix seconds."""

    users: np.ndarray
    items: np.ndarray
    given: np.ndarray
    times: np.ndarray | None
    n_users: int
    n_items: int
    scale: Scale

    @classmethod
    def of(cls, columns: dict[str, np.ndarray], n_users: int, n_items: int) -> Self:
        """A pair's latest rating holds. Several that are equally late are averaged."""
        given, pairs = columns["ratings"], columns["users"] * n_items + columns["items"]
        if not len(rows := np.flatnonzero(~np.isnan(given))):
            raise RecmillError("none of the events that are left to fit has a rating")
        rows = rows[np.argsort(pairs[rows], kind="stable")]
        begins = changes(pairs[rows])
        starts, numbers = np.flatnonzero(begins), np.cumsum(begins) - 1
        steps = columns["steps"][rows] if "steps" in columns else np.zeros(len(rows))
        holds = steps == np.maximum.reduceat(steps, starts)[numbers]
        values = np.bincount(numbers, given[rows] * holds) / np.bincount(numbers, holds)
        low, high = given[rows].min(), given[rows].max()
        scale = Scale(*map(float, (low, high, values.mean(), values.std() or 1)))
        return cls(
            columns["users"][rows[starts]],
            columns["items"][rows[starts]],
            values,
            np.maximum.reduceat(columns["times"][rows], starts) if "times" in columns else None,
            n_users,
            n_items,
            scale,
        )

    def __len__(self) -> int:
        return len(self.given)

    def __getitem__(self, chosen: np.ndarray) -> Self:
        """The marked ratings alone, under the same codes and scale."""
        names = ("users", "items", "given", "times")
        columns = {n: column[chosen] for n in names if (column := getattr(self, n)) is not None}
        return replace(self, **columns)

    @cached_property
    def values(self) -> np.ndarray:
        """In standard units."""
        return ((self.given - self.scale.mean) / self.scale.spread).astype(np.float32)

    def by_user(self, cells: np.ndarray | float = 1) -> sparse.csr_array:
        """Users by items, with one of `cells` for each rating, in order. Zeros are kept."""
        layout = np.full(len(self), cells, np.float32), self.items, self._offsets
        return sparse.csr_array(layout, shape=(self.n_users, self.n_items))

    @cached_property
    def _offsets(self) -> np.ndarray:
        return np.searchsorted(self.users, np.arange(self.n_users + 1))
