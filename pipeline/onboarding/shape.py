"""The sizes of a log that decide what models cost. Costs are rough seconds on one core."""

from dataclasses import dataclass
from typing import Self

import pandas as pd

from pipeline.data.events import has_dates
from pipeline.data.feedback import is_positive

# What a study, or a network's one fit, gets.
SECONDS = 30
_MOST_TRIALS = 12


@dataclass(frozen=True)
class Shape:
    events: int
    users: int
    items: int
    # Of items that share a user, counted once for each; and of users that share an item.
    pairs: float
    user_pairs: float
    has_order: bool
    has_dates: bool
    has_ratings: bool

    @classmethod
    def of(cls, events: pd.DataFrame) -> Self:
        liked = events[is_positive(events)]
        lengths, audiences = (liked[side].value_counts() for side in ("user", "item"))
        n_users, n_items = len(lengths), liked["item"].nunique()
        pairs = float((lengths.clip(upper=n_items).astype(float) ** 2).sum())
        user_pairs = float((audiences.clip(upper=n_users).astype(float) ** 2).sum())
        columns = "step" in events, has_dates(events), "rating" in events
        return cls(len(liked), n_users, n_items, pairs, user_pairs, *columns)

    @property
    def scoring(self) -> float:
        """Ranking the catalogue for every user, which each trial and each epoch does."""
        return 4e-9 * self.users * self.items


# MovieLens 100K, which `init` does not fetch.
SAMPLE = Shape(100_000, 943, 1682, 2e7, 1.7e7, has_order=True, has_dates=True, has_ratings=True)


def trials_within(seconds_each: float) -> dict[str, int]:
    trials = min(_MOST_TRIALS, int(SECONDS / (seconds_each + 0.1)))
    return {"trials": trials} if trials > 1 else {}
