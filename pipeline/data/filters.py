"""Choosing among users and items: those with enough events, or a seeded sample."""

import numpy as np
import pandas as pd

from pipeline.data.feedback import stands
from pipeline.data.hashing import row_hashes


def dense_core(events: pd.DataFrame, min_user_events: int, min_item_events: int) -> np.ndarray:
    """Mark the largest set of rows in which every named user and every item has its minimum."""
    keep = np.ones(len(events), dtype=bool)
    if max(min_user_events, min_item_events) <= 1:
        return keep
    users, items = (events[name].factorize(use_na_sentinel=False)[0] for name in ("user", "item"))
    by_nobody = events["user"].isna().to_numpy()
    while True:
        enough = (np.bincount(users, keep)[users] >= min_user_events) | by_nobody
        enough &= np.bincount(items, keep)[items] >= min_item_events
        if enough[keep].all():
            return keep
        keep &= enough


def fitted_rows(
    events: pd.DataFrame,
    min_user_events: int,
    min_item_events: int,
    eligible: np.ndarray | bool = True,
) -> np.ndarray:
    """Mark the events that a model learns from."""
    keep = stands(events) & eligible
    if max(min_user_events, min_item_events) > 1:
        keep[keep] = dense_core(events[["user", "item"]][keep], min_user_events, min_item_events)
    return keep


def sampled_share(users: pd.Series, size: float, seed: int) -> float:
    """The share that takes `size` of these distinct users. Below 1, `size` is a share already."""
    if size < 1:
        return size
    draws = row_hashes(users.to_frame(), seed) / 2**64
    return np.sort(draws)[int(size)] if size < len(users) else np.inf


def sampled_users(events: pd.DataFrame, share: float, seed: int) -> np.ndarray:
    """Mark the histories of this share of the users, and that share of guests' rows."""
    codes, users = events["user"].factorize()
    of_rows = np.append(row_hashes(users.to_frame(), seed) / 2**64, 0)[codes]
    of_rows[codes < 0] = row_hashes(events.filter(["item", "time"])[codes < 0], seed) / 2**64
    return of_rows < share
