"""Lists of different lengths, such as histories, without a Python object for each."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy import sparse

from pipeline.data.sorting import sorted_order


@dataclass(frozen=True)
class Ragged:
    """Row `r` is `values[starts[r]:ends[r]]`. Rows may overlap, so prefixes cost no memory.

    `details` are numbers that go with the values, such as times; NaN is unknown.
    """

    values: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    details: Mapping[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def from_pairs(
        cls, rows: np.ndarray, values: np.ndarray, n_rows: int, **details: np.ndarray
    ) -> Self:
        """Group `values` by row, keeping their order within each."""
        order = sorted_order(rows) if (rows[1:] < rows[:-1]).any() else slice(None)
        bounds = np.searchsorted(rows[order], np.arange(n_rows + 1))
        details = {name: numbers[order] for name, numbers in details.items()}
        return cls(values[order], bounds[:-1], bounds[1:], details)

    @classmethod
    def of_matrix(cls, matrix: sparse.csr_array) -> Self:
        """Each row's filled columns."""
        return cls(matrix.indices, matrix.indptr[:-1], matrix.indptr[1:])

    @classmethod
    def single(cls, values: np.ndarray) -> Self:
        return cls(values, np.array([0]), np.array([len(values)]))

    @classmethod
    def empty(cls, n_rows: int) -> Self:
        return cls(np.empty(0, np.int64), *np.zeros((2, n_rows), np.int64))

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(self.values, self.starts[rows], self.ends[rows], self.details)

    @property
    def lengths(self) -> np.ndarray:
        return self.ends - self.starts

    def lookup(self, rows: np.ndarray) -> Self:
        """Like indexing, except that row -1 is empty."""
        if not len(self):
            return self.empty(len(rows))
        starts = self.starts[rows]
        ends = np.where(rows < 0, starts, self.ends[rows])
        return type(self)(self.values, starts, ends, self.details)

    def tail(self, count: int) -> Self:
        """The last `count` values of each row."""
        return replace(self, starts=np.maximum(self.starts, self.ends - count))

    def followed_by(self, others: "Ragged") -> Self:
        """Each row, and then the same row of `others`."""
        rows, values = map(np.concatenate, zip(self.pairs(), others.pairs(), strict=True))
        details = {n: np.concatenate([self.detail(n), others.detail(n)]) for n in self.details}
        return self.from_pairs(rows, values, len(self), **details)

    def below(self, limit: int) -> Self:
        """Without the values of `limit` or more."""
        rows, values = self.pairs()
        kept = values < limit
        details = {name: self.detail(name)[kept] for name in self.details}
        return self.from_pairs(rows[kept], values[kept], len(self), **details)

    def with_rows(self, rows: np.ndarray, others: Self) -> Self:
        """A copy in which `rows` are those of `others`."""
        starts, ends, shift = self.starts.copy(), self.ends.copy(), len(self.values)
        starts[rows], ends[rows] = others.starts + shift, others.ends + shift
        details = {n: np.concatenate([d, others.details[n]]) for n, d in self.details.items()}
        return type(self)(np.concatenate([self.values, others.values]), starts, ends, details)

    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """Every (row, value), row by row."""
        return np.arange(len(self)).repeat(self.lengths), self.values[self.places()]

    def places(self) -> np.ndarray:
        """Where in `values` each of `pairs` lies."""
        lengths = self.lengths
        shifts = (self.ends - lengths.cumsum()).repeat(lengths)
        return shifts + np.arange(len(shifts))

    def detail(self, name: str) -> np.ndarray:
        """In the order of `pairs`."""
        if name not in self.details:
            return np.full(self.lengths.sum(), np.nan)
        return self.details[name][self.places()]

    def last(self, nth: int = 1) -> np.ndarray:
        """Each row's `nth` value from its end, or -1 for a row that is too short."""
        last = np.full(len(self), -1)
        filled = self.lengths >= nth
        last[filled] = self.values[self.ends[filled] - nth]
        return last

    def summed(self, n_values: int, weights: np.ndarray | float = 1) -> sparse.csr_array:
        """A matrix of rows by values, which adds up the `weights` of `pairs`."""
        rows, values = self.pairs()
        order = sorted_order(rows, values)
        amounts = np.full(len(rows), weights, np.float32)[order]
        return self._matrix(amounts, values[order], n_values)

    def indicator(self, n_values: int) -> sparse.csr_array:
        """A matrix with a 1 where a row holds a value, however often it does."""
        cells = (np.arange(len(self)) << 32).repeat(self.lengths)
        cells += self.values[self.places()]
        cells.sort()
        # The low half of a cell is its value.
        matrix = self._matrix(np.ones(len(cells), np.float32), cells.astype(np.int32), n_values)
        matrix.data[:] = 1
        return matrix

    def _matrix(self, amounts: np.ndarray, values: np.ndarray, n_values: int) -> sparse.csr_array:
        """Each row's `values` are sorted, which would take SciPy several times as long."""
        offsets = np.append(0, self.lengths.cumsum()).astype(
            sparse.get_index_dtype(maxval=len(values))
        )
        columns = values.astype(offsets.dtype, copy=False)
        matrix = sparse.csr_array((amounts, columns, offsets), shape=(len(self), n_values))
        matrix.sum_duplicates()
        return matrix
