"""One of Surprise's algorithms. Only a pickle could store it, so it is fitted again on loading."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from pipeline.data.interactions import Queries
from pipeline.errors import MachineError, RecmillError
from pipeline.models.scorers.base import Scorer

ALGORITHMS = {
    "baseline": "BaselineOnly",
    "normal": "NormalPredictor",
    "slope-one": "SlopeOne",
    "co-clustering": "CoClustering",
    "knn-basic": "KNNBasic",
    "knn-means": "KNNWithMeans",
    "knn-zscore": "KNNWithZScore",
    "knn-baseline": "KNNBaseline",
    "svd": "SVD",
    "svd++": "SVDpp",
    "nmf": "NMF",
}
_PROBED = 20
_SEEDED = ("co-clustering", "svd", "svd++", "nmf")


def unfitted(algorithm: str, options: dict[str, Any], seed: int) -> Any:
    try:
        made = getattr(import_module("surprise"), ALGORITHMS[algorithm])
    except ImportError:
        raise MachineError("surprise needs `pip install 'recmill[surprise]'`") from None
    usual: dict[str, Any] = {"random_state": seed} if algorithm in _SEEDED else {}
    if algorithm == "baseline" or algorithm.startswith("knn"):
        usual["verbose"] = False
    return made(**usual | options)


@dataclass(frozen=True)
class Refitted(Scorer):
    """It learns `ratings` as they are, and its estimates are then less `mean`, over `spread`."""

    algorithm: str
    options: dict[str, Any]
    seed: int
    users: np.ndarray
    items: np.ndarray
    ratings: np.ndarray
    shape: list[int]
    mean: float = 0
    spread: float = 1

    def __post_init__(self) -> None:
        _ = unfitted(self.algorithm, {}, self.seed)  # Says so if Surprise is missing.
        from surprise import Dataset, Reader

        columns = self.users.tolist(), self.items.tolist(), self.ratings.tolist()
        rows = [(*row, None) for row in zip(*columns, strict=True)]
        data = Dataset(Reader(rating_scale=(self.ratings.min(), self.ratings.max())))
        try:
            fitted = unfitted(self.algorithm, self.options, self.seed)
            fitted.fit(data.construct_trainset(rows))
            tried = [fitted.predict(*row[:2], clip=False).est for row in rows[:_PROBED]]
        except Exception as error:  # It checks none of its options.
            raise RecmillError(f"Surprise could not fit {self.algorithm}: {error!r}") from None
        if not np.isfinite(tried).any():
            raise RecmillError(f"Surprise's {self.algorithm} diverged; lower its learning rate")
        vars(self)["_fitted"] = fitted

    @property
    def n_items(self) -> int:
        return self.shape[1]

    @property
    def n_users(self) -> int:
        return self.shape[0]

    def score(self, queries: Queries) -> np.ndarray:
        cells = np.indices((len(queries), self.n_items)).reshape(2, -1)
        return self.score_pairs(queries, *cells).reshape(len(queries), -1)

    def score_pairs(self, queries: Queries, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        fitted, users = vars(self)["_fitted"], queries.users[rows]
        if self.algorithm == "normal":
            # Surprise would draw from NumPy's global state, and answer differently each time.
            estimates = fitted.trainset.global_mean + fitted.sigma * self._drawn(users, items)
        else:
            pairs = zip(users.tolist(), items.tolist(), strict=True)
            estimates = np.array([fitted.predict(*pair, clip=False).est for pair in pairs])
        estimates = np.where(np.isfinite(estimates), estimates, fitted.trainset.global_mean)
        return ((estimates - self.mean) / self.spread).astype(np.float32)

    def _drawn(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        from pandas.util import hash_array
        from scipy.special import ndtri

        hashes = hash_array(hash_array(users * self.n_items + items) + np.uint64(self.seed))
        return ndtri((hashes / 2**64).clip(1e-9, 1 - 1e-9))
