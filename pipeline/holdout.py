"""Fitting on some events and scoring on others: what tuning, training and the gate share."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Protocol, Self

import numpy as np
import pandas as pd

from pipeline.data.descriptions import Metadata
from pipeline.data.events import Ties, has_dates, merged
from pipeline.data.filters import fitted_rows
from pipeline.data.negatives import evaluation_candidates
from pipeline.data.splits import SplitSettings, basket_times, split
from pipeline.data.timeline import newest_plausible
from pipeline.errors import RecmillError
from pipeline.evaluation.cases import Cases
from pipeline.evaluation.metrics import mean_score
from pipeline.evaluation.names import Metric
from pipeline.evaluation.ratings import RatingCases, rating_score, total_errors
from pipeline.fitting import Fitter, Point, Validated
from pipeline.models.recipe import Recipe
from pipeline.recommender import Recommender
from pipeline.training import Training


class Validator(Protocol):
    """What a study needs."""

    @property
    def training(self) -> Training: ...

    def curve(
        self, recipe: Recipe, metric: Metric, on_epoch: Callable[[Point], None]
    ) -> Validated: ...

    @property
    def newest(self) -> float | None:
        """The time of its newest event, if they have dates."""

    def as_it_was(self, start: float, again: SplitSettings, ties: Ties, of_ratings: bool) -> Self:
        """Of the events before `start`, split `again`; or as it is, if those are too few."""


@dataclass(frozen=True)
class Holdout:
    fitted: pd.DataFrame
    held_out: pd.DataFrame
    negatives: pd.DataFrame
    training: Training
    metadata: Metadata | None = None
    # By the number of items that a model knows, which is all that its cases depend on.
    _cases: dict[int, Cases] = field(default_factory=dict, init=False)
    _ratings: dict[int, RatingCases] = field(default_factory=dict, init=False)

    def curve(self, recipe: Recipe, metric: Metric, on_epoch: Callable[[Point], None]) -> Validated:
        """The held-out score after each epoch, until early stopping."""
        return self.fitter.curve(recipe, metric, partial(self.score, metric), on_epoch)

    def score(self, metric: Metric, recommender: Recommender) -> float:
        if metric.task == "rank":
            return mean_score(recommender, self.cases_for(recommender), metric)
        contents = recommender.contents
        if (key := len(contents.items)) not in self._ratings:
            self._ratings[key] = RatingCases.build(contents, self.fitted, self.held_out)
        return rating_score(total_errors(recommender, self._ratings[key]), metric)

    def cases_for(self, recommender: Recommender) -> Cases:
        contents = recommender.contents
        if (key := len(contents.items)) not in self._cases:
            self._cases[key] = Cases.build(contents, self.fitted, self.held_out, self.negatives)
        return self._cases[key]

    @property
    def newest(self) -> float | None:
        if not has_dates(self.fitted):
            return None
        return newest_plausible(np.append(self.fitted["time"], self.held_out["time"]))

    def as_it_was(self, start: float, again: SplitSettings, ties: Ties, of_ratings: bool) -> Self:
        events = merged(self.fitted, self.held_out)
        earlier = events[basket_times(events) < start].reset_index(drop=True)
        if 2 * len(earlier) < len(events):
            return self
        try:
            parts = split(earlier, again, ties, of_ratings)
        except RecmillError:
            return self
        fitted, negatives = merged(parts.train, parts.validation), self.negatives
        if len(negatives):
            count = int(negatives["user"].value_counts().max())
            minimums = self.training.min_user_events, self.training.min_item_events
            scorable = fitted["item"][fitted_rows(fitted, *minimums)]
            negatives = evaluation_candidates(fitted, parts.test, scorable, count, again.seed)
        return replace(self, fitted=fitted, held_out=parts.test, negatives=negatives)

    @cached_property
    def fitter(self) -> Fitter:
        return Fitter(self.fitted, self.training, self.metadata)
