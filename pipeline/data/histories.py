"""What is known of each item of a history besides its code, and how old that makes it."""

import numpy as np
import pandas as pd
from scipy import sparse

from pipeline.data.events import has_dates
from pipeline.data.ragged import Ragged
from pipeline.data.sorting import changes

STEP, TIME, WEIGHT = "step", "time", "weight"
MOMENT = (STEP, TIME)
# From no time at all, by factors of four, to years.
GAP_BANDS = 16


def details_of(events: pd.DataFrame, rows: np.ndarray) -> dict[str, np.ndarray]:
    names = events.filter([STEP, WEIGHT, *[TIME] * has_dates(events)])
    return {name: events[name].to_numpy(np.float64)[rows] for name in names}


def moment_starts(history: Ragged) -> np.ndarray:
    """Marks the pairs that share neither a basket nor a time with the one before."""
    rows = history.pairs()[0]
    return changes(rows, history.detail(STEP)) & changes(rows, history.detail(TIME))


def ages(history: Ragged) -> np.ndarray:
    """For each of its pairs, how many later moments the row has."""
    moments = np.cumsum(moment_starts(history))
    return moments[np.repeat(np.cumsum(history.lengths) - 1, history.lengths)] - moments


def by_recency(history: Ragged, n_items: int, recency: float) -> sparse.csr_array:
    """Rows by items. An item counts as `(1 + age) ** -recency`, for its latest time in the row."""
    if not recency:
        return history.indicator(n_items)
    rows, items = history.pairs()
    is_latest = ~pd.Index(rows * n_items + items).duplicated(keep="last")
    return history.summed(n_items, is_latest * (1.0 + ages(history)) ** -recency)


def gap_bands(history: Ragged) -> np.ndarray:
    """For each of its pairs, the time since the one before, in bands from 1; 0 is unknown."""
    gaps = np.diff(history.detail(TIME), prepend=np.nan)
    gaps[changes(history.pairs()[0])] = np.nan
    bands = 1 + np.ceil(np.log2(1 + gaps.clip(0)) / 2)
    return np.nan_to_num(bands.clip(max=GAP_BANDS - 1)).astype(np.int64)
