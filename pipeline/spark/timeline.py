"""The log's newest plausible time, from what each bucket has in each stretch of time."""

import numpy as np
import pandas as pd

from pipeline.data.events import count_dated
from pipeline.data.timeline import WEEK, newest_of_stretches
from pipeline.spark.buckets import Tables

# The key by which `stretches` add up.
STRETCH = "stretch"


def stretches(times: np.ndarray, window: float = WEEK) -> pd.DataFrame:
    groups = pd.Series(times, dtype=float).groupby(times // window)
    return groups.agg(least="min", most="max", count="size").reset_index(names=STRETCH)


def newest_in(totals: pd.DataFrame, window: float = WEEK) -> float:
    totals = totals.sort_values(STRETCH)
    firsts, lasts, counts = (totals[name].to_numpy() for name in ("least", "most", "count"))
    return newest_of_stretches(firsts, lasts, counts, window)


def dating(rows: pd.DataFrame, times: np.ndarray) -> Tables:
    """A bucket's share of what `newest_date` takes. `rows` tell whether `times` are dates."""
    counts = pd.DataFrame([{"rows": len(rows), "dated": count_dated(rows)}])
    return {"counts": counts, "times": stretches(times)}


def newest_date(totals: Tables) -> float | None:
    n_rows, n_dated = totals["counts"].iloc[0].tolist()
    return newest_in(totals["times"]) if 2 * n_dated > n_rows else None
