"""Several files as one log: rows that they share count once, and a re-sent file replaces itself."""

import re
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.data.events import DAY
from pipeline.data.hashing import row_hashes

_EARLIER = re.compile(r"\.earlier-(\d+)(?=\.[^./]*$|$)")
_PAIR = ["user", "item"]
_NEARLY_ALL = 0.9


def earlier_name(path: Path, number: int) -> Path:
    """Where an appended file is kept when another of its name arrives."""
    return path.with_stem(f"{path.stem}.earlier-{number}")


def is_earlier(name: str) -> bool:
    return _EARLIER.search(name) is not None


def version(name: str) -> tuple[str, float]:
    """The name that a file came under, and a number that grows each time it came."""
    found = _EARLIER.search(name)
    return _EARLIER.sub("", name), int(found[1]) if found else np.inf


def replaced(rows: pd.DataFrame, files: pd.Series) -> np.ndarray:
    """Mark the rows that the next file of their file's name tells again."""
    marks = np.zeros(len(rows), dtype=bool)
    if "time" not in rows or not any(map(is_earlier, files.cat.categories)):
        return marks
    places = {str(name): at for name, at in files.groupby(files, observed=True).indices.items()}
    events = rows[[*_PAIR, "time"]]
    for old, new in pairwise(sorted(places, key=version)):
        if version(old)[0] == version(new)[0]:
            marks[places[old]] = _told_again(events.take(places[old]), events.take(places[new]))
    return marks


def _told_again(old: pd.DataFrame, new: pd.DataFrame) -> np.ndarray:
    """The rows of each day that the new file has most of, from where it begins that day.

    It may correct their times or their ids, but not both. What a rolling export left behind stays.
    """
    has_pair = _is_in(old, new, _PAIR)
    if has_pair.mean() > _NEARLY_ALL and _has_other_times(old, new):
        return np.ones(len(old), dtype=bool)
    new = new[new["time"].between(old["time"].min(), old["time"].max())]
    old, new = (each.assign(day=each["time"] // DAY) for each in (old, new))
    # Mere dates, or the one moment at which two files meet, do not tell events apart.
    keys = [[*_PAIR, "day"], *[["time"]] * ((old["time"] % DAY).nunique() > 2)]
    distinct = old.drop_duplicates()  # The old file may have been sent again for being doubled.
    shares = [_is_in(distinct, new, key).groupby(distinct["day"]).mean() for key in keys]
    covered = old["time"] >= old["day"].map(new.groupby("day")["time"].min())
    retold = covered & np.any([old["day"].map(share) > 0.5 for share in shares], axis=0)
    return (retold | (old["time"].isna() & has_pair)).to_numpy()


def _has_other_times(old: pd.DataFrame, new: pd.DataFrame) -> bool:
    """Whether it is of the same period by another clock, as when a time zone is put right."""
    same_period = old["time"].min() <= new["time"].median() <= old["time"].max()
    return same_period and _is_in(old, new, [*_PAIR, "time"]).mean() < 1 - _NEARLY_ALL


def _is_in(old: pd.DataFrame, new: pd.DataFrame, key: list[str]) -> pd.Series:
    """Each new row stands for one old row at most."""
    files = np.repeat([0, 1], [len(old), len(new)])
    return pd.Series(repeated_across(pd.concat([old[key], new[key]]), files)[: len(old)], old.index)


def repeated_across(rows: pd.DataFrame, files: np.ndarray) -> np.ndarray:
    """Mark rows, so that the others hold each one as often as the file that has it most often.

    The copies that stay are those of the file with the highest number in `files`.
    """
    hashes = row_hashes(rows)
    shared = np.flatnonzero(pd.Series(hashes).duplicated(keep=False))
    shared = shared[np.argsort(-files[shared], kind="stable")]
    copies = pd.DataFrame({"hash": hashes[shared], "file": files[shared]})
    copies["nth"] = copies.groupby(["hash", "file"], sort=False).cumcount()
    repeated = np.zeros(len(rows), dtype=bool)
    repeated[shared] = copies.duplicated(["hash", "nth"])
    return repeated
