"""Alternating least squares on implicit feedback, with confidence weights.

Hu, Koren and Volinsky, "Collaborative Filtering for Implicit Feedback Datasets", ICDM 2008.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic import Field

from pipeline.data.interactions import Interactions
from pipeline.models.base import Epoch, Model, Runtime
from pipeline.models.scorers.vectors import Confidence, FoldIn
from pipeline.models.threads import Workers

if TYPE_CHECKING:
    from pipeline.models.least_squares import Side, Vectors

_START_LENGTH = 3
# Larger logs have singular values far above any usual `l2`, and skip the check.
_MAX_CHECKED_EVENTS = 500_000
_POWER_ITERATIONS = 20


class Als(Model):
    factors: int = Field(64, ge=1, le=4096)
    epochs: int = Field(15, ge=1)
    alpha: float = Field(5, gt=0)
    l2: float = Field(30, gt=0)
    l2_scaling: float = Field(1, ge=0, le=1)

    search_space: ClassVar[dict[str, Any]] = {
        "factors": {"low": 16, "high": 256, "log": True},
        "alpha": {"low": 0.5, "high": 100, "log": True},
        "l2": {"low": 1, "high": 500, "log": True},
    }
    to_save_memory: ClassVar[str] = "lower `factors`"

    def train(self, events: Interactions, runtime: Runtime) -> Iterator[Epoch]:
        from pipeline.models.least_squares import make_sides

        confidence = Confidence(self.alpha, self.l2, self.l2_scaling)
        if len(events) <= _MAX_CHECKED_EVENTS:
            confidence = replace(confidence, l2=_limit_l2(events, confidence))

        def make_scorer(users: "Vectors", items: "Vectors") -> FoldIn:
            lengths = events.histories.lengths
            return FoldIn(of_users.array(users), lengths, of_items.array(items), confidence)

        with Workers(runtime.threads) as workers:
            of_users, of_items = make_sides(
                events, confidence, self.factors, runtime.device, workers
            )
            items = of_items.held(_start(of_users, events.n_items, self.factors, runtime.seed))
            users = of_users.held(np.zeros((events.n_users, self.factors), np.float32))
            of_users.improve(users, items)
            for _ in range(self.epochs):
                of_items.improve(items, users)
                of_users.improve(users, items)
                yield Epoch(partial(make_scorer, of_users.copy(users), of_items.copy(items)))


def _limit_l2(events: Interactions, confidence: Confidence) -> float:
    """Return `confidence.l2`, or a lower value if that would shrink every vector to zero.

    That happens as `l2` nears the largest singular value of the pairs' confidences, with rows and
    columns divided by the square roots of their penalties' scales.
    """
    matrix = confidence.extra(events.histories, events.n_items)
    unit_confidence = replace(confidence, l2=1)
    user_scales, item_scales = (
        unit_confidence.penalties(side) for side in (matrix, matrix.T.tocsr())
    )
    matrix.data += 1
    matrix = matrix.multiply(user_scales[:, None] ** -0.5).multiply(item_scales**-0.5).tocsr()
    vector = np.ones(events.n_items)
    for _ in range(_POWER_ITERATIONS):
        projection = matrix @ (vector / np.linalg.norm(vector))
        singular_value = float(np.linalg.norm(projection))  # A lower bound, which rises.
        if confidence.l2 < 0.9 * singular_value:
            return confidence.l2
        vector = matrix.T @ projection
    return singular_value / 3


def _start(of_users: "Side", item_count: int, width: int, seed: int) -> np.ndarray:
    """Items' vectors near the data's main directions, by one step of a randomised SVD."""
    noise = np.random.default_rng(seed).random((item_count, width), np.float32) - 0.5
    # Weighted, a group of light users would start at zero, which ALS never leaves.
    sketch = of_users.multiply_by_cooccurrences(noise)
    sizes, directions = np.linalg.eigh(sketch.T @ sketch)
    return sketch @ (directions * _START_LENGTH / np.sqrt(sizes.clip(1e-7 * sizes[-1])))
