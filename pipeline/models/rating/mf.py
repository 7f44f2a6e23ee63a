"""Matrix factorization with biases, by stochastic gradient descent.

Koren, Bell and Volinsky, "Matrix Factorization Techniques for Recommender Systems", Computer 42(8),
2009.
"""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from pipeline.data.interactions import Interactions
from pipeline.models.base import Runtime
from pipeline.models.rating.base import Estimate, RatingModel, biased
from pipeline.models.scorers.rated import Biases


class MfRating(RatingModel):
    factors: int = Field(64, ge=1, le=4096)
    epochs: int = Field(30, ge=1)
    learning_rate: float = Field(0.05, gt=0)
    l2: float = Field(0.08, ge=0)

    search_space: ClassVar[dict[str, Any]] = {
        "factors": {"low": 16, "high": 256, "log": True},
        "learning_rate": {"low": 0.01, "high": 0.1, "log": True},
        "l2": {"low": 0.02, "high": 0.3, "log": True},
    }

    def estimates(
        self, events: Interactions, baseline: Biases, runtime: Runtime
    ) -> Iterator[Estimate]:
        from pipeline.models.kernels.descent import descend

        ratings, rng = events.rated, np.random.default_rng(runtime.seed)
        biases = Biases(baseline.of_users.copy(), baseline.of_items.copy())
        users, items = (
            0.3 / self.factors**0.5 * rng.standard_normal((count, self.factors), np.float32)
            for count in (ratings.n_users, ratings.n_items)
        )
        order = rng.permutation(len(ratings))
        cells = ratings.users[order], ratings.items[order], ratings.values[order]
        weights = users, items, biases.of_users, biases.of_items
        for epoch in range(self.epochs):
            # Falling steps let the weights settle, and do not depend on the number of epochs.
            rate = np.float32(self.learning_rate / (1 + epoch / 10))
            loss = descend(*cells, *weights, rate, np.float32(self.l2))
            yield Estimate(biased(users, items, biases), loss)
