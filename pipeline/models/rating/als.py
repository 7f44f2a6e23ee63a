"""Alternating least squares on the ratings alone, with biases.

Zhou et al., "Large-Scale Parallel Collaborative Filtering for the Netflix Prize", AAIM 2008.
"""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from pydantic import Field
from scipy import sparse

from pipeline.data.interactions import Interactions
from pipeline.models.base import Runtime
from pipeline.models.rating.base import Estimate, RatingModel, biased
from pipeline.models.scorers.rated import Biases
from pipeline.models.threads import Workers

# What a bias is multiplied by. Above 1, it is held back less than a factor is.
_LEVER = np.float32(1.7)


class AlsRating(RatingModel):
    factors: int = Field(32, ge=1, le=4096)
    epochs: int = Field(10, ge=1)
    l2: float = Field(4, gt=0)
    l2_scaling: float = Field(0.25, ge=0, le=1)

    search_space: ClassVar[dict[str, Any]] = {
        "factors": {"low": 4, "high": 128, "log": True},
        "l2": {"low": 1, "high": 40, "log": True},
        "l2_scaling": {"low": 0, "high": 0.6},
    }

    def estimates(
        self, events: Interactions, baseline: Biases, runtime: Runtime
    ) -> Iterator[Estimate]:
        from pipeline.models.least_squares import improved_at_cells

        def improved(own: np.ndarray, other: np.ndarray, values: sparse.csr_array) -> np.ndarray:
            """The last column of each side holds its bias."""
            targets = values.data - _LEVER * other[:, -1].take(values.indices)
            fixed = np.column_stack([other[:, :-1], np.full(len(other), _LEVER)])
            penalties = self.l2 * (1 + np.diff(values.indptr)) ** self.l2_scaling
            with Workers(runtime.threads) as workers:
                return improved_at_cells(own, fixed, values, targets, penalties, workers)

        by_user = events.rated.by_user(events.rated.values)
        by_item, rng = by_user.T.tocsr(), np.random.default_rng(runtime.seed)
        users, items = (
            np.column_stack([0.03 * rng.standard_normal((len(b), self.factors), np.float32), b])
            for b in (baseline.of_users / _LEVER, baseline.of_items / _LEVER)
        )
        for _ in range(self.epochs):
            items = improved(items, users, by_item)
            users = improved(users, items, by_user)
            biases = Biases(_LEVER * users[:, -1], _LEVER * items[:, -1])
            yield Estimate(biased(users[:, :-1], items[:, :-1], biases))
