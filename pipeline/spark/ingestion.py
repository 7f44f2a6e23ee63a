"""From the rows that were read to the event table, bucket by bucket."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from pipeline.data.events import count_user_variation, distinct, find_constant_columns
from pipeline.data.filters import dense_core, sampled_share, sampled_users
from pipeline.data.ingestion import as_stored, counts_of, get_recent_ids, in_order, interpreted
from pipeline.data.leakage import count_context_values
from pipeline.data.settings import DataSettings
from pipeline.spark.buckets import Buckets, Tables
from pipeline.spark.filters import core_items, is_among


def as_events(rows: Buckets, data: DataSettings, of_ratings: bool) -> Buckets:
    """The one table `events`."""

    def in_core(events: pd.DataFrame, eligible: np.ndarray) -> np.ndarray:
        kept = eligible.copy()
        kept[eligible] = dense_core(events[eligible], data.k_core, 0)
        return kept

    def count_variation(_: int, tables: Tables) -> Tables:
        return {"counts": pd.DataFrame([count_user_variation(tables["events"])])}

    events = _changed(rows.named("events"), lambda own: interpreted(own, data))
    if data.sample_users:
        share = sampled_share(facts_of(events)[1]["user"], data.sample_users, data.sample_seed)
        events = _changed(events, lambda own: own[sampled_users(own, share, data.sample_seed)])
    if data.k_core:
        items = core_items(events := events.kept(), in_core, data.k_core).index
        events = _changed(events, lambda own: own[in_core(own, is_among(own, items))])
    (variation,) = events.each(count_variation).totals()["counts"].to_dict("records")
    columns = find_constant_columns(variation, data.ties)
    return _changed(events, lambda own: as_stored(in_order(own, data, columns), of_ratings))


def facts_of(events: Buckets) -> tuple[dict[str, int], dict[str, pd.Series]]:
    """Their `counts_of`, and the distinct ids of each side."""

    def told(_: int, tables: Tables) -> Tables:
        ids = {side: distinct(tables["events"][side]).to_frame("id") for side in ("user", "item")}
        return {"counts": pd.DataFrame([counts_of(tables["events"])]), **ids}

    found = events.each(told).totals("id")
    ids = {side: found[side]["id"].sort_values(ignore_index=True) for side in ("user", "item")}
    return found["counts"].to_dict("records")[0], ids


def collect_recent_ids(events: Buckets, newest: float | None) -> dict[str, pd.Series]:
    """`get_recent_ids` over all buckets."""

    def list_ids(_: int, tables: Tables) -> Tables:
        recent_ids = get_recent_ids(tables["events"], newest)
        return {side: ids.to_frame("id") for side, ids in recent_ids.items()}

    return {side: table["id"] for side, table in events.each(list_ids).totals("id").items()}


def collect_context_counts(events: Buckets) -> Tables:
    """`count_context_values` over all buckets."""
    counts = events.each(lambda _, tables: count_context_values(tables["events"]))
    return counts.totals("id", "value")


def _changed(events: Buckets, change: Callable[[pd.DataFrame], pd.DataFrame]) -> Buckets:
    return events.each(lambda _, tables: {"events": change(tables["events"])})
