"""RecTools."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from pytorch_lightning import Trainer, seed_everything
from rectools.dataset import Dataset
from rectools.models import EASEModel, SASRecModel

from benchmarks.race.entrants.job import Job, K, Lists, enter


def dataset_of(events: pd.DataFrame) -> Dataset:
    """The rows are in order, which their made-up times keep."""
    times = np.arange(len(events)).astype("datetime64[s]")
    columns = {"user_id": events["user"], "item_id": events["item"], "datetime": times}
    return Dataset.construct(pd.DataFrame(columns | {"weight": 1.0}))


def lists_of(model: Any, dataset: Dataset, users: np.ndarray) -> pd.DataFrame:
    lists = model.recommend(users, dataset, K, filter_viewed=True, on_unsupported_targets="ignore")
    return lists.rename(columns={"user_id": "user", "item_id": "item"})


def ease(job: Job) -> Iterator[Lists]:
    dataset = dataset_of(job.events())
    yield partial(lists_of, EASEModel(**job.settings).fit(dataset), dataset)


def sasrec(job: Job) -> Iterator[Lists]:
    settings = dict(job.settings)
    every, precision = settings.pop("scored_every"), settings.pop("precision")

    def trainer() -> Trainer:
        quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar"], False)
        return Trainer(accelerator="cpu", precision=precision, enable_model_summary=False, **quiet)

    seed_everything(0)
    dataset, model = dataset_of(job.events()), SASRecModel(get_trainer_func=trainer, **settings)
    while True:
        model.fit_partial(dataset, min_epochs=every, max_epochs=every)
        yield partial(lists_of, model, dataset)


if __name__ == "__main__":
    enter({"ease": ease, "sasrec": sasrec})
