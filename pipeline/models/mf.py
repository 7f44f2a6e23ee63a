"""A low-rank factorization of users by items, with item biases.

Rendle et al., "BPR: Bayesian Personalized Ranking from Implicit Feedback", UAI 2009. Threads take
turns at cells that share no user and no item (Gemulla et al., KDD 2011), so a fit is repeatable.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from pipeline.data.interactions import Interactions
from pipeline.models.base import Epoch, Model, Runtime
from pipeline.models.scorers.vectors import USER, Vectors
from pipeline.models.threads import Workers

# Negatives come from a thread's own share of the items, which must not be too small.
_FEWEST_ITEMS_FOR_A_THREAD = 256
_MOST_THREADS = 16
_RUN = 8


class MatrixFactorization(Model):
    factors: int = Field(64, ge=1, le=4096)
    epochs: int = Field(40, ge=1)
    learning_rate: float = Field(0.15, gt=0)
    l2: float = Field(0.02, ge=0)
    negatives: int = Field(5, ge=1, le=1000)
    recency: float = Field(0.4, ge=0, le=4)

    search_space: ClassVar[dict[str, Any]] = {
        "learning_rate": {"low": 0.04, "high": 0.3, "log": True},
        "l2": {"low": 0.003, "high": 0.1, "log": True},
        "negatives": {"low": 1, "high": 16, "log": True},
        "recency": {"low": 0, "high": 0.8},
    }
    to_save_memory: ClassVar[str] = "lower `factors`"

    def train(self, events: Interactions, runtime: Runtime) -> Iterator[Epoch]:
        from pipeline.models.kernels.lanes import in_lanes, laid_in_lanes
        from pipeline.models.kernels.pairs import descend_pairs

        rng, n_items = np.random.default_rng(runtime.seed), events.n_items
        rows, shares = events.examples(runtime.repeats, self.recency)
        offsets = np.searchsorted(events.users[rows], np.arange(events.n_users + 1))
        examples = offsets, events.items[rows].astype(np.uint32), shares / shares.mean()
        users, items = (
            laid_in_lanes((rng.random((count, self.factors), np.float32) - 0.5) / self.factors**0.5)
            for count in (events.n_users, n_items)
        )
        bias, dealt = np.zeros(n_items, np.float32), in_lanes(*items.shape)
        n_shares = max(
            1, min(runtime.threads, _MOST_THREADS, n_items // _FEWEST_ITEMS_FOR_A_THREAD)
        )
        bounds = np.linspace(0, n_items, n_shares + 1).astype(np.int64)

        def descend(cell: tuple[Any, ...], state: tuple[Any, ...]) -> float:
            return descend_pairs(*cell, *examples, *state, self.negatives, runtime.repeats)

        with Workers(n_shares) as each:
            for epoch in range(self.epochs):
                # The items are dealt afresh, so that any may be a negative for any other.
                order, place_of = rng.permutation(n_items), np.empty(n_items, np.uint32)
                place_of[order] = np.arange(n_items)
                items.take(order, axis=0, out=dealt, mode="clip")
                bias = bias[order]
                rate = np.float32(self.learning_rate / (1 + epoch / 10))
                state = place_of, users, dealt, bias, rate, np.float32(self.l2)
                groups = np.array_split(_shuffled_runs(len(users), rng), n_shares)
                total = 0.0
                for turn in range(n_shares):
                    ends = np.roll(bounds[:-1], turn), np.roll(bounds[1:], turn)
                    cells = zip(
                        groups,
                        *ends,
                        rng.integers(2**64, size=n_shares, dtype=np.uint64),
                        strict=True,
                    )
                    total += sum(each(partial(descend, state=state), cells))
                items, bias = dealt.take(place_of, axis=0), bias[place_of]
                fields = {USER: users[:, : self.factors].copy()}
                yield Epoch(Vectors(fields, items[:, : self.factors], bias), total / len(rows))


def _shuffled_runs(count: int, rng: np.random.Generator) -> np.ndarray:
    """Codes in short runs, whose rows lie together in memory."""
    codes = (rng.permutation(-(-count // _RUN))[:, None] * _RUN + np.arange(_RUN)).ravel()
    return codes[codes < count].astype(np.uint32)
