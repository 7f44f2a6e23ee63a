"""Context that is derived: from an event's time, from the event before it, or from the history."""

import re
import time
from collections.abc import Iterable
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from pipeline.data.events import CONTEXT, OUTCOME, described_by, previous_rows
from pipeline.data.ragged import Ragged

PREVIOUS_ITEM = "previous_item"
PLAY_COUNT = "play_count"
# Followed by the name of an item attribute, and of a column.
PREVIOUS_ITEMS = "previous_item."
PREVIOUS_EVENT = "previous_event."
HOUR, WEEKDAY = CLOCK_FIELDS = ("time.hour", "time.weekday")

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_NTH_PREVIOUS = re.compile(rf"{PREVIOUS_ITEM}(?:_([2-9]|[1-4]\d|50)|\..+)?")


def is_history_field(name: str) -> bool:
    """Whether a query's history gives this field, so that no request has to."""
    return name == PLAY_COUNT or _NTH_PREVIOUS.fullmatch(name) is not None


def history_fields(attributes: Iterable[str], asked_for: Iterable[str]) -> list[str]:
    """The names on offer. Of `previous_item_N` there are many, so only those asked for."""
    numbered = [name for name in asked_for if is_history_field(name) and "." not in name]
    described = [PREVIOUS_ITEMS + attribute for attribute in attributes]
    names = [PREVIOUS_ITEM, f"{PREVIOUS_ITEM}_2", PLAY_COUNT, *described, *numbered]
    return list(dict.fromkeys(names))


def history_codes(name: str, history: Ragged) -> np.ndarray:
    """Item codes, or for `play_count` bands that widen as the count grows. -1 is missing."""
    if found := _NTH_PREVIOUS.fullmatch(name):
        return history.last(int(found[1] or 1))
    return (2 * np.log2(1 + history.lengths)).astype(np.int64)


def columns_for(context: Iterable[str]) -> dict[str, str]:
    """The columns to read for these fields, under their names in the event table."""
    columns = {}
    for name in context:
        if name.startswith(PREVIOUS_EVENT):
            column = name.removeprefix(PREVIOUS_EVENT)
            columns[OUTCOME + column] = column
        elif name not in CLOCK_FIELDS and not is_history_field(name):
            columns[CONTEXT + name] = name
    return columns


def with_clock(events: pd.DataFrame, context: list[str], timezone: str) -> pd.DataFrame:
    if not set(CLOCK_FIELDS).intersection(context):
        return events
    # Every zone is a whole number of quarters of an hour from UTC.
    codes, quarters = (events["time"] // 900).factorize()
    local = pd.DatetimeIndex((quarters * 900).astype("int64").astype("datetime64[s]"), tz="UTC")
    local = local.tz_convert(timezone)
    values = {HOUR: local.hour.astype("str"), WEEKDAY: pd.Index(_WEEKDAYS)[local.day_of_week]}
    return events.assign(
        **{CONTEXT + name: values[name].array[codes] for name in context if name in values}
    )


def get_current_clock(timezone: str) -> dict[str, str]:
    """Return the values that `with_clock` gives to an event at the current time."""
    now = datetime.fromtimestamp(time.time(), ZoneInfo(timezone))
    return {HOUR: str(now.hour), WEEKDAY: _WEEKDAYS[now.weekday()]}


def of_previous_event(events: pd.DataFrame, column: str) -> pd.api.extensions.ExtensionArray:
    users = events["user"].factorize()[0]
    rows = np.where(users < 0, -1, previous_rows(users, events["step"].to_numpy()))
    return events[column].array.take(rows, allow_fill=True)


def with_previous_outcomes(events: pd.DataFrame) -> pd.DataFrame:
    """Derived from these events alone, so that a held-out one is never anyone's context."""
    return events.assign(
        **{
            CONTEXT + field: of_previous_event(events, column)
            for field, column in outcome_fields(events).items()
        }
    )


def outcome_fields(events: pd.DataFrame) -> dict[str, str]:
    """For each field that describes the previous event, the column that it is taken from."""
    columns = described_by(events, OUTCOME) if "step" in events else []
    return {PREVIOUS_EVENT + column.removeprefix(OUTCOME): column for column in columns}
