"""A factorization machine whose weights, and their priors, are integrated out by Gibbs sampling.

Freudenthaler et al., "Bayesian Factorization Machines", NIPS workshop 2011, with the features of
Rendle et al., "On the Difficulty of Evaluating Baselines", 2019. Products are taken between the
user's features and the item's, days add a bias, and each user has their own level of noise.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from pipeline.data.interactions import Interactions
from pipeline.models.base import Runtime
from pipeline.models.rating.base import Estimate, RatingModel
from pipeline.models.scorers.rated import Biases


class BayesianFm(RatingModel):
    factors: int = Field(16, ge=1, le=512)
    epochs: int = Field(12, ge=1)
    sweeps: int = Field(10, ge=1, le=100)
    chains: int = Field(2, ge=1, le=64)
    rank: int = Field(96, ge=1, le=4096)
    implicit: bool = True
    features: bool = True
    time: bool = True
    prior: float = Field(1, gt=0)
    noise_pooling: float = Field(10, gt=0)

    generalises: ClassVar[bool] = True
    search_space: ClassVar[dict[str, Any]] = {
        "factors": {"low": 8, "high": 48, "log": True},
        "prior": {"low": 0.3, "high": 3, "log": True},
        "noise_pooling": {"low": 3, "high": 100, "log": True},
    }

    def estimates(
        self, events: Interactions, baseline: Biases, runtime: Runtime
    ) -> Iterator[Estimate]:
        from pipeline.models.rating.posterior import Chain, Design, Posterior

        design = Design.of(events, self)
        seeds = np.random.default_rng(runtime.seed).spawn(self.chains)
        chains, posterior = (
            [Chain(design, self, rng) for rng in seeds],
            Posterior(design, self.rank),
        )
        with ThreadPoolExecutor(runtime.threads) as pool:
            for _ in range(self.epochs):
                yield posterior.with_draws([*pool.map(Chain.draws, chains)])
