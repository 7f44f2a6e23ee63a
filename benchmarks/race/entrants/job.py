"""What every entrant shares: its data, the stopwatch, and the one scorer of all lists."""

import json
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

K = 10

# Gives `user`, `item` and `rank` for at least these users. It is not timed.
Lists = Callable[[np.ndarray], pd.DataFrame]


@dataclass
class Job:
    """`fitted` and `held_out` are files of integer `user` and `item`, in order."""

    work: str
    fitted: str
    held_out: str
    threads: int
    settings: dict[str, Any] = field(default_factory=dict)
    # Each has its own seed. The quickest counts, and the mean of their quality.
    runs: int = 1
    # A file of vectors, which one entrant leaves for another.
    vectors: str = ""
    # For work that yields again and again: it stops after so many yields with no gain, or seconds.
    patience: int = 0
    seconds: float = float("inf")

    def __post_init__(self) -> None:
        self._started, self.seed = 0.0, 0
        # The NDCG that an entrant's own evaluation gave.
        self.said: float | None = None

    def events(self) -> pd.DataFrame:
        with self.untimed():
            return read_table(self.fitted)

    @contextmanager
    def untimed(self) -> Iterator[None]:
        paused = time.perf_counter()
        yield
        self._started += time.perf_counter() - paused

    def start(self) -> None:
        self._started = time.perf_counter()

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self._started


Work = Callable[[Job], Iterator[Lists]]


def read_table(path: str) -> pd.DataFrame:
    return pd.DataFrame(dict(np.load(path)))


def as_lists(users: np.ndarray, items: np.ndarray) -> pd.DataFrame:
    """From a row of `K` items for each user."""
    ranks = np.tile(np.arange(1, K + 1), len(users))
    return pd.DataFrame({"user": np.repeat(users, K), "item": items.ravel(), "rank": ranks})


def ndcg_by_user(lists: pd.DataFrame, held_out: pd.DataFrame) -> pd.Series:
    hits = lists[["user", "item", "rank"]].astype(int).merge(held_out[["user", "item"]])
    counts = held_out.groupby("user").size()
    gains = (1 / np.log2(1 + hits["rank"])).groupby(hits["user"]).sum().reindex(counts.index)
    return gains.fillna(0) / np.cumsum(1 / np.log2(np.arange(K) + 2))[counts.clip(upper=K) - 1]


def enter(works: dict[str, Work]) -> None:
    """Do the job that the first argument describes, and write the outcome to the second."""
    job = Job(**json.loads(sys.argv[1]))
    runs = []
    for seed in range(job.runs):
        job.seed = seed
        runs.append(_best_point(works[job.work], job))
    by_user = np.mean([run["by_user"] for run in runs], axis=0)
    outcome = runs[0] | {
        "seconds": min(run["seconds"] for run in runs),
        "first_seconds": runs[0]["seconds"],
        "by_user": by_user.tolist(),
        "ndcg": by_user.mean(),
        "said": job.said,
    }
    Path(sys.argv[2]).write_text(json.dumps(outcome))


def _best_point(work: Work, job: Job) -> dict[str, Any]:
    held_out, points = read_table(job.held_out), list[dict[str, Any]]()
    job.start()
    for lists_of in work(job):
        point: dict[str, Any] = {"seconds": job.elapsed, "gigabytes": peak_gigabytes()}
        with job.untimed():
            lists = lists_of(held_out["user"].unique())[["user", "item", "rank"]].astype(int)
            by_user = ndcg_by_user(lists, held_out)
            points.append(point | {"ndcg": by_user.mean(), "by_user": by_user.tolist()})
            best = max(points, key=lambda each: each["ndcg"])
        if len(points) - 1 - points.index(best) > job.patience or job.elapsed > job.seconds:
            break
    curve = [[round(point["seconds"], 1), round(point["ndcg"], 4)] for point in points]
    return best | {"curve": curve, "lists": lists.sort_values(["user", "rank"])["item"].tolist()}


def peak_gigabytes() -> float:
    # `ru_maxrss` would start from the parent's.
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e9
