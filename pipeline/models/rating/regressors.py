"""scikit-learn's regressors, on the features of a rating's user and item."""

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from pipeline.data.interactions import Interactions
from pipeline.errors import RecmillError
from pipeline.models.base import Runtime
from pipeline.models.rating.base import Estimate, RatingModel, biased
from pipeline.models.rating.profiles import Profiles
from pipeline.models.scorers.perceptrons import JoinedVectors, Perceptron
from pipeline.models.scorers.rated import Biases

_BLOCK_ROWS = 16_384


class Regressor(RatingModel):
    generalises: ClassVar[bool] = True


class Linear(Regressor):
    l2: float = Field(100, gt=0)

    search_space: ClassVar[dict[str, Any]] = {"l2": {"low": 1, "high": 10_000, "log": True}}

    def estimates(
        self, events: Interactions, baseline: Biases, runtime: Runtime
    ) -> Iterator[Estimate]:
        from sklearn.linear_model import Ridge

        profiles = Profiles.of(events, np.random.default_rng(runtime.seed))
        ridge = Ridge(self.l2, solver="lsqr").fit(profiles.examples, events.rated.values)
        of_users, of_items = profiles.through(ridge.coef_)
        yield Estimate(Biases(of_users, of_items + np.float32(ridge.intercept_)))


class Svr(Regressor):
    """The kernel is linear plus Gaussian, by random features (Rahimi and Recht, NIPS 2007)."""

    factors: int = Field(128, ge=1, le=4096)
    epochs: int = Field(5, ge=1)
    gamma: float = Field(0.05, gt=0)
    epsilon: float = Field(0.6, ge=0)
    l2: float = Field(1e-4, gt=0)

    search_space: ClassVar[dict[str, Any]] = {
        "gamma": {"low": 0.005, "high": 0.5, "log": True},
        "epsilon": {"low": 0.05, "high": 1.2},
        "l2": {"low": 1e-6, "high": 1e-2, "log": True},
    }

    def estimates(
        self, events: Interactions, baseline: Biases, runtime: Runtime
    ) -> Iterator[Estimate]:
        from sklearn.kernel_approximation import RBFSampler
        from sklearn.linear_model import SGDRegressor

        profiles = Profiles.of(events, rng := np.random.default_rng(runtime.seed))
        waves = RBFSampler(gamma=self.gamma, n_components=self.factors, random_state=runtime.seed)
        waves.fit(profiles.examples[:1])
        machine = SGDRegressor(
            "epsilon_insensitive",
            alpha=self.l2,
            epsilon=self.epsilon,
            learning_rate="constant",
            shuffle=False,
            average=True,
        )
        # The cosine of a user's angle plus an item's is a dot product of their cosines and sines.
        user_angles, item_angles = profiles.through(waves.random_weights_)
        users = np.hstack([np.cos(user_angles), -np.sin(user_angles)])
        item_angles += waves.random_offset_
        items = np.hstack([np.cos(item_angles), np.sin(item_angles)]) * (2 / self.factors) ** 0.5
        for _ in range(self.epochs):
            for rows in _shuffled_blocks(len(events.rated), rng):
                plain = profiles.examples[rows]
                features = np.hstack([waves.transform(plain), plain.toarray()])
                machine.partial_fit(features, events.rated.values[rows])
            amplitudes, slopes = np.split(machine.coef_, [self.factors])
            of_users, of_items = profiles.through(slopes)
            biases = Biases(of_users, of_items + machine.intercept_)
            yield Estimate(biased(users * np.tile(amplitudes, 2), items, biases))


class Mlp(Regressor):
    hidden: list[Annotated[int, Field(ge=1, le=4096)]] = Field([32, 16], min_length=1, max_length=8)
    epochs: int = Field(15, ge=1)
    learning_rate: float = Field(0.002, gt=0)
    l2: float = Field(0.3, ge=0)

    search_space: ClassVar[dict[str, Any]] = {
        "learning_rate": {"low": 0.0005, "high": 0.01, "log": True},
        "l2": {"low": 0.01, "high": 3, "log": True},
    }

    def estimates(
        self, events: Interactions, baseline: Biases, runtime: Runtime
    ) -> Iterator[Estimate]:
        from sklearn.neural_network import MLPRegressor

        profiles = Profiles.of(events, rng := np.random.default_rng(runtime.seed))
        network = MLPRegressor(
            hidden_layer_sizes=self.hidden,
            alpha=self.l2,
            learning_rate_init=self.learning_rate,
            shuffle=False,
            random_state=runtime.seed,
        )
        for _ in range(self.epochs):
            for rows in _shuffled_blocks(len(events.rated), rng):
                try:
                    network.partial_fit(
                        profiles.examples[rows].toarray(), events.rated.values[rows]
                    )
                except ValueError:
                    raise RecmillError("mlp diverged; lower its `learning_rate`") from None
            weights, biases = (
                [a.copy() for a in each] for each in (network.coefs_, network.intercepts_)
            )
            users, items = profiles.through(weights[0])
            scorer = JoinedVectors(users + biases[0], items, Perceptron(weights[1:], biases[1:]))
            yield Estimate(scorer, float(network.loss_))


def _shuffled_blocks(count: int, rng: np.random.Generator) -> list[np.ndarray]:
    return np.array_split(rng.permutation(count), -(-count // _BLOCK_ROWS))
