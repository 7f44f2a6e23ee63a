"""implicit, with BLAS on one thread as its documentation asks."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from implicit.cpu.als import AlternatingLeastSquares
from implicit.cpu.bpr import BayesianPersonalizedRanking
from implicit.evaluation import ranking_metrics_at_k
from implicit.nearest_neighbours import CosineRecommender
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks.race.entrants.job import Job, K, Lists, as_lists, enter, read_table


class Coded:
    def __init__(self, events: pd.DataFrame) -> None:
        (rows, self.users), (columns, self.items) = (
            events[n].factorize() for n in ("user", "item")
        )
        self.matrix = self._ones(rows, columns)

    def of(self, events: pd.DataFrame) -> sparse.csr_matrix:
        return self._ones(
            self.users.get_indexer(events["user"]), self.items.get_indexer(events["item"])
        )

    def lists(self, model: Any, users: np.ndarray) -> pd.DataFrame:
        rows = self.users.get_indexer(users)
        return as_lists(
            users, self.items.to_numpy()[model.recommend(rows, self.matrix[rows], K)[0]]
        )

    def _ones(self, rows: np.ndarray, columns: np.ndarray) -> sparse.csr_matrix:
        shape = len(self.users), len(self.items)
        return sparse.csr_matrix((np.ones(len(rows), np.float32), (rows, columns)), shape)


def fit(kind: Any, job: Job) -> Iterator[Lists]:
    seed = {} if kind is CosineRecommender else {"random_state": job.seed}
    coded, model = Coded(job.events()), kind(num_threads=job.threads, **seed, **job.settings)
    model.fit(coded.matrix, show_progress=False)
    yield partial(coded.lists, model)


def _with_given_vectors(job: Job) -> tuple[Coded, Any]:
    events = job.events()
    with job.untimed():
        threadpool_limits(job.settings["blas_threads"], "blas")
        coded, given = Coded(events), np.load(job.vectors)
        model = AlternatingLeastSquares(given["users"].shape[1], num_threads=job.threads)
        model.user_factors = given["users"][pd.Index(given["user_ids"]).get_indexer(coded.users)]
        model.item_factors = given["items"][pd.Index(given["item_ids"]).get_indexer(coded.items)]
    return coded, model


def top_10(job: Job) -> Iterator[Lists]:
    coded, model = _with_given_vectors(job)
    best = model.recommend(np.arange(len(coded.users)), coded.matrix, K)[0]
    lists = as_lists(coded.users.to_numpy(), coded.items.to_numpy()[best])
    yield lambda users: lists[lists["user"].isin(users)]


def evaluation(job: Job) -> Iterator[Lists]:
    coded, model = _with_given_vectors(job)
    with job.untimed():
        held_out = coded.of(read_table(job.held_out))
    job.said = ranking_metrics_at_k(model, coded.matrix, held_out, K, False, job.threads)["ndcg"]
    yield partial(coded.lists, model)


if __name__ == "__main__":
    threadpool_limits(1, "blas")
    enter(
        {
            "als": partial(fit, AlternatingLeastSquares),
            "mf": partial(fit, BayesianPersonalizedRanking),
            "item-knn": partial(fit, CosineRecommender),
            "top-10": top_10,
            "evaluation": evaluation,
        }
    )
