"""The index against exact search, on a generated catalogue of a million clustered items."""

import sys
import time
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.scratch import verdict
from pipeline.answering.answers import Recommendations
from pipeline.data.ragged import Ragged
from pipeline.data.vocabulary import Vocabulary
from pipeline.models.scorers.base import Route
from pipeline.models.scorers.counts import ItemScores
from pipeline.models.scorers.vectors import USER, Vectors
from pipeline.recommender import Recommender
from pipeline.saved import Contents

FILTERS: dict[str, dict[str, Any]] = {
    "no filter": {},
    "half, at random": {"where": {"price": {"max": 500}}},
    "a tenth, at random": {"where": {"price": {"max": 100}}},
    "a thirtieth, at random": {"where": {"price": {"max": 33}}},
    "a hundredth, at random": {"where": {"price": {"max": 10}}},
    "a thousandth, at random": {"where": {"price": {"max": 1}}},
    "one of 20 departments": {"where": {"department": "3"}},
    "five departments": {"where": {"department": list("12345")}},
    "500 allowed ids": {"allow": [f"i{number}" for number in range(0, 25_000, 50)]},
}
_HISTORY = 20


def clustered_catalogue(n_items: int, n_users: int, width: int = 64, seed: int = 0) -> Recommender:
    """Clusters of unequal size, which departments are made of. A user likes three of them."""
    rng, n_clusters = np.random.default_rng(seed), n_items // 500
    centres = rng.standard_normal((n_clusters, width), np.float32)
    sizes = rng.lognormal(size=n_clusters)
    clusters = rng.choice(n_clusters, n_items, p=sizes / sizes.sum())
    items = centres[clusters] + 0.5 * rng.standard_normal((n_items, width), np.float32)
    users = centres[rng.integers(n_clusters, size=(n_users, 3))].mean(axis=1) / width**0.5
    bias = 0.2 * rng.standard_normal(n_items, np.float32)
    had = np.arange(n_users).repeat(_HISTORY), rng.integers(n_items, size=n_users * _HISTORY)
    attributes = {
        "category:department": (clusters % 20).astype(str),
        "number:price": rng.uniform(0, 1000, n_items),
    }
    contents = Contents(
        routes=[
            Route("mf", Vectors({USER: users}, items, bias)),
            Route("popularity", ItemScores(bias)),
        ],
        users=Vocabulary([f"u{number}" for number in range(n_users)]),
        n_fitted_users=n_users,
        histories=Ragged.from_pairs(*had, n_users),
        passed=Ragged.empty(n_users),
        latest={},
        items=Vocabulary([f"i{number}" for number in range(n_items)]),
        titles=np.full(n_items, None),
        attributes=pd.DataFrame(attributes),
        context={},
        repeats=False,
        about={"model": "mf"},
    )
    return Recommender(contents)


def recall(found: list[Recommendations], exact: list[Recommendations]) -> float:
    return float(np.mean([np.isin(b.ids, a.ids).mean() for a, b in zip(found, exact, strict=True)]))


def _timed(model: Recommender, rules: dict[str, Any]) -> tuple[list[Recommendations], np.ndarray]:
    """Of users that the index was not calibrated on, in milliseconds."""
    answers, seconds = [], []
    for number in range(1, 6300, 50):
        start = time.perf_counter()
        answers.append(model.recommend(f"u{number}", **rules))
        seconds.append(time.perf_counter() - start)
    return answers, 1000 * np.array(seconds)


def main() -> None:
    exact, start = clustered_catalogue(1_000_000, 6301, seed=2), time.perf_counter()
    indexed, targets = exact.prepared(), {}
    print(f"Prepared in {time.perf_counter() - start:.1f} s")
    threadpool_limits(1)
    for name, rules in FILTERS.items():
        (ours, times), (theirs, exact_times) = _timed(indexed, rules), _timed(exact, rules)
        median, p99, share = np.median(times), np.quantile(times[1:], 0.99), recall(ours, theirs)
        told = f"{median:.2f} ms (p99 {p99:.2f}, first {times[0]:.0f}, "
        told += f"exact {np.median(exact_times):.1f})"
        targets[f"{name}: recall {share:.3f}, {told}"] = bool(share >= 0.95 and median < 5)
    sys.exit(verdict(targets))


if __name__ == "__main__":
    main()
