"""What the rating models share: a scale, and biases to fall back on."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pipeline.data.interactions import Interactions
from pipeline.data.ratings import Ratings
from pipeline.models.base import Epoch, Model, Need, Runtime
from pipeline.models.scorers.base import Scorer
from pipeline.models.scorers.rated import Biases, Moods, Rated
from pipeline.models.scorers.vectors import USER, Vectors

BIAS_ROUNDS = 5
USER_L2, ITEM_L2 = 5.0, 3.0


@dataclass(frozen=True)
class Estimate:
    """A scorer of standard ratings as it stands, for users and items that it knows."""

    scorer: Scorer
    loss: float | None = None
    moods: Moods | None = None


class RatingModel(Model):
    needs: ClassVar[tuple[Need, ...]] = ("ratings",)
    # Whether it has anything to go by for a user or an item with no rating.
    generalises: ClassVar[bool] = False

    @abstractmethod
    def estimates(
        self, events: Interactions, baseline: Biases, runtime: Runtime
    ) -> Iterator[Estimate]:
        """Learn `events.rated`, and yield after every epoch."""

    def baseline_l2(self) -> tuple[float, float]:
        """What holds back the users' biases, and the items'."""
        return USER_L2, ITEM_L2

    def rates(self) -> bool:
        return True

    def train(self, events: Interactions, runtime: Runtime) -> Iterator[Epoch]:
        ratings, baseline = events.rated, fitted_biases(events.rated, *self.baseline_l2())
        sides = (ratings.users, ratings.n_users), (ratings.items, ratings.n_items)
        unrated = [np.flatnonzero(np.bincount(codes, minlength=n) == 0) for codes, n in sides]
        users, items = (codes[:0] if self.generalises else codes for codes in unrated)
        for each in self.estimates(events, baseline, runtime):
            yield Epoch(
                Rated(ratings.scale, each.scorer, baseline, users, items, each.moods), each.loss
            )


def fitted_biases(ratings: Ratings, user_l2: float = USER_L2, item_l2: float = ITEM_L2) -> Biases:
    """Koren, "Factor in the Neighbors", ACM TKDD 4(1), 2010, by alternating means."""
    steps, of_users = BiasSteps(ratings), np.zeros(ratings.n_users)
    for _ in range(BIAS_ROUNDS):
        of_items = damped_means(steps.left_to_items(of_users), steps.item_counts, item_l2)
        of_users = steps.of_users(of_items, user_l2)
    return Biases(of_users.astype(np.float32), of_items.astype(np.float32))


class BiasSteps:
    """The halves of a round. Given the items' biases, each needs only its own users' ratings."""

    def __init__(self, ratings: Ratings) -> None:
        values, self._rated = ratings.by_user(ratings.values), ratings.by_user()
        self._user_sums, self._item_sums = values.sum(axis=1), values.sum(axis=0)
        self.user_counts, self.item_counts = np.diff(self._rated.indptr), self._rated.sum(axis=0)

    def left_to_items(self, of_users: np.ndarray) -> np.ndarray:
        return self._item_sums - self._rated.T @ of_users

    def of_users(self, of_items: np.ndarray, l2: float) -> np.ndarray:
        return damped_means(self._user_sums - self._rated @ of_items, self.user_counts, l2)


def damped_means(sums: np.ndarray, counts: np.ndarray, l2: float) -> np.ndarray:
    return sums / (counts + l2).clip(1e-9)


def residuals(ratings: Ratings, baseline: Biases) -> np.ndarray:
    return ratings.values - baseline(ratings.users, ratings.items)


def biased(users: np.ndarray, items: np.ndarray, biases: Biases) -> Vectors:
    """The scorer of `users . items`, plus both biases."""
    users = np.column_stack([users, biases.of_users]).astype(np.float32)
    items = np.column_stack([items, np.ones(len(items))]).astype(np.float32)
    return Vectors({USER: users}, items, biases.of_items.astype(np.float32))
