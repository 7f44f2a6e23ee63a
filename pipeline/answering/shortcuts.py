"""Ways to a query's best items that need not score the catalogue. Each may decline a query."""

import time
from collections.abc import Iterable
from itertools import pairwise
from typing import Protocol

import numpy as np

from pipeline.answering.rules import Allowed
from pipeline.data.interactions import Queries
from pipeline.data.sorting import changes

# Item codes, best first, and their scores.
Best = tuple[np.ndarray, np.ndarray]

STORED_DEPTH = 100
FEWEST_INDEXED_ITEMS = 200_000


class Index(Protocol):
    def best(self, query: Queries, depth: int, allowed: Allowed) -> Best | None: ...


class StoredLists:
    """The best unseen items of as many users as could be scored in the time given."""

    def __init__(self, blocks: Iterable[tuple[np.ndarray, ...]], seconds: float) -> None:
        """A block has, for each entry of its lists, the user, the route, the item and the score."""
        self._lists: dict[int, tuple[np.ndarray, np.ndarray, int]] = {}
        deadline = time.monotonic() + seconds
        for users, routes, items, scores in blocks:
            starts, items = np.flatnonzero(changes(users)), items.astype(np.int32)
            for start, end in pairwise([*starts.tolist(), len(users)]):
                own = slice(start, end)
                self._lists[int(users[start])] = items[own], scores[own], int(routes[start])
            if time.monotonic() > deadline:
                break

    def best(self, user: int, depth: int, allowed: Allowed) -> tuple[Best, int] | None:
        """With the number of the route that made it."""
        if user not in self._lists:
            return None
        items, scores, route = self._lists[user]
        is_whole = len(items) < STORED_DEPTH
        if allowed.mask is not None or len(allowed.banned):
            items, scores = items[kept := allowed.marks(items)], scores[kept]
        return ((items[:depth], scores[:depth]), route) if is_whole or len(items) >= depth else None
