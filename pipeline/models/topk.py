"""Choosing each row's best columns, in blocks of bounded size."""

from collections.abc import Iterator

import numpy as np

from pipeline.data.sorting import places_within

_BLOCK_CELLS = 1 << 22
# A row of a small catalogue may still be wide in other ways, such as its features.
_BLOCK_ROWS = 2048
_GROUPS_FOR_A_PLACE, _FEWEST_GROUPS = 8, 256

# Rows, columns and values.
Cells = tuple[np.ndarray, np.ndarray, np.ndarray]


def block_height(n_columns: int, most_rows: int | None = None) -> int:
    """As many rows as hold a few million cells at most."""
    return min(max(1, _BLOCK_CELLS // max(1, n_columns)), most_rows or _BLOCK_ROWS)


def blocks(n_rows: int, n_columns: int, most_rows: int | None = None) -> Iterator[slice]:
    height = block_height(n_columns, most_rows)
    return (slice(start, min(start + height, n_rows)) for start in range(0, n_rows, height))


def top_k(scores: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row, column and rank (from 1) of each row's `k` best cells, row by row.

    Ties go to the lower column. A cell of -inf is never chosen, so a row may get fewer than `k`.
    """
    floors = top_values(peaks(scores, k), k).min(axis=1)
    rows, columns, _ = best_of(reaching(scores, floors, k), k)
    return rows, columns, places_within(rows)


def peaks(scores: np.ndarray, k: int) -> np.ndarray:
    """The largest of each of many groups of columns.

    The `k`th peak is a floor just under a row's `k`th score, at a fraction of the cost.
    """
    n_groups = max(_FEWEST_GROUPS, _GROUPS_FOR_A_PLACE * k)
    if (size := scores.shape[1] // n_groups) < 2:
        return scores
    return np.fmax.reduce(scores[:, : size * n_groups].reshape(-1, size, n_groups), axis=1)


def top_values(scores: np.ndarray, k: int) -> np.ndarray:
    """Each row's `k` largest scores, in no order."""
    cut = max(0, scores.shape[1] - k)
    return np.partition(scores, cut, axis=1)[:, cut:]


def reaching(scores: np.ndarray, floors: np.ndarray, k: int) -> Cells:
    """The cells at or above their row's floor. Of many that are just at it, the first `k`."""
    floors = np.maximum(floors, np.finfo(scores.dtype).min)[:, None]
    chosen = scores >= floors
    if np.count_nonzero(chosen) > 4 * k * len(scores):
        chosen &= (scores > floors) | (chosen.cumsum(axis=1, dtype=np.int32) <= k)
    rows, columns = np.divmod(chosen.ravel().nonzero()[0], scores.shape[1])
    return rows, columns, scores[rows, columns]


def best_of(cells: Cells, k: int) -> Cells:
    """Each row's best `k`, row by row and best first. Ties keep the order that they came in."""
    rows, _, values = cells
    order = np.lexsort((-values, rows))
    order = order[places_within(rows[order]) <= k]
    return rows[order], cells[1][order], values[order]
