"""Sorting rows by whole numbers, and finding the runs of equal ones."""

import numpy as np


def sorted_order(*keys: np.ndarray) -> np.ndarray:
    """The rows by their first key, then by the next, and last by their own number.

    Keys and row share one word, since sorting values is several times as quick as `argsort`.
    """
    if not (n_rows := len(keys[0])):
        return np.empty(0, np.int64)
    lows = [int(key.min()) for key in keys]
    widths = [(int(key.max()) - low).bit_length() for key, low in zip(keys, lows, strict=True)]
    row_width = n_rows.bit_length()
    if sum(widths) + row_width > 63:
        if len(keys) == 1:
            return keys[0].argsort(kind="stable")
        order = sorted_order(keys[-1])
        return order[sorted_order(*(key[order] for key in keys[:-1]))]
    words = np.zeros(n_rows, np.int64)
    for key, low, shift in zip(keys, lows, [*widths[1:], row_width], strict=True):
        words += key
        words -= low
        words <<= shift
    words += np.arange(n_rows)
    words.sort()
    words &= (1 << row_width) - 1
    return words


def changes(*keys: np.ndarray) -> np.ndarray:
    """Mark the rows that begin a run of equal keys."""
    changed = np.zeros(len(keys[0]), bool)
    changed[:1] = True
    for key in keys:
        changed[1:] |= key[1:] != key[:-1]
    return changed


def run_starts(*keys: np.ndarray) -> np.ndarray:
    """For each row, where its run of consecutive rows with equal keys begins."""
    starts = np.flatnonzero(changes(*keys))
    return starts.repeat(np.diff(starts, append=len(keys[0])))


def places_within(sorted_rows: np.ndarray) -> np.ndarray:
    """1, 2, 3... within each run of one row number."""
    return np.arange(1, len(sorted_rows) + 1) - run_starts(sorted_rows)
