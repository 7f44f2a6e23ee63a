"""Races of a fixed amount of work. Settings are chosen on validation, and the test is timed."""

import math
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from itertools import product
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.race.entrants.job import K, read_table
from benchmarks.race.results import Result
from benchmarks.race.track import OURS, Track

_ALL = ("ML-100K", "ML-1M", "Gowalla", "Beauty", "20M")
_WITH_TARGETS = ("ML-1M", "Gowalla")


def _runs(data: str) -> int:
    return 1 if data == "20M" else 3


def _race(
    track: Track,
    names: tuple[str, str, str],
    theirs: list[Any],
    ours: Any,
    target: float,
    **job: Any,
) -> Result:
    """`ours` are settings, and `theirs` some of which the quickest count."""
    (work, data, peer), job = names, {"runs": _runs(names[1])} | job
    mine = track.run(OURS, work, track.log(data).test, settings=ours, **job)
    tries = (track.run(peer, work, track.log(data).test, settings=each, **job) for each in theirs)
    other = min(tries, key=lambda outcome: outcome["seconds"])
    aim = target if data in _WITH_TARGETS else None
    result = Result.of(names, other, mine, aim, f"{theirs} / {ours}")
    if work == "top-10":
        same = (np.reshape(mine["lists"], (-1, K)) == np.reshape(other["lists"], (-1, K))).all(1)
        files = track.log(data).test[1], job["vectors"]
        scores, their_scores = (_scores_of(each["lists"], *files) for each in (mine, other))
        # Items whose scores tie, to rounding, may change places.
        as_good = np.allclose(scores, their_scores, rtol=1e-5, atol=1e-7)
        return replace(result, as_good=as_good, notes=f"{same.mean():.3%} of lists are identical")
    if work == "evaluation":
        said = [other["said"], mine["said"]]
        return replace(result, ndcg=said, as_good=math.isclose(said[0], said[1], rel_tol=1e-3))
    return result


def _scores_of(listed: list[int], held_out: str, vectors: str) -> np.ndarray:
    given, users = np.load(vectors), np.unique(read_table(held_out)["user"]).repeat(K)
    of_users = given["users"][pd.Index(given["user_ids"]).get_indexer(users)]
    return (of_users * given["items"][pd.Index(given["item_ids"]).get_indexer(listed)]).sum(axis=1)


def _tuned_races(
    track: Track, work: str, theirs: list[Any], ours: Callable[[Any], list[Any]]
) -> Iterator[Result]:
    """Against implicit. Each side takes its best settings on validation; ours may follow theirs."""

    def best(entrant: str, data: str, choices: list[Any]) -> Any:
        def score(settings: Any) -> float:
            return track.run(entrant, work, track.log(data).validation, settings=settings)["ndcg"]

        return max(choices, key=score) if choices[1:] else choices[0]

    @cache
    def chosen(data: str) -> tuple[Any, Any]:
        return (other := best("implicit", data, theirs)), best(OURS, data, ours(other))

    for data in _ALL:
        # The generated set is too slow to search on.
        other, mine = chosen("Gowalla" if data == "20M" else data)
        yield _race(track, (work, data, "implicit"), [other], mine, 2)


def als(track: Track) -> Iterator[Result]:
    """The same objective and iterations, which implicit chooses."""

    def the_same(other: Any) -> list[Any]:
        # implicit's `alpha` is a cell's whole weight, and ours its excess.
        objective = {"alpha": other["alpha"] - 1, "l2": other["regularization"], "l2_scaling": 0}
        return [{"factors": other["factors"], "epochs": other["iterations"], **objective}]

    theirs = [
        {"factors": 64, "iterations": iterations, "alpha": alpha, "regularization": l2}
        for iterations, alpha, l2 in product((5, 15), (3, 11, 51), (15, 60))
    ]
    return _tuned_races(track, "als", theirs, the_same)


def bpr(track: Track) -> Iterator[Result]:
    """Plain BPR, with one negative."""
    theirs = [
        {"factors": 64, "iterations": 20, "learning_rate": rate, "regularization": l2}
        for rate, l2 in product((0.02, 0.05, 0.12), (0.001, 0.01))
    ]
    ours = [
        {"factors": 64, "epochs": 20, "negatives": 1, "learning_rate": rate, "l2": l2}
        for rate, l2 in product((0.1, 0.2, 0.3), (0.01, 0.02))
    ]
    return _tuned_races(track, "mf", theirs, lambda _: ours)


def item_knn(track: Track) -> Iterator[Result]:
    """Cosines, with 100 neighbours. implicit counts an item among its own, and cannot shrink."""
    ours = [{"neighbors": 100, "shrink": shrink} for shrink in (0, 10)]
    return _tuned_races(track, "item-knn", [{"K": 101}], lambda _: ours)


def ease(track: Track) -> Iterator[Result]:
    """The other sets have too many items for a dense inverse."""
    for data, peer in product(("ML-100K", "ML-1M", "Beauty"), ("RecTools", "LensKit")):
        theirs, runs = [{"regularization": 300}], 1 if data == "Beauty" else 3
        yield _race(track, ("ease", data, peer), theirs, {"l2": 300}, 3, runs=runs)


def lists(track: Track) -> Iterator[Result]:
    """From the same ALS vectors. Evaluation starts from prepared data on both sides."""
    theirs = [{"blas_threads": 1}, {"blas_threads": track.threads}]
    vectors = str(track.scratch / "vectors.npz")
    for (work, target), data in product({"top-10": 2, "evaluation": 3}.items(), _ALL):
        # These take so little time that three runs may all fall in one of the machine's lulls.
        job = {"runs": 9 if data.startswith("ML-") else _runs(data), "vectors": vectors}
        yield _race(track, (work, data, "implicit"), theirs, {}, target, **job)


def first_calls(track: Track) -> Iterator[Result]:
    """No race: a process's first fit on ML-100K, with no compiled kernels and then with them."""
    for work in ("als", "mf", "item-knn", "ease"):
        with TemporaryDirectory() as cache, patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
            cold, cached = (track.run(OURS, work, track.log("ML-100K").test, runs=2) for _ in "12")
        seconds = cold["first_seconds"], cached["first_seconds"], cached["seconds"]
        print(
            "{}: {:.1f} s compiling, {:.2f} s from the cache, {:.2f} s again".format(work, *seconds)
        )
    yield from ()
