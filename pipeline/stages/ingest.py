"""The raw files to Parquet."""

from dataclasses import dataclass

import pandas as pd

from pipeline.data.events import VISITOR, distinct
from pipeline.data.ingestion import as_events, as_stored, counts_of, get_recent_ids, given_negatives
from pipeline.data.leakage import count_context_values, measure_item_dependence
from pipeline.data.log import ORIGIN, read_log
from pipeline.data.metadata import read_metadata
from pipeline.data.settings import DataSettings
from pipeline.data.stored import write_events
from pipeline.data.validation.endings import profile_endings
from pipeline.data.validation.metadata import profile_metadata
from pipeline.data.validation.profile import Profile
from pipeline.export import inert
from pipeline.files import replacing, write_json
from pipeline.stages import paths
from pipeline.stages.exchange import on_spark, param, say, write_table


@dataclass(frozen=True)
class Ingested:
    """What is still needed once the events are written."""

    profile: Profile
    set_aside: pd.DataFrame
    overlapping: int
    notes: list[str]
    counts: dict[str, int]
    ids: dict[str, pd.Series]
    recent_ids: dict[str, pd.Series]
    context_counts: dict[str, pd.DataFrame]


def run() -> None:
    data = DataSettings.parse(param("data"))
    ingested = (_by_spark if on_spark() else _here)(data, param("task") == "rate")
    write_table(paths.GIVEN_NEGATIVES, given_negatives(data))

    ids, set_aside = ingested.ids, [ingested.set_aside]
    metadata_profiles = {}
    for side, file, target in (
        ("item", data.items, paths.ITEMS),
        ("user", data.users, paths.USERS),
    ):
        table, unusable = read_metadata(file, side, ids[side], data.decimal, ingested.notes.append)
        if file is not None:
            recent_ids = ingested.recent_ids[side]
            metadata_profiles[side] = profile_metadata(table, side, ids[side], recent_ids)
        # A k-core protocol defines the catalogue too.
        write_table(target, table[table[side].isin(ids[side])] if data.k_core else table)
        set_aside.append(unusable)
    measurements = {
        "endings": profile_endings(data),
        "metadata": metadata_profiles,
        "item_dependence": measure_item_dependence(ingested.context_counts),
    }
    write_json(paths.PROFILE, ingested.profile.model_copy(update=measurements).model_dump())
    unusable = pd.concat(set_aside)
    with replacing(paths.SET_ASIDE) as draft:
        cells = unusable.columns.difference(ORIGIN)
        unusable.assign(**{name: inert(unusable[name]) for name in cells}).to_csv(
            draft, index=False
        )

    visitors = ids["user"].str.startswith(VISITOR).sum()
    counts = {"users": len(ids["user"]) - visitors, "items": len(ids["item"])}
    notable = {
        "one-off visitors": visitors,
        **ingested.counts,
        "repeated or replaced across files": ingested.overlapping,
        f"set aside in {paths.SET_ASIDE}": ingested.profile.unusable + sum(map(len, set_aside[1:])),
    }
    counts = {"events": notable.pop("events"), **counts}
    counts |= {what: count for what, count in notable.items() if count}
    told = ", ".join(f"{count:,} {what}" for what, count in counts.items())
    say("; ".join([told, *ingested.notes]))


def _here(data: DataSettings, of_ratings: bool) -> Ingested:
    log = read_log(data)
    profile = Profile.of(log, data)
    of_the_log = profile, log.set_aside, log.overlapping, log.notes
    events = as_events(log.rows, data)
    del log
    write_events(paths.EVENTS, events := as_stored(events, of_ratings))
    ids = {side: distinct(events[side]) for side in ("user", "item")}
    recent_ids = get_recent_ids(events, profile.newest)
    return Ingested(*of_the_log, counts_of(events), ids, recent_ids, count_context_values(events))


def _by_spark(data: DataSettings, of_ratings: bool) -> Ingested:
    from pipeline.spark import ingestion
    from pipeline.spark.log import read_log
    from pipeline.spark.profile import profile_of
    from pipeline.stages import cluster

    log = read_log(cluster.spark(), data, cluster.settings().bucket_rows)
    profile = profile_of(log, data)
    events = ingestion.as_events(log.rows, data, of_ratings).kept()
    cluster.write(events, events=paths.EVENTS)
    overlapping = log.n_replaced + log.n_read - profile.rows
    return Ingested(
        profile,
        log.set_aside,
        overlapping,
        log.notes,
        *ingestion.facts_of(events),
        ingestion.collect_recent_ids(events, profile.newest) if data.items or data.users else {},
        ingestion.collect_context_counts(events) if data.context else {},
    )
