"""Events, pairs and metadata from a caller's DataFrame."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_list_like, is_numeric_dtype

from pipeline.data.context import CLOCK_FIELDS, columns_for, with_clock
from pipeline.data.events import CATEGORY, CONTEXT, NUMBER, TEXT, Ties, described_by, ordered
from pipeline.data.feedback import judged
from pipeline.data.limits import MAX_ID_LENGTH, MAX_TITLE_LENGTH
from pipeline.data.reading.ids import (
    as_coded_text,
    as_id,
    as_text,
    truncate_categories,
    truncate_text,
)
from pipeline.data.reading.numbers import as_numbers, has_value
from pipeline.data.reading.times import TimeReader
from pipeline.errors import RecmillError


def from_table(
    table: pd.DataFrame, ties: Ties, context: list[str], min_rating: float | None = None
) -> pd.DataFrame:
    """The table is left as it was. A row with no user counts towards popularity only."""
    needed = ["user", "item"] + ["rating"] * (min_rating is not None)
    needed += ["time"] * any(name in CLOCK_FIELDS for name in context)
    columns = {name: name for name in [*needed, *table.filter(["time", "weight", "rating"])]}
    columns |= columns_for(context)
    _require(table, columns.values(), "the events")
    if table.empty:
        raise RecmillError("the events have no rows")

    converters: dict[str, Callable[[pd.Series], pd.Series]]
    converters = {"time": TimeReader(), "rating": as_numbers, "weight": as_numbers}
    converters |= {"user": as_coded_text, "item": as_coded_text}
    given = pd.DataFrame({role: table[name].array for role, name in columns.items()}, copy=False)
    events = pd.DataFrame({role: converters.get(role, as_text)(given[role]) for role in given})
    for name in events.filter(["item", "time", "rating", "weight"]):
        lost = events[name].isna() & (given[name].notna() | (name in ("item", "time")))
        _refuse_lost(table[name], lost)
    for name in ("user", "item", *described_by(events, CONTEXT)):
        _check_id_lengths(events[name], table[columns[name]])
    return ordered(with_clock(judged(events, min_rating, {}), context, "UTC"), ties)


def pairs_from_table(table: pd.DataFrame, with_times: bool) -> pd.DataFrame:
    """`user` and `item` as text, and `time` as Unix seconds. Any of them may be missing."""
    _require(table, ["user", "item"], "the pairs")
    times = np.full(len(table), np.nan)
    if with_times and "time" in table and (given := has_value(table["time"])).any():
        times = TimeReader()(table["time"].where(given)).to_numpy()
        _refuse_lost(table["time"], given & np.isnan(times))
    ids = {side: as_text(table[side]).array for side in ("user", "item")}
    return pd.DataFrame(ids | {"time": times})


def metadata_from_table(table: pd.DataFrame, side: str) -> pd.DataFrame:
    """Ids are in `side`. Lists, and text that recurs or holds `|`, are categories."""
    if side not in table:
        raise RecmillError(f"`{side}s` has no {side!r} column, only {list(table.columns)}")
    ids = as_text(table[side]).reset_index(drop=True)
    _check_id_lengths(ids, table[side])
    table = table.reset_index(drop=True)
    titles = table.get("title", pd.Series()).astype("str")
    columns = {side: ids, "title": truncate_text(titles, MAX_TITLE_LENGTH)}
    for name, cells in table.drop(columns=[side, "title"], errors="ignore").items():
        if is_numeric_dtype(cells) and not is_bool_dtype(cells):
            columns[f"{NUMBER}{name}"] = cells.astype(float)
            continue
        listed = cells.map(is_list_like).astype(bool)
        texts = cells.astype(object).mask(listed, cells[listed].map(_joined)).astype("str")
        recurs = texts.nunique() < texts.count() or texts.str.contains("|", regex=False).any()
        if listed.any() or recurs:
            columns[f"{CATEGORY}{name}"] = truncate_categories(texts)
        else:
            columns[f"{TEXT}{name}"] = texts
    described = pd.DataFrame(columns, table.index).dropna(subset=side)
    return described.drop_duplicates(side, keep="last").reset_index(drop=True)


def _require(table: pd.DataFrame, names: Iterable[str], what: str) -> None:
    for name in names:
        if name not in table:
            raise RecmillError(f"{what} have no {name!r} column, only {list(table.columns)}")


def _check_id_lengths(ids: pd.Series, source_column: pd.Series) -> None:
    distinct_ids = pd.Series(ids.unique(), dtype="str")
    long_ids = distinct_ids[distinct_ids.str.len() > MAX_ID_LENGTH]
    if len(long_ids):
        labels = source_column.index[ids.isin(long_ids).to_numpy()]
        raise RecmillError(
            f"{source_column.name!r} is longer than {MAX_ID_LENGTH:,} characters in "
            f"{len(labels)} rows, first in row {labels[0]}"
        )


def _refuse_lost(cells: pd.Series, lost: pd.Series) -> None:
    if len(bad := np.flatnonzero(lost)):
        raise RecmillError(
            f"{cells.name!r} is missing or unreadable in {len(bad)} rows, "
            f"first in row {cells.index[bad[0]]}: {cells.iloc[bad[:1]].tolist()[0]!r}"
        )


def _joined(values: Iterable[object]) -> str | None:
    return "|".join(map(as_id, values)) or None
