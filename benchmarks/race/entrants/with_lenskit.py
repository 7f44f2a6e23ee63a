"""LensKit."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from lenskit.data import from_interactions_df
from lenskit.knn.ease import EASEScorer

from benchmarks.race.entrants.job import Job, K, Lists, as_lists, enter


def ease(job: Job) -> Iterator[Lists]:
    data = from_interactions_df(job.events(), user_col="user", item_col="item")
    (scorer := EASEScorer(**job.settings)).train(data)

    def lists(users: np.ndarray) -> pd.DataFrame:
        had = data.interactions().matrix().scipy(layout="csr")[data.users.numbers(users)]
        scores = np.where(had.toarray(), -np.inf, had @ scorer.weights)
        return as_lists(users, data.items.ids()[np.argsort(-scores)[:, :K]])

    yield lists


if __name__ == "__main__":
    enter({"ease": ease})
