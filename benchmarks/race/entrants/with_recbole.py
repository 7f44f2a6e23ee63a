"""RecBole. It reads only its own files, and the writing of that one is not timed."""

import sys
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.model.general_recommender import LightGCN
from recbole.trainer import Trainer
from recbole.utils import init_seed

from benchmarks.race.entrants.job import Job, K, Lists, as_lists, enter


def lightgcn(job: Job) -> Iterator[Lists]:
    events = job.events()
    with job.untimed():
        Path("log").mkdir(exist_ok=True)
        header = ["user_id:token", "item_id:token"]
        events[["user", "item"]].to_csv("log/log.inter", sep="\t", header=header, index=False)
    # Every event that it is given is for training.
    options = {"data_path": ".", "use_gpu": False, "eval_args": {"split": {"RS": [1, 0, 0]}}}
    arguments, sys.argv = sys.argv, sys.argv[:1]
    config, sys.argv = Config("LightGCN", "log", config_dict=options | job.settings), arguments
    init_seed(0, reproducibility=False)
    batches = data_preparation(config, dataset := create_dataset(config))[0]
    trainer = Trainer(config, model := LightGCN(config, batches._dataset))

    def lists(users: np.ndarray) -> pd.DataFrame:
        with torch.no_grad():
            of_users, of_items = (vectors.numpy() for vectors in model.forward())
        scores = of_users @ of_items.T
        scores[dataset.inter_matrix().nonzero()] = scores[:, 0] = -np.inf
        best = np.argsort(-scores[dataset.token2id("user_id", users.astype(str))])[:, :K]
        return as_lists(users, dataset.id2token("item_id", best))

    for epoch in count():
        trainer._train_epoch(batches, epoch)
        yield lists


if __name__ == "__main__":
    enter({"lightgcn": lightgcn})
