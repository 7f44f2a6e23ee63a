"""The split, made in each bucket. Only a temporal one needs to know anything of the others."""

from collections.abc import Callable

import pandas as pd

from pipeline.data.events import DAY, Ties, merged
from pipeline.data.feedback import is_target
from pipeline.data.splits import (
    SplitSettings,
    basket_times,
    check_histories,
    check_order,
    check_parts,
    check_targets,
    count_history_users,
    count_scored,
    divided,
)
from pipeline.spark.buckets import Buckets, Tables
from pipeline.spark.timeline import STRETCH, newest_in, stretches


def split(
    events: Buckets,
    settings: SplitSettings,
    ties: Ties,
    of_ratings: bool,
    trimmed: Callable[[pd.DataFrame], pd.DataFrame] = lambda part: part,
) -> Buckets:
    """The tables `train`, `validation` and `test`, `trimmed` and kept."""
    window, is_temporal = settings.test_days * DAY, settings.kind == "temporal"

    def surveyed(_: int, tables: Tables) -> Tables:
        own = tables["events"]
        told = {"counts": pd.DataFrame([{"targets": is_target(own).sum(), "events": len(own)}])}
        told["columns"] = pd.DataFrame({"column": own.columns})
        if is_temporal and "time" in own:
            told["times"] = stretches(basket_times(own), window)
        return told

    found = events.each(surveyed).totals(STRETCH, "column")
    check_targets(*found["counts"].iloc[0].tolist())
    check_order(found["columns"]["column"].tolist(), settings)
    newest = newest_in(found["times"], window) if is_temporal else None

    def parted(_: int, tables: Tables) -> Tables:
        result = divided(tables["events"], settings, ties, of_ratings, newest)
        parts = vars(result)
        scored = {name: count_scored(part, of_ratings) for name, part in parts.items()}
        counts = {
            "scored": pd.DataFrame([scored]),
            "histories": count_history_users(result, of_ratings),
        }
        return {name: trimmed(parts[name]) for name in parts} | counts

    parts = events.each(parted).kept()
    totals = parts.only("scored", "histories").totals("part")
    (scored,) = totals["scored"].to_dict("records")
    check_parts(
        scored,
        settings,
        of_ratings,
        lambda: [found["times"]["least"].min(), found["times"]["most"].max()],
    )
    check_histories(totals["histories"], settings)
    return parts.only(*scored)


def held_out(parts: Buckets, name: str) -> Buckets:
    """From a split's tables: that one as `held_out`, and those before it as `fitted`."""

    def renamed(_: int, tables: Tables) -> Tables:
        fitted = [tables[each] for each in ("train", "validation") if each != name]
        others = {"negatives": tables["negatives"]} if "negatives" in tables else {}
        return {"fitted": merged(*fitted), "held_out": tables[name], **others}

    return parts.each(renamed)
