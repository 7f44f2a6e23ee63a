"""The time to reach the RMSE of Surprise's SVD and SVD++ on MovieLens 100K's u1, on one thread.

Both sides start from one DataFrame, and get their quickest run. Our number of epochs is the first
that reaches the peer's RMSE, less a margin, on a validation tenth of u1.base.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any

import numpy as np
import pandas as pd
import surprise

import pipeline
from benchmarks.datasets import files_like
from benchmarks.scratch import verdict
from pipeline.recommender import Recommender

_MARGIN = 0.005
# The peer, how often it is timed, and the share of its time that we may take.
_PEERS = {
    "SVD": (partial(surprise.SVD, random_state=0), 9, 0.5),
    "SVD++": (partial(surprise.SVDpp, random_state=0, cache_ratings=True), 3, 0.1),
}


def _theirs(algorithm: Callable[[], Any], events: pd.DataFrame) -> Any:
    data = surprise.Dataset.load_from_df(events, surprise.Reader(rating_scale=(1, 5)))
    return algorithm().fit(data.build_full_trainset())


def _ours(epochs: int, events: pd.DataFrame) -> Recommender:
    return pipeline.fit(events, "mf-rating", epochs=epochs, threads=1)


def _rmse(model: Any, events: pd.DataFrame) -> float:
    if isinstance(model, Recommender):
        predicted = model.predict(events)["rating"].tolist()
    else:
        predicted = [model.predict(user, item).est for user, item, _ in events.to_numpy()]
    return float(np.sqrt(np.mean((events["rating"] - predicted) ** 2)))


def _timed(fit: Callable[[], Any], repeats: int) -> tuple[float, Any]:
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        model = fit()
        seconds.append(time.perf_counter() - start)
    return min(seconds), model


def main() -> None:
    base, test = (
        pd.read_csv(
            *files_like(f"ml-100k/u1.{part}"),
            sep="\t",
            names=["user", "item", "rating"],
            usecols=range(3),
        )
        for part in ("base", "test")
    )
    validation = base.sample(frac=0.1, random_state=0)
    train = base.drop(validation.index)
    print(f"Our first fit, with imports: {_timed(partial(_ours, 1, train), 1)[0]:.2f} s")
    targets = {}
    for name, (algorithm, repeats, share) in _PEERS.items():
        goal = _rmse(_theirs(algorithm, train), validation) - _MARGIN
        epochs = next(n for n in count(1) if n == 30 or _rmse(_ours(n, train), validation) <= goal)
        their_seconds, theirs = _timed(partial(_theirs, algorithm, base), repeats)
        our_seconds, ours = _timed(partial(_ours, epochs, base), 9)
        errors = _rmse(ours, test), _rmse(theirs, test)
        print(f"{name}: {errors[1]:.4f} in {their_seconds:.3f} s; ", end="")
        print(f"mf-rating, {epochs} epochs: {errors[0]:.4f} in {our_seconds:.3f} s")
        target = f"{name}'s RMSE in {share:.0%} of its time: {our_seconds / their_seconds:.1%}"
        targets[target] = errors[0] <= errors[1] and our_seconds <= share * their_seconds
    sys.exit(verdict(targets))


if __name__ == "__main__":
    main()
