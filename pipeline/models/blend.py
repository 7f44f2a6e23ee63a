"""Two stages: other models put candidates forward, and a learned ranker orders them."""

from collections import deque
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator
from scipy import sparse

from pipeline.data.interactions import Interactions, Queries
from pipeline.data.ragged import Ragged
from pipeline.models.base import Epoch, Model, Need, Runtime
from pipeline.models.popularity import Popularity
from pipeline.models.recipe import Recipe
from pipeline.models.registry import BLEND
from pipeline.models.scorers.base import Route
from pipeline.models.scorers.blended import Blended
from pipeline.models.scorers.candidates import Retrieval
from pipeline.strict import refuse

_HELD_OUT_SHARE = 0.1


class Blend(Model):
    retrievers: list[Recipe] = Field(
        default_factory=lambda: [Recipe.of(name, {"recency": 1}) for name in ("item-knn", "gf-cf")],
        min_length=1,
        max_length=16,
    )
    candidates: int = Field(50, ge=1, le=500)
    trees: int = Field(300, ge=0)
    learning_rate: float = Field(0.05, gt=0)
    leaves: int = Field(7, ge=2, le=1024)
    leaf_size: int = Field(300, ge=1)

    served_with: ClassVar[tuple[str, ...]] = ("lightgbm",)
    search_space: ClassVar[dict[str, Any]] = {
        "learning_rate": {"low": 0.02, "high": 0.2, "log": True},
        "leaves": {"low": 4, "high": 64, "log": True},
        "leaf_size": {"low": 30, "high": 3000, "log": True},
    }

    @model_validator(mode="after")
    def _retrievers_build(self) -> Self:
        for number, recipe in enumerate(self.retrievers):
            if recipe.model == BLEND:
                raise refuse(("retrievers", number), "a blend cannot hold another")
            recipe.build()
        return self

    def wants(self) -> tuple[Need, ...]:
        return tuple(need for recipe in self.retrievers for need in recipe.build().wants())

    def train(self, events: Interactions, runtime: Runtime) -> Iterator[Epoch]:
        """With no validation events to hand, the ranker learns on some that are set aside."""
        from pipeline.models.reranking import Examples, learn

        aside = _set_aside(events, np.random.default_rng(runtime.seed))
        rest, later = events[~aside], events[aside]
        users, first, owners = np.unique(later.users, return_index=True, return_inverse=True)
        history = rest.histories[users]
        context = {name: codes[first] for name, codes in later.context.items()}
        queries = Queries(users, history, context, None if runtime.repeats else history)
        targets = Ragged.from_pairs(owners, later.items, len(users))
        retrieval = self.retrieval(rest, self.fitted_retrievers(rest, runtime), runtime)
        ranker = learn(
            Examples.gather(retrieval, queries, targets, users, runtime.seed), self, runtime
        )
        retrieval = self.retrieval(events, self.fitted_retrievers(events, runtime), runtime)
        yield Epoch(Blended(retrieval, ranker))

    def fitted_retrievers(self, events: Interactions, runtime: Runtime) -> list[Route]:
        return [
            Route(recipe.model, deque(recipe.build().train(events, runtime), 1)[0].scorer)
            for recipe in self.retrievers
        ]

    def retrieval(self, events: Interactions, routes: list[Route], runtime: Runtime) -> Retrieval:
        """`routes` are the retrievers, fitted on `events`."""
        n_items = max(route.scorer.n_items for route in routes)
        measures = [
            Popularity(half_life=days).counts(events, runtime.repeats) for days in (None, 14)
        ]
        counts = np.bincount(events.items, minlength=events.n_items).clip(1)
        # How late in their users' histories an item comes, and how often they come back to it.
        measures.append(np.bincount(events.items, 1 / (1 + events.ages()), events.n_items) / counts)
        measures.append(counts / events.matrix.sum(axis=0).clip(1))
        percentiles = pd.DataFrame(np.column_stack(measures)).rank(pct=True).to_numpy(np.float32)
        standing = np.pad(percentiles, ((0, n_items - events.n_items), (0, 0)))
        recency = 0.0 if events.steps is None else 1.0
        return Retrieval(routes, self.candidates, standing, _traits(events, n_items), recency)


def _set_aside(events: Interactions, rng: np.random.Generator) -> np.ndarray:
    """Each user's last basket or, with no order, a share of their events; never all of them."""
    if events.steps is not None:
        return (events.ages() == 0) & (events.earlier.lengths > 0)
    aside = rng.random(len(events)) < _HELD_OUT_SHARE
    aside[events.histories.starts] = False
    return aside


def _traits(events: Interactions, n_items: int) -> sparse.csr_array:
    """Items' features, the rarer the weightier, in rows of unit length."""
    features = events.about_items.features[:n_items]
    rarity = np.log(n_items / features.sum(axis=0).clip(1))
    features = features @ sparse.diags_array(rarity)
    lengths = np.sqrt((features**2).sum(axis=1)).clip(1e-6)
    return (sparse.diags_array(1 / lengths) @ features).tocsr().astype(np.float32)
