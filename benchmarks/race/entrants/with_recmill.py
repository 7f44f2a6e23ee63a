"""recmill, through `pipeline.fit` and `recommend_all`."""

from collections.abc import Iterator
from importlib import import_module

import numpy as np
import pandas as pd

import pipeline
import pipeline.notebook
from benchmarks.race.entrants.job import Job, K, Lists, enter, read_table
from pipeline.data.frames import from_table
from pipeline.evaluation.cases import Cases
from pipeline.evaluation.metrics import mean_score
from pipeline.evaluation.names import Metric
from pipeline.models.neural.settings import TorchModel
from pipeline.models.registry import MODELS, model_class
from pipeline.models.scorers.vectors import FoldIn
from pipeline.recommender import Recommender


def fitted(job: Job, model: str) -> Recommender:
    events = job.events()
    with job.untimed():
        if "order" in model_class(model).needs:
            events["time"] = np.arange(len(events))
        if issubclass(model_class(model), TorchModel):
            # The peers' imports are not timed either.
            import_module("torch")
    return pipeline.fit(
        events, model, seed=job.seed, threads=job.threads, device="cpu", **job.settings
    )


def fit(job: Job) -> Iterator[Lists]:
    model = fitted(job, job.work)
    yield lambda _: model.recommend_all(K)


_SHARED: list[Recommender] = []


def _shared_als(job: Job) -> Recommender:
    """One whose vectors the peer gets too."""
    if not _SHARED:
        _SHARED.append(fitted(job, "als"))
        contents = _SHARED[0].contents
        scorer = contents.own_route.scorer
        assert isinstance(scorer, FoldIn)
        np.savez(
            job.vectors,
            users=scorer.user_vectors,
            items=scorer.item_vectors,
            user_ids=contents.users.ids.astype(int),
            item_ids=contents.items.ids.astype(int),
        )
    return _SHARED[0]


def top_10(job: Job) -> Iterator[Lists]:
    model = _shared_als(job)
    job.start()
    lists = model.recommend_all(K)
    yield lambda users: lists[lists["user"].astype(int).isin(users)]


def evaluation(job: Job) -> Iterator[Lists]:
    model, events = _shared_als(job), job.events()
    both = pd.concat([events.assign(weight=1), read_table(job.held_out).assign(weight=2)])
    both = from_table(both, "basket", [])
    known, held_out = (both[both["weight"] == part].drop(columns="weight") for part in (1, 2))
    cases = Cases.build(model.contents, known, held_out, held_out[:0])
    job.start()
    job.said = mean_score(model, cases, Metric("ndcg", K))
    yield lambda users: next(top_10(job))(users)


if __name__ == "__main__":
    enter(dict.fromkeys(MODELS, fit) | {"top-10": top_10, "evaluation": evaluation})
