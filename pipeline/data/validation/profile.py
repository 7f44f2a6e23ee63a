"""A small summary of an export, by which the next one is judged. It holds no id."""

import math
from typing import Self

import numpy as np
import pandas as pd
from pydantic import Field

from pipeline.data.events import DAY, distinct, has_dates
from pipeline.data.log import Log
from pipeline.data.settings import DataSettings
from pipeline.data.sorting import changes
from pipeline.data.timeline import newest_plausible
from pipeline.data.validation.endings import FileEndings
from pipeline.data.validation.metadata import MetadataProfile
from pipeline.files import digest
from pipeline.strict import Strict

LENGTH = "of length "

_FEWEST_IDS, _FEWEST_RATINGS = 10, 50
_RARE = 0.01
_MARKS = {"digits": r"\d", "lower case": "[a-z]", "capitals": "[A-Z]", "marks": r"[^a-zA-Z\d]"}


class Ids(Strict):
    """How many distinct ids there are, and how many have each common trait."""

    count: int
    traits: dict[str, int]

    def share(self, trait: str) -> float:
        return self.traits.get(trait, 0) / self.count if self.count >= _FEWEST_IDS else 0

    @classmethod
    def of(cls, column: pd.Series) -> Self:
        ids = distinct(column)
        has = pd.DataFrame({name: ids.str.contains(marks) for name, marks in _MARKS.items()})
        traits = {
            "made of " + " and ".join(has.columns[list(marks)]): int(count)
            for marks, count in has.value_counts().items()
        }
        traits["with leading zeros"] = int(ids.str.fullmatch(r"0\d+").sum())
        traits |= {f"{LENGTH}{size}": int(n) for size, n in ids.str.len().value_counts().items()}
        prefixes = ids[ids.str.fullmatch(r"\D{1,8}\d+")].str.replace(r"\d+$", "", regex=True)
        counts = prefixes.value_counts().head(round(1 / _RARE))
        traits |= {f"beginning {name!r}": int(n) for name, n in counts.items() if n >= _FEWEST_IDS}
        common = {name: n for name, n in sorted(traits.items()) if n > _RARE * len(ids)}
        return cls(count=len(ids), traits=common)


class Scale(Strict):
    """The lowest and highest rating: of nearly all, and of the bulk. A stray one moves neither."""

    count: int
    outer: tuple[float, float]
    inner: tuple[float, float]

    @classmethod
    def of(cls, counts: pd.Series) -> Self:
        """From how often each rating occurs."""
        so_far, count = counts.sort_index().cumsum(), int(counts.sum())

        def ends(cut: float) -> tuple[float, float]:
            skipped = math.ceil(cut * (count - 1))
            low, high = so_far.index[so_far.searchsorted([skipped + 1, count - skipped])]
            return low, high

        return cls(count=count, outer=ends(0.0005), inner=ends(0.02))


class Forms(Strict):
    """How some rows write their ids and ratings."""

    ids: dict[str, Ids]
    ratings: int
    scale: Scale | None

    @classmethod
    def of(cls, rows: pd.DataFrame) -> Self:
        return cls.of_values(rows["user"], rows["item"], rating_counts(rows))

    @classmethod
    def of_values(cls, users: pd.Series, items: pd.Series, ratings: pd.Series) -> Self:
        return cls(
            ids={"user": Ids.of(users), "item": Ids.of(items)},
            ratings=int(ratings.sum()),
            scale=Scale.of(ratings) if ratings.sum() >= _FEWEST_RATINGS else None,
        )


class Profile(Strict):
    # A hash of the settings that the rows were read by.
    reading: str
    rows: int
    unusable: int
    newest: float | None
    # For each day since 1970, its rows and its distinct rows. Without dates, all are on day 0.
    days: dict[int, tuple[int, int]]
    whole: Forms
    newest_day: Forms
    # The remaining fields are absent from older records.
    timezone: str | None = None
    endings: dict[str, FileEndings] = Field(default_factory=dict)
    metadata: dict[str, MetadataProfile] = Field(default_factory=dict)
    # By context field; see `leakage.py`.
    item_dependence: dict[str, float] = Field(default_factory=dict)

    @classmethod
    def of(cls, log: Log, data: DataSettings) -> Self:
        rows = log.rows
        # One timestamp on every row is the export's own, and changes with each export.
        is_dated = has_dates(rows) and rows["time"].min() < rows["time"].max()
        newest = newest_plausible(rows["time"].to_numpy()) if is_dated else None
        whole = Forms.of(rows)
        return cls(
            reading=reading_of(data),
            timezone=data.timezone,
            rows=len(rows),
            unusable=len(log.set_aside),
            newest=newest,
            days={day: counts for day, *counts in rows_by_day(rows, newest).to_numpy().tolist()},
            whole=whole,
            newest_day=whole if newest is None else Forms.of(on_day_of(newest, rows)),
        )


def reading_of(data: DataSettings) -> str:
    columns = data.columns
    return digest(str(data.events), columns.user, columns.item, columns.time, data.timezone)


def rating_counts(rows: pd.DataFrame) -> pd.Series:
    """By their first four digits, so that they are few even where no two are equal."""
    ratings = rows["rating"] if "rating" in rows else pd.Series(dtype=float)
    counts = ratings.value_counts(sort=False)
    unit = 10 ** np.floor(np.log10(np.abs(counts.index.to_numpy()).clip(1e-300)))
    return counts.groupby((counts.index / unit).round(3) * unit).sum()


def on_day_of(moment: float, rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["time"] // DAY == moment // DAY]


def rows_by_day(rows: pd.DataFrame, newest: float | None) -> pd.DataFrame:
    """Each `day`, with its `rows` and its `distinct` ones."""
    days = np.zeros(len(rows)) if newest is None else rows["time"].to_numpy() // DAY
    keys = np.sort((days.astype(np.int64) << 40) + (_fingerprints(rows) >> 24).astype(np.int64))
    begins = np.flatnonzero(changes(keys >> 40))
    counts = {
        "rows": np.diff(begins, append=len(keys)),
        "distinct": np.add.reduceat(changes(keys), begins, dtype=np.int64),
    }
    return pd.DataFrame({"day": keys[begins] >> 40, **counts})


def _fingerprints(rows: pd.DataFrame) -> np.ndarray:
    """Equal for rows with one user, item and moment."""
    users, items = (rows[side].cat.codes.to_numpy(np.int64) for side in ("user", "item"))
    mixed = pd.util.hash_array((users << 32) + items)
    for name in rows.filter(["time", "position"]):
        mixed = pd.util.hash_array(mixed ^ rows[name].to_numpy().view(np.uint64))
    return mixed
