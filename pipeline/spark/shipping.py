"""A model on the executors: without histories on its way there, and then with a bucket's."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from pipeline.data.interactions import Queries
from pipeline.data.ragged import Ragged
from pipeline.data.vocabulary import Vocabulary
from pipeline.models.scorers.base import Deferred
from pipeline.models.tables import Machine
from pipeline.recommender import Recommender
from pipeline.saved import Contents
from pipeline.spark.corpus import Coding


@dataclass(frozen=True)
class Shipped:
    contents: Contents
    coding: Coding

    @classmethod
    def of(cls, model: Recommender, coding: Coding) -> Self:
        """Only a rating model has a row for each user, and so needs their ids."""
        users = model.contents.users if model.rates else Vocabulary([])
        routes = [
            replace(route, scorer=route.scorer.fitted)
            if isinstance(route.scorer, Deferred)
            else route
            for route in model.contents.routes
        ]
        none = Ragged.empty(0)
        bare = replace(model.contents, routes=routes, users=users, histories=none, passed=none)
        return cls(bare, coding)

    def for_bucket(self, events: pd.DataFrame) -> Recommender:
        own, contents = self.coding.corpus(events), self.contents
        users = contents.users.extended(pd.Series(own.users.ids))
        places, n_items = own.users.encode_column(pd.Series(users.ids)), len(contents.items)
        n_fitted = contents.n_fitted_users if len(contents.users) else own.interactions.n_users
        contents = replace(
            contents,
            users=users,
            n_fitted_users=n_fitted,
            histories=own.histories.below(n_items).lookup(places),
            passed=own.passed.below(n_items).lookup(places),
        )
        return _OfBucket(contents, places >= 0).on(Machine(threads=1))


class _OfBucket(Recommender):
    def __init__(self, contents: Contents, is_here: np.ndarray) -> None:
        super().__init__(contents)
        self._is_here = is_here

    def returning_users(self) -> Queries:
        everyone = super().returning_users()
        return everyone[self._is_here[everyone.users]]
