"""Learning a blend's ranker from held-out events."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy import optimize

from pipeline.data.interactions import Queries
from pipeline.data.ragged import Ragged
from pipeline.data.sorting import changes
from pipeline.models.base import Runtime
from pipeline.models.scorers.blended import Ranker
from pipeline.models.scorers.candidates import COLUMNS_OF_A_RETRIEVER, Retrieval
from pipeline.models.topk import blocks

if TYPE_CHECKING:
    from pipeline.models.blend import Blend

_MOST_QUERIES = 30_000
_PATIENCE = 20
# Trees are added while they help one user in this many, who is kept out of their growing.
_ONE_IN = 5
_LINEAR_L2 = 3.0


@dataclass(frozen=True)
class Examples:
    """The candidates of the queries that have a target among them, query by query."""

    queries: np.ndarray
    owners: np.ndarray
    features: np.ndarray
    is_target: np.ndarray
    n_retrievers: int

    @classmethod
    def gather(
        cls, retrieval: Retrieval, queries: Queries, targets: Ragged, owners: np.ndarray, seed: int
    ) -> Self:
        chosen = np.sort(np.random.default_rng(seed).permutation(len(queries))[:_MOST_QUERIES])
        n_items, parts = len(retrieval.standing), []
        for block in blocks(max(1, len(chosen)), n_items):
            found = retrieval(queries[asked := chosen[block]])[0]
            rows, items = targets[asked].pairs()
            wanted = (rows * n_items + items)[items >= 0]
            is_target = np.isin(found.rows * n_items + found.items, wanted)
            kept = np.isin(found.rows, found.rows[is_target])
            parts.append((asked[found.rows[kept]], found.features[kept], is_target[kept]))
        numbers, features, is_target = map(np.concatenate, zip(*parts, strict=True))
        return cls(numbers, owners[numbers], features, is_target, len(retrieval.retrievers))

    def __getitem__(self, rows: np.ndarray) -> Self:
        columns = self.queries, self.owners, self.features, self.is_target
        queries, owners, features, is_target = (column[rows] for column in columns)
        return type(self)(queries, owners, features, is_target, self.n_retrievers)

    @property
    def starts(self) -> np.ndarray:
        return np.flatnonzero(changes(self.queries))

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts, append=len(self.queries))


def learn(examples: Examples, settings: "Blend", runtime: Runtime) -> Ranker:
    """Trees alone need many thousands of queries to match one good retriever, so a sum starts."""
    standard = slice(0, examples.n_retrievers * COLUMNS_OF_A_RETRIEVER, COLUMNS_OF_A_RETRIEVER)
    if not len(examples.queries):
        alike = np.zeros(examples.features.shape[1])
        alike[standard] = 1
        return Ranker(alike.tolist(), b"", alike[standard].tolist())
    linear = _likeliest_weights(examples, slice(None))
    fusion = _likeliest_weights(examples, standard).clip(1e-3)
    return Ranker(linear.tolist(), _trees(examples, linear, settings, runtime), fusion.tolist())


def _likeliest_weights(examples: Examples, columns: slice) -> np.ndarray:
    """Of a softmax over each query's candidates."""
    starts, sizes = examples.starts, examples.sizes
    scales = examples.features[:, columns].std(axis=0, dtype=np.float64).clip(1e-3)
    features = examples.features[:, columns] / scales
    targets = examples.is_target / np.add.reduceat(examples.is_target, starts).repeat(sizes)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = features @ weights
        logits -= np.maximum.reduceat(logits, starts).repeat(sizes)
        logits -= np.log(np.add.reduceat(np.exp(logits), starts)).repeat(sizes)
        value = _LINEAR_L2 * weights @ weights - targets @ logits
        gradient = 2 * _LINEAR_L2 * weights + (np.exp(logits) - targets) @ features
        return value / len(starts), gradient / len(starts)

    found = optimize.minimize(loss, np.zeros(len(scales)), jac=True, method="L-BFGS-B", tol=1e-5)
    return found.x / scales


def _trees(examples: Examples, linear: np.ndarray, settings: "Blend", runtime: Runtime) -> bytes:
    """Burges, "From RankNet to LambdaRank to LambdaMART: An Overview", 2010."""
    is_judge = np.unique(examples.owners, return_inverse=True)[1] % _ONE_IN == _ONE_IN - 1
    if not (settings.trees and is_judge.any()):
        return b""
    import lightgbm

    options = {
        "objective": "lambdarank",
        "metric": "ndcg",
        "eval_at": [20],
        "learning_rate": settings.learning_rate,
        "num_leaves": settings.leaves,
        "min_data_in_leaf": settings.leaf_size,
        "lambda_l2": 10,
        "feature_fraction": 0.7,
        "max_bin": 63,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": runtime.threads,
        "seed": runtime.seed % 2**31,
        "verbosity": -1,
    }
    grown, judged = (
        lightgbm.Dataset(
            part.features, part.is_target, group=part.sizes, init_score=part.features @ linear
        )
        for part in (examples[~is_judge], examples[is_judge])
    )
    stop = lightgbm.early_stopping(_PATIENCE, verbose=False)
    booster = lightgbm.train(options, grown, settings.trees, [judged], callbacks=[stop])
    return booster.model_to_string().encode()
