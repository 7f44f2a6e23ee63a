"""Any of Surprise's algorithms, on ratings or, with sampled negatives, on events.

Hug, "Surprise: A Python Library for Recommender Systems", JOSS 5(52), 2020.
"""

import inspect
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from pipeline.data.interactions import Interactions
from pipeline.data.negatives import NONE_LEFT, NegativeSampler
from pipeline.errors import unknown
from pipeline.models.base import Epoch, Need, Runtime
from pipeline.models.rating.base import Estimate, RatingModel
from pipeline.models.scorers.rated import Biases
from pipeline.models.scorers.refitted import ALGORITHMS, Refitted, unfitted
from pipeline.strict import refuse


class Surprise(RatingModel):
    algorithm: str = "svd"
    options: dict[str, Any] = Field(default_factory=dict)
    negatives: int = Field(0, ge=0, le=100)

    served_with: ClassVar[tuple[str, ...]] = ("scikit-surprise",)

    @model_validator(mode="after")
    def _surprise_has_it(self) -> Self:
        if self.algorithm not in ALGORITHMS:
            raise refuse(("algorithm",), unknown("algorithm", self.algorithm, ALGORITHMS))
        # Its neighbour models would pass over a mistyped option in silence.
        valid = {*inspect.signature(type(unfitted(self.algorithm, {}, 0))).parameters} - {"kwargs"}
        for name in self.options.keys() - valid:
            raise refuse(("options", name), unknown("option", name, sorted(valid)))
        return self

    def rates(self) -> bool:
        return not self.negatives

    def wants(self) -> tuple[Need, ...]:
        return self.needs if self.rates() else ()

    def train(self, events: Interactions, runtime: Runtime) -> Iterator[Epoch]:
        if self.rates():
            return super().train(events, runtime)
        users, items = events.matrix.nonzero()
        sampler = NegativeSampler(events.matrix, np.ones(events.n_items, np.int64))
        quantiles = np.random.default_rng(runtime.seed).random((len(users), self.negatives))
        drawn = sampler.draw(users, quantiles)
        unseen = np.unique((users[:, None] * np.int64(events.n_items) + drawn)[drawn != NONE_LEFT])
        cells = np.hstack([[users, items], np.divmod(unseen, events.n_items)])
        # 2 and 1, since Surprise's NMF and co-clustering fail on zeros.
        values = 1.0 + (np.arange(cells.shape[1]) < len(users))
        return iter([Epoch(self._fitted(events, runtime, *cells, values, mean=1))])

    def estimates(
        self, events: Interactions, baseline: Biases, runtime: Runtime
    ) -> Iterator[Estimate]:
        ratings, scale = events.rated, events.rated.scale
        cells = ratings.users, ratings.items, ratings.given
        yield Estimate(self._fitted(events, runtime, *cells, mean=scale.mean, spread=scale.spread))

    def _fitted(
        self, events: Interactions, runtime: Runtime, *cells: np.ndarray, **scale: float
    ) -> Refitted:
        users, items, values = cells
        shape = [events.n_users, events.n_items]
        return Refitted(
            self.algorithm, self.options, runtime.seed, users, items, values, shape, **scale
        )
