"""Long-tailed logs of any size, in which there is something to learn."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

# Events, users and items.
TWENTY_MILLION = 20_000_000, 500_000, 50_000

_TASTES, _OWN_SHARE, _SECONDS = 40, 0.7, 730 * 86_400


def generated_log(events: int, users: int, items: int) -> pd.DataFrame:
    """In order of time. Users' activity is log-normal, and items' popularity follows Zipf's law.

    Each item has one taste and each user two, which bring most of their events and best ratings.
    """
    rng = np.random.default_rng(0)
    activity = rng.lognormal(0, 1, users)
    user = rng.permutation(
        np.arange(users).repeat(rng.multinomial(events, activity / activity.sum()))
    )
    item = (20 * (1 + items / 20) ** rng.random(events) - 20).astype(np.int64)
    tastes = rng.integers(_TASTES, size=(users, 2))[user, rng.integers(2, size=events)]
    is_own = rng.random(events) < _OWN_SHARE
    item = np.where(is_own, item - item % _TASTES + tastes, item) % items
    rating = rng.normal(2.7 + is_own + item % 7 / 10, 0.8).round().clip(1, 5)
    time = 1_700_000_000 + np.sort(rng.integers(_SECONDS, size=events))
    return pd.DataFrame({"user": user, "item": item, "rating": rating, "time": time})


def write_log(target: Path, events: int, users: int, items: int) -> None:
    """As a CSV with no ratings."""
    log = generated_log(events, users, items).drop(columns="rating")
    pyarrow.csv.write_csv(pa.Table.from_pandas(log), target)


def generated_items(items: int) -> pd.DataFrame:
    numbers = pd.Series(np.arange(items))
    genres = "Genre " + (numbers % _TASTES).astype(str)
    titles = genres + ", volume " + numbers.astype(str)
    return pd.DataFrame({"item": numbers, "title": titles, "genre": genres})
