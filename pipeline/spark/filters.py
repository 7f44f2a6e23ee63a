"""Minimum counts across buckets. A user's is settled in their bucket, and an item's among all."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from pipeline.spark.buckets import Buckets, Tables

# Marks the events that count, given those of them whose items are still in.
Counted = Callable[[pd.DataFrame, np.ndarray], np.ndarray]


def core_items(events: Buckets, counted: Counted, least: int) -> pd.Series:
    """For each item that keeps its `least` events, how many; in the order of their ids."""

    def counts_among(items: pd.Index | None) -> pd.Series:
        def tallied(_: int, tables: Tables) -> Tables:
            rows = tables["events"]
            counts = rows["item"][counted(rows, is_among(rows, items))].value_counts()
            return {"counts": counts[counts > 0].reset_index()}

        found = events.each(tallied).totals("item")["counts"]
        return found["count"].set_axis(found["item"].astype("str")).sort_index()

    counts = counts_among(None)
    while (counts < least).any():
        counts = counts_among(counts.index[counts >= least])
    return counts


def is_among(events: pd.DataFrame, items: pd.Index | None) -> np.ndarray:
    return np.ones(len(events), bool) if items is None else events["item"].isin(items).to_numpy()
