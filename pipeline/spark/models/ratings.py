"""What the rating models share on a cluster: the scale, the biases and the fallback."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from pipeline.data.corpus import Corpus
from pipeline.data.ratings import Ratings, Scale
from pipeline.models.rating.base import BIAS_ROUNDS, BiasSteps, RatingModel, damped_means
from pipeline.models.scorers.base import Scorer
from pipeline.models.scorers.rated import Biases, Rated
from pipeline.spark.buckets import Tables
from pipeline.spark.corpus import SpreadCorpus


@dataclass(frozen=True)
class Baseline:
    """All but the users' biases, which follow from their own ratings."""

    scale: Scale
    of_items: np.ndarray
    user_l2: float

    def in_bucket(self, own: Corpus) -> tuple[Ratings, Biases]:
        ratings = _ratings_in(own, self.scale)
        of_users = BiasSteps(ratings).of_users(self.of_items, self.user_l2)
        return ratings, Biases(of_users.astype(np.float32), self.of_items.astype(np.float32))


@dataclass(frozen=True)
class SpreadRatings:
    baseline: Baseline
    biases: Biases
    user_counts: np.ndarray
    item_counts: np.ndarray

    @classmethod
    def of(cls, model: RatingModel, corpus: SpreadCorpus) -> Self:
        scale, (user_l2, item_l2) = _scale(corpus), model.baseline_l2()

        def item_sums(of_items: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
            def halves(_: int, own: Corpus) -> dict[str, np.ndarray]:
                steps = BiasSteps(_ratings_in(own, scale))
                of_users = np.zeros(len(steps.user_counts))
                of_users = of_users if of_items is None else steps.of_users(of_items, user_l2)
                return {"sums": steps.left_to_items(of_users), "counts": steps.item_counts}

            found = corpus.by_item(halves)
            return found["sums"][: corpus.n_items], found["counts"][: corpus.n_items]

        of_items = None
        # Where users have no bias, every round is the same.
        for _ in range(BIAS_ROUNDS if np.isfinite(user_l2) else 1):
            sums, counts = item_sums(of_items)
            of_items = damped_means(sums, counts, item_l2)
        assert of_items is not None
        baseline = Baseline(scale, of_items, user_l2)

        def by_user(_: int, own: Corpus) -> Tables:
            ratings, biases = baseline.in_bucket(own)
            counts = np.bincount(ratings.users, minlength=ratings.n_users)
            return {"users": pd.DataFrame({"bias": biases.of_users, "count": counts})}

        users = corpus.each(by_user).collected()["users"]
        biases = Biases(users["bias"].to_numpy(), of_items.astype(np.float32))
        return cls(baseline, biases, users["count"].to_numpy(), counts)

    def around(self, own: Scorer) -> Rated:
        unrated = (np.flatnonzero(counts == 0) for counts in (self.user_counts, self.item_counts))
        return Rated(self.baseline.scale, own, self.biases, next(unrated), next(unrated))


def biases(model: RatingModel, corpus: SpreadCorpus) -> Rated:
    ratings = SpreadRatings.of(model, corpus)
    return ratings.around(ratings.biases)


def _ratings_in(own: Corpus, scale: Scale) -> Ratings:
    events = own.interactions
    if events.has_ratings:
        return replace(events.rated, scale=scale)
    none = np.empty(0, np.int64)
    return Ratings(none, none, np.empty(0), None, events.n_users, events.n_items, scale)


def _scale(corpus: SpreadCorpus) -> Scale:
    def summed(_: int, own: Corpus) -> Tables:
        if not own.interactions.has_ratings:
            return {}
        given, scale = own.interactions.rated.given, own.interactions.rated.scale
        sums = {"count": len(given), "sum": given.sum(), "squares": (given**2).sum()}
        return {"sums": pd.DataFrame([{"least": scale.low, "most": scale.high, **sums}])}

    low, high, count, total, squares = corpus.each(summed).totals()["sums"].iloc[0].tolist()
    spread = max(0, squares / count - (total / count) ** 2) ** 0.5
    return Scale(low, high, total / count, spread if low < high and spread else 1.0)
