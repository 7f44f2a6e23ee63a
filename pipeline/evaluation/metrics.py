"""Ranking metrics, from the ranks of the targets."""

import numpy as np

from pipeline.evaluation.cases import Cases
from pipeline.evaluation.names import Metric
from pipeline.evaluation.ranking import ranked
from pipeline.recommender import Recommender


def per_query(kind: str, k: int, queries: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """The metric of each query, where target `t` belongs to `queries[t]`, numbered from 0."""
    found = ranks <= k
    n_targets, hits = np.bincount(queries), np.bincount(queries, found)
    match kind:
        case "hr":
            return np.minimum(hits, 1)
        case "recall":
            return hits / n_targets
        case "precision":
            return hits / k
        case "mrr":
            best = np.zeros(len(n_targets))
            np.maximum.at(best, queries, found / ranks)
            return best
        case "ndcg":
            ideal = np.cumsum(1 / np.log2(np.arange(k) + 2))[np.minimum(n_targets, k) - 1]
            return np.bincount(queries, found / np.log2(ranks + 1)) / ideal
    raise ValueError(kind)


class PerUser:
    """Averages a metric over each user's queries, so that every user counts once."""

    def __init__(self, cases: Cases, chosen_targets: np.ndarray | slice = slice(None)) -> None:
        self._chosen = chosen_targets
        asked, self._queries = np.unique(
            cases.targets.pairs()[0][self._chosen], return_inverse=True
        )
        self.users, self._owners = np.unique(cases.owners[asked], return_inverse=True)

    def __call__(self, metric: Metric, ranks: np.ndarray) -> np.ndarray:
        values = per_query(metric.kind, metric.k, self._queries, ranks[self._chosen])
        return np.bincount(self._owners, values) / np.bincount(self._owners)


def mean_score(recommender: Recommender, cases: Cases, metric: Metric) -> float:
    """One metric alone: what tuning and early stopping need after every epoch."""
    ranks = ranked(recommender, cases, metric.k, [metric.sampled])[metric.sampled].ranks
    return float(PerUser(cases)(metric, ranks).mean())
