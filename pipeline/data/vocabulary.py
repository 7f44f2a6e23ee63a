"""The mapping between external ids and the row numbers that models use."""

from collections.abc import Iterable
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.data.events import codes_of, distinct

UNKNOWN = -1


class Vocabulary:
    def __init__(self, ids: Iterable[str] | pd.Index | pd.Series) -> None:
        self.ids = pd.Index(ids, dtype="str")

    @classmethod
    def by_frequency(cls, column: pd.Series) -> Self:
        """The commonest first, so that breaking a tie by code favours the more popular."""
        codes, ids = codes_of(column)
        return cls.by_counts(ids, np.bincount(codes[codes >= 0], minlength=len(ids)))

    @classmethod
    def by_counts(cls, ids: pd.Index, counts: np.ndarray) -> Self:
        """`ids` are in the order of their text."""
        return cls(ids[np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]])

    def __len__(self) -> int:
        return len(self.ids)

    def extended(self, column: pd.Series) -> Self:
        """This vocabulary, followed by the ids of `column` that it lacks."""
        return type(self)(pd.concat([pd.Series(self.ids), distinct(column)]).unique())

    def encode(self, ids: Iterable[str | None]) -> np.ndarray:
        return np.array([self._codes.get(name, UNKNOWN) for name in ids], dtype=np.int64)

    def encode_column(self, column: pd.Series) -> np.ndarray:
        places, distinct = codes_of(column)
        found = pc.index_in(pa.array(distinct.astype("str")), pa.array(self.ids)).fill_null(UNKNOWN)
        return np.append(found.to_numpy(), UNKNOWN).take(places)

    @cached_property
    def _codes(self) -> dict[str | None, int]:
        return {name: code for code, name in enumerate(self.ids.tolist())}
