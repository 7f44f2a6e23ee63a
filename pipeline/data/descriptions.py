"""Metadata as models use it: by code, as sparse features or as phrases."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from pipeline.data.events import CATEGORY, NUMBER, described_by
from pipeline.data.ragged import Ragged
from pipeline.data.text import phrases
from pipeline.errors import RecmillError, unknown

_GENRE_LIKE = ("genre", "categor", r"(?<![a-z])class", r"(?<![a-z])tag")
_NUMBER_BANDS = 10


def _nothing_about(side: str) -> pd.DataFrame:
    return pd.DataFrame(columns=[side, "title"], dtype="str")


def listed_values(cells: pd.Series) -> pd.Series:
    """Each value of a column of categories, under the number of its row."""
    cells = cells.reset_index(drop=True).dropna().astype("str")
    return cells.str.split("|").explode().astype("str").str.strip()


def filterable(table: pd.DataFrame) -> pd.DataFrame:
    return table[described_by(table, CATEGORY, NUMBER)].reset_index(drop=True)


@dataclass(frozen=True)
class Metadata:
    """Tables as `read_metadata` gives them, and a folder in which to keep their text's vectors."""

    items: pd.DataFrame = field(default_factory=lambda: _nothing_about("item"))
    users: pd.DataFrame = field(default_factory=lambda: _nothing_about("user"))
    vectors: Path | None = None
    # The time zone of the events' `time.hour` and `time.weekday`.
    timezone: str = "UTC"


@dataclass(frozen=True)
class Descriptions:
    """What `table` says of the items or users whose ids, in the order of their codes, are `ids`."""

    table: pd.DataFrame = field(default_factory=lambda: _nothing_about("item"))
    ids: pd.Index = field(default_factory=lambda: pd.Index([], dtype="str"))
    vectors: Path | None = None

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def by_code(self) -> pd.DataFrame:
        return self.table.set_index(self.table.columns[0]).reindex(self.ids)

    @property
    def attributes(self) -> list[str]:
        return [name.removeprefix(CATEGORY) for name in described_by(self.table, CATEGORY)]

    @property
    def genre_attribute(self) -> str | None:
        """Of the attributes with values, the one that is named most like genres, or the first."""
        filled = [name for name in self.attributes if self.by_code[CATEGORY + name].notna().any()]
        like = [name for word in _GENRE_LIKE for name in filled if re.search(word, name.lower())]
        return next(iter([*like, *filled]), None)

    def values_of(self, attribute: str) -> tuple[sparse.csr_array, pd.Index]:
        """Codes by the attribute's values, with a 1 for each that applies; and those values."""
        if attribute not in self.attributes:
            raise RecmillError(unknown("attribute", attribute, self.attributes))
        listed = listed_values(self.by_code[CATEGORY + attribute]).str.casefold()
        codes, names = listed.factorize(sort=True)
        lists = Ragged.from_pairs(listed.index.to_numpy(np.int64), codes, len(self))
        return lists.indicator(len(names)), names

    @cached_property
    def features(self) -> sparse.csr_array:
        """Codes by features: category values and tenths of numbers, if two or more share them."""
        parts = [self.values_of(attribute)[0] for attribute in self.attributes]
        for name in described_by(self.table, NUMBER):
            shares = self.by_code[name].rank(pct=True, method="min").to_numpy()
            rows = np.flatnonzero(~np.isnan(shares))
            bands = np.ceil(shares[rows] * _NUMBER_BANDS).astype(np.int64) - 1
            parts.append(Ragged.from_pairs(rows, bands, len(self)).indicator(_NUMBER_BANDS))
        matrix = sparse.hstack([sparse.csr_array((len(self), 0)), *parts], "csr", np.float32)
        return matrix[:, np.flatnonzero(matrix.sum(axis=0) > 1)]

    @cached_property
    def texts(self) -> pd.DataFrame:
        return phrases(self.table)

    @property
    def has_text(self) -> bool:
        return bool((self.texts != "").any(axis=None))
