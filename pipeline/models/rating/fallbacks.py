"""A rating model's fallback lists, which would otherwise count a low rating as a recommendation."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from pipeline.models.scorers.base import Deferred, Route, Scorer
from pipeline.models.scorers.counts import ItemScores
from pipeline.models.scorers.linear import ItemWeights
from pipeline.models.scorers.rated import Rated

# An item rated one standard deviation below the mean keeps 5% of its score; one above it, 95%.
_STEEPNESS = 1.5


def weight_by_item_rating(route: Route, rated: Rated) -> Route:
    """Return `route`, of popularity or item-kNN, with each item's score scaled by its bias."""
    biases = rated.fallback.of_items[: route.scorer.n_items]
    factors = ((1 + np.tanh(_STEEPNESS * biases)) / 2).astype(np.float32)
    return replace(route, scorer=_scale_scores(route.scorer, factors))


def _scale_scores(scorer: Scorer, factors: np.ndarray) -> Scorer:
    if isinstance(scorer, Deferred):
        return replace(scorer, fit=lambda: _scale_scores(scorer.fitted, factors))
    if isinstance(scorer, ItemScores):
        return ItemScores(scorer.scores * factors)
    assert isinstance(scorer, ItemWeights)
    return replace(scorer, weights=sparse.csr_array(scorer.weights * factors))
