"""From the rows that were read to the event table: guests, feedback, filters and order."""

import numpy as np
import pandas as pd

from pipeline.data.context import PREVIOUS_ITEM, columns_for, of_previous_event, with_clock
from pipeline.data.events import (
    OUTCOME,
    VISITOR,
    coded,
    count_user_variation,
    described_by,
    distinct,
    find_constant_columns,
    sort_events,
)
from pipeline.data.feedback import is_positive, judged, with_every_rating
from pipeline.data.filters import dense_core, sampled_share, sampled_users
from pipeline.data.log import read_files
from pipeline.data.reading.tables import Layout
from pipeline.data.settings import DataSettings
from pipeline.data.timeline import WEEK


def as_events(rows: pd.DataFrame, data: DataSettings) -> pd.DataFrame:
    events = interpreted(rows, data)
    if data.sample_users:
        share = sampled_share(distinct(events["user"]), data.sample_users, data.sample_seed)
        events = events[sampled_users(events, share, data.sample_seed)]
    if data.k_core:
        events = events[dense_core(events, data.k_core, data.k_core)]
    return in_order(events, data, find_constant_columns(count_user_variation(events), data.ties))


def interpreted(rows: pd.DataFrame, data: DataSettings) -> pd.DataFrame:
    """Who each row is by, and what feedback it gives."""
    events = rows.assign(user=with_visitors(rows, data.guests))
    if data.unrated is not None:
        events["rating"] = events["rating"].mask(events["rating"] == data.unrated)
    effects = {OUTCOME + name: effect for name, effect in data.outcomes.items() if effect}
    events = judged(events, data.min_rating, effects)
    only_for_effects = set(described_by(events)) - set(columns_for(data.context))
    return events.drop(columns=list(only_for_effects))


def in_order(events: pd.DataFrame, data: DataSettings, constant_columns: list[str]) -> pd.DataFrame:
    """`constant_columns` are those of the whole log, of which `events` may be a part."""
    events = with_clock(events, data.context, data.timezone).drop(columns=constant_columns)
    return sort_events(events, data.ties, data.rows_in_order)


def as_stored(events: pd.DataFrame, of_ratings: bool) -> pd.DataFrame:
    events = with_every_rating(events) if of_ratings else events
    if "step" not in events:
        return events
    return events.assign(**{PREVIOUS_ITEM: of_previous_event(events, "item")})


def counts_of(events: pd.DataFrame) -> dict[str, int]:
    """What is worth telling of them."""
    return {
        "events": len(events),
        "events by other guests": int(events["user"].isna().sum()),
        "not positive": len(events) - int(is_positive(events).sum()),
    }


def get_recent_ids(events: pd.DataFrame, newest: float | None) -> dict[str, pd.Series]:
    """Return the distinct users and items of the week up to `newest`, or all without dates."""
    ids = events[["user", "item"]]
    if newest is not None and "time" in events:
        ids = ids[events["time"].between(newest - WEEK, newest)]
    return {side: distinct(ids[side]) for side in ids}


def given_negatives(data: DataSettings) -> pd.DataFrame:
    """`user` and `item`, with no rows unless the data comes with its own test negatives."""
    columns = {"user": "user", "item": "item"}
    if data.test_negatives is None:
        return pd.DataFrame(columns=list(columns), dtype="str")
    return read_files([data.test_negatives], columns, Layout(layout="lists"))[list(columns)]


def is_guest(users: pd.Series, placeholders: list[str]) -> np.ndarray:
    names = users.cat.categories
    return np.append(names.str.lower().isin(placeholders), True)[users.cat.codes]


def with_visitors(rows: pd.DataFrame, placeholders: list[str]) -> pd.Series:
    """A guest becomes a visitor who is known by one order, or else stays nobody."""
    if not (guests := is_guest(rows["user"], placeholders)).any():
        return rows["user"]
    users = rows["user"].mask(guests)
    if "basket" not in rows:
        return users
    visitors = coded(VISITOR + rows["basket"][guests])
    places, everyone = users.cat.categories.append(visitors.cat.categories).factorize(sort=True)
    known, codes = len(users.cat.categories), np.append(places, -1)[users.cat.codes]
    codes[guests] = np.append(places[known:], -1)[visitors.cat.codes]
    return pd.Series(pd.Categorical.from_codes(codes, everyone), rows.index)
