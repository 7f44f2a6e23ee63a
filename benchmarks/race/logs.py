"""The races' data: each set as training, validation and test events, each user's in order."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.datasets import files_like
from benchmarks.generated import TWENTY_MILLION, generated_log

_MOST_SCORED_USERS = 30_000

Parts = tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]


@dataclass(frozen=True)
class Log:
    """Pairs of files: what is fitted, and what is held out."""

    name: str
    validation: tuple[str, str]
    test: tuple[str, str]


def written(name: str, folder: Path) -> Log:
    train, validation, test = _PARTS[name]()

    def pair(part: str, fitted: pd.DataFrame, held_out: pd.DataFrame) -> tuple[str, str]:
        # implicit has no place for an event whose user or item it has not seen.
        for side in ("user", "item"):
            held_out = held_out[held_out[side].isin(fitted[side].unique())]
        users = held_out["user"].drop_duplicates().sample(frac=1, random_state=0)
        held_out = held_out[held_out["user"].isin(users[:_MOST_SCORED_USERS])]
        paths = str(folder / f"{name} {part} fitted.npz"), str(folder / f"{name} {part}.npz")
        for path, table in zip(paths, (fitted, held_out), strict=True):
            np.savez(path, user=table["user"], item=table["item"])
        return paths

    earlier = pd.concat([train, validation]).sort_index()
    return Log(name, pair("validation", train, validation), pair("test", earlier, test))


def movielens_1m() -> pd.DataFrame:
    return _lists("ml-1m-sasrec/ml-1m.txt")


def _lists(pattern: str) -> pd.DataFrame:
    lines = [line.split() for line in files_like(pattern)[0].read_text().splitlines()]
    rows = [(int(user), int(item)) for user, *items in lines for item in items]
    return pd.DataFrame(rows, columns=["user", "item"])


def _leave_one_out(log: pd.DataFrame) -> Parts:
    later = log.groupby("user").cumcount(ascending=False)
    return log[later > 1], log[later == 1], log[later == 0]


def _movielens_100k() -> Parts:
    log = pd.read_csv(*files_like("ml-100k/u.data"), sep="\t", names=["user", "item", "_", "time"])
    return _leave_one_out(log.sort_values("time", kind="stable", ignore_index=True))


def _gowalla() -> Parts:
    log = _lists("gowalla/train.txt")
    validation = log.sample(frac=0.1, random_state=0)
    return log.drop(validation.index), validation, _lists("gowalla/test.txt")


_PARTS: dict[str, Callable[[], Parts]] = {
    "ML-100K": _movielens_100k,
    "ML-1M": lambda: _leave_one_out(movielens_1m()),
    "Gowalla": _gowalla,
    "Beauty": lambda: _leave_one_out(_lists("amazon-beauty/Beauty.txt")),
    "20M": lambda: _leave_one_out(generated_log(*TWENTY_MILLION).drop_duplicates(["user", "item"])),
}
