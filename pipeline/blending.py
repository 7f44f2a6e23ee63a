"""A blend over retrievers that are already fitted: its ranker, and its validation score."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from pipeline.data.events import Ties
from pipeline.data.splits import SplitSettings
from pipeline.evaluation.cases import Cases
from pipeline.evaluation.metrics import mean_score
from pipeline.evaluation.names import Metric
from pipeline.fitting import Fitter, Point, Validated
from pipeline.holdout import Holdout
from pipeline.models.blend import Blend
from pipeline.models.recipe import Recipe
from pipeline.models.reranking import Examples, learn
from pipeline.models.scorers.base import Route
from pipeline.models.scorers.blended import Blended, Ranker
from pipeline.models.threads import native_threads
from pipeline.recommender import Recommender
from pipeline.training import Training

_FOLDS = 3


@dataclass(frozen=True)
class BlendHoldout:
    """A `Validator`. `routes` were fitted on the holdout's training events."""

    holdout: Holdout
    routes: list[Route]
    # By the number of candidates, which is all that they depend on.
    _examples: dict[int, Examples] = field(default_factory=dict, init=False)

    @property
    def training(self) -> Training:
        return self.holdout.training

    @property
    def newest(self) -> float | None:
        return self.holdout.newest

    def as_it_was(self, start: float, again: SplitSettings, ties: Ties, of_ratings: bool) -> Self:
        """As it is: the retrievers are fitted already, on today's events."""
        return self

    def curve(self, recipe: Recipe, metric: Metric, on_epoch: Callable[[Point], None]) -> Validated:
        """One point, for which no user is scored by a ranker that learned from them."""
        settings, runtime, fitter = (
            Blend.parse(recipe.settings),
            self.training.runtime(),
            self.holdout.fitter,
        )
        retrieval = settings.retrieval(fitter.corpus.interactions, self.routes, runtime)

        def ranked_by(ranker: Ranker) -> Recommender:
            return fitter.around(Blended(retrieval, ranker), recipe, 1)

        unranked = ranked_by(Ranker([], b"", []))
        cases = self.holdout.cases_for(unranked)
        with native_threads(runtime.threads):
            if settings.candidates not in self._examples:
                queries = unranked.with_seen(cases.queries)
                self._examples[settings.candidates] = Examples.gather(
                    retrieval, queries, cases.targets, cases.owners, runtime.seed
                )
            examples, total = self._examples[settings.candidates], 0.0
            folds = np.random.default_rng(runtime.seed).permutation(len(cases.users)) % _FOLDS
            for fold in np.unique(folds):
                ranker = learn(examples[folds[examples.owners] != fold], settings, runtime)
                score = mean_score(ranked_by(ranker), _of_users(cases, folds == fold), metric)
                total += score * np.mean(folds == fold)
            on_epoch(point := Point(1, None, float(total)))
            return Validated([point], ranked_by(learn(examples, settings, runtime)))


def ranker_of(recommender: Recommender) -> Ranker:
    scorer = recommender.contents.own_route.scorer
    assert isinstance(scorer, Blended)
    return scorer.ranker


def _of_users(cases: Cases, chosen: np.ndarray) -> Cases:
    rows = np.flatnonzero(chosen[cases.owners])
    parts = cases.queries[rows], cases.targets[rows], cases.negatives[rows]
    return Cases(*parts, cases.users, cases.owners[rows])


def blended(fitter: Fitter, recipe: Recipe, routes: list[Route], ranker: Ranker) -> Recommender:
    """A ranker as it is, over retrievers that were fitted on the fitter's events."""
    events, runtime = fitter.corpus.interactions, fitter.training.runtime()
    retrieval = Blend.parse(recipe.settings).retrieval(events, routes, runtime)
    return fitter.around(Blended(retrieval, ranker), recipe, 1)
