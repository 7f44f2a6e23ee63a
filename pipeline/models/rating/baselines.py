"""What any rating model should beat."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from pipeline.data.interactions import Interactions
from pipeline.models.base import Runtime
from pipeline.models.rating.base import ITEM_L2, USER_L2, Estimate, RatingModel
from pipeline.models.scorers.estimates import Noise
from pipeline.models.scorers.rated import Biases


class GlobalMean(RatingModel):
    def baseline_l2(self) -> tuple[float, float]:
        return np.inf, np.inf

    def estimates(
        self, events: Interactions, baseline: Biases, runtime: Runtime
    ) -> Iterator[Estimate]:
        yield Estimate(baseline)


class ItemMean(GlobalMean):
    l2: float = Field(0, ge=0)

    search_space: ClassVar[dict[str, Any]] = {"l2": {"low": 0.1, "high": 100, "log": True}}

    def baseline_l2(self) -> tuple[float, float]:
        return np.inf, self.l2


class UserAndItemBiases(GlobalMean):
    user_l2: float = Field(USER_L2, ge=0)
    item_l2: float = Field(ITEM_L2, ge=0)

    search_space: ClassVar[dict[str, Any]] = {
        name: {"low": 0.1, "high": 100, "log": True} for name in ("user_l2", "item_l2")
    }

    def baseline_l2(self) -> tuple[float, float]:
        return self.user_l2, self.item_l2


class Random(GlobalMean):
    def estimates(
        self, events: Interactions, baseline: Biases, runtime: Runtime
    ) -> Iterator[Estimate]:
        rng, scale = np.random.default_rng(runtime.seed), events.rated.scale
        keys = [rng.integers(2**64, size=n, dtype=np.uint64) for n in events.matrix.shape]
        low, high = ((end - scale.mean) / scale.spread for end in (scale.low, scale.high))
        yield Estimate(Noise(keys[0], keys[1], low, high))
