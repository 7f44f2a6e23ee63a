"""The profile of an export, added up over its buckets."""

from pipeline.data.events import distinct
from pipeline.data.settings import DataSettings
from pipeline.data.validation.profile import (
    Forms,
    Profile,
    on_day_of,
    rating_counts,
    reading_of,
    rows_by_day,
)
from pipeline.spark.buckets import Tables
from pipeline.spark.log import SpreadLog
from pipeline.spark.timeline import STRETCH, dating, newest_date


def profile_of(log: SpreadLog, data: DataSettings) -> Profile:
    def timed(_: int, tables: Tables) -> Tables:
        rows = tables["rows"]
        return dating(rows, rows.get("time", rows["row"][:0]).to_numpy())

    found = log.rows.each(timed).totals(STRETCH)
    n_rows, newest = found["counts"]["rows"].item(), newest_date(found)
    if found["times"]["least"].min() == found["times"]["most"].max():
        newest = None

    def described(_: int, tables: Tables) -> Tables:
        rows = tables["rows"]
        parts = {"whole": rows, "newest_day": rows if newest is None else on_day_of(newest, rows)}
        told = {"days": rows_by_day(rows, newest)}
        for name, part in parts.items():
            told[f"{name} ratings"] = rating_counts(part).rename_axis("rating").reset_index()
            for side in ("user", "item"):
                told[f"{name} {side}s"] = distinct(part[side]).to_frame("id")
        return told

    found = log.rows.each(described).totals("day", "rating", "id")

    def forms(name: str) -> Forms:
        ratings = found[f"{name} ratings"].set_index("rating")["count"]
        return Forms.of_values(found[f"{name} users"]["id"], found[f"{name} items"]["id"], ratings)

    days = found["days"].sort_values("day").to_numpy().tolist()
    return Profile(
        reading=reading_of(data),
        timezone=data.timezone,
        rows=n_rows,
        unusable=log.n_unusable,
        newest=newest,
        days={day: counts for day, *counts in days},
        whole=forms("whole"),
        newest_day=forms("newest_day"),
    )
