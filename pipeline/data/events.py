"""The event table that every later step reads, and the order of its rows.

`user` and `item` are text, and `user` is missing for a guest who counts towards popularity only.
`step` numbers a user's baskets from 0, is 0 for such a guest, and is absent where the data has no
order. `time` (Unix seconds), `rating`, `weight` (see `feedback.py`), `basket`, `context:*` and
`outcome:*` are optional.
"""

from collections.abc import Mapping
from typing import Literal

import numpy as np
import pandas as pd

from pipeline.data.sorting import changes, run_starts, sorted_order

Ties = Literal["basket", "file-order"]

DAY = 86_400
# Smaller times, which as Unix time would lie before March 1973, only count events.
FIRST_UNIX_TIME = 1e8

CONTEXT, OUTCOME = "context:", "outcome:"
# The kinds of column in a table of metadata.
CATEGORY, TEXT, NUMBER = "category:", "text:", "number:"
# Marks the rows of a `given` split's test files.
GIVEN_TEST = "given_test"
# Begins the id of a guest who is known by one order.
VISITOR = "(guest) "


def ordered(events: pd.DataFrame, ties: Ties, rows_in_order: bool = False) -> pd.DataFrame:
    """`sort_events`, without the columns that would make each user one basket."""
    constant_columns = find_constant_columns(count_user_variation(events), ties)
    return sort_events(events.drop(columns=constant_columns), ties, rows_in_order)


def count_user_variation(events: pd.DataFrame) -> dict[str, int]:
    """Count the rows that differ from their user's last: in `row` number, clock and `basket`.

    The counts of disjoint sets of users add up.
    """
    users = ranks(events["user"])
    rows = np.arange(len(events))
    last_rows = np.full(users.max(initial=0) + 2, -1)
    last_rows[users] = rows
    last_rows = np.where(users < 0, rows, last_rows[users])
    counts = {"row": int((last_rows != rows).sum())}
    for name in events.filter(["time", "position", "basket"]):
        values = events[name].factorize()[0] if name == "basket" else events[name].to_numpy()
        counts[str(name)] = int((values[last_rows] != values).sum())
    return counts


def find_constant_columns(variation: Mapping[str, int], ties: Ties) -> list[str]:
    """Return the columns that distinguish no two events of any user, and so give no order."""
    has_order = variation.get("time") or variation.get("position")
    if has_order or ties == "file-order" or not variation["row"]:
        return []
    return [name for name, count in variation.items() if not count]


def sort_events(events: pd.DataFrame, ties: Ties, rows_in_order: bool) -> pd.DataFrame:
    """Sort by user and time, and number each user's baskets in `step`.

    A basket's rows are sorted by their content, so their order in the file affects nothing.
    """
    users = ranks(events["user"])
    content = events[[*events.filter(["weight", "rating"]), *described_by(events)]]
    clock = events.filter(["time", "position"])
    if clock.columns.empty and not rows_in_order:
        return _taken(events, _by_content(content, users, ranks(events["item"])))

    moments = clock.iloc[:, 0].to_numpy() if len(clock.columns) else np.arange(len(events))
    if ties == "basket" and "basket" in events:
        moments = _order_starts(users, events["basket"], moments)
    whole = np.all(moments % 1 == 0) and np.abs(moments).max(initial=0) < 2**33
    moments = moments.astype(np.int64) if whole else np.unique(moments, return_inverse=True)[1]
    if ties == "basket":
        order = _by_content(content, users, moments, ranks(events["item"]))
    else:
        order = sorted_order(users, moments)

    users = users[order]
    baskets = np.cumsum(changes(users, moments[order]) | (ties == "file-order"))
    steps = baskets - baskets[run_starts(users)]
    steps[users < 0] = 0
    del users, moments, baskets
    # From here on, `step` says which rows are one basket.
    events = events.drop(columns="basket", errors="ignore") if "time" in events else events
    return _taken(events, order).assign(step=steps.astype(np.int32))


def has_dates(events: pd.DataFrame) -> bool:
    return 2 * count_dated(events) > len(events)


def count_dated(events: pd.DataFrame) -> int:
    return int((events["time"] >= FIRST_UNIX_TIME).sum()) if "time" in events else 0


def as_date(seconds: float) -> str:
    return str(np.datetime64(int(seconds), "s")).replace("T", " ")


def previous_rows(users: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """For sorted events, the last row of the user's preceding basket, or -1."""
    basket_starts = run_starts(users, steps)
    return np.where(basket_starts > run_starts(users), basket_starts - 1, -1)


def merged(*parts: pd.DataFrame) -> pd.DataFrame:
    """Parts of one table, together again: each user's rows side by side and in order."""
    events = pd.concat(parts, ignore_index=True)
    for side in ("user", "item"):
        # Parts that were read apart have categories of their own, and come together as text.
        if not isinstance(events[side].dtype, pd.CategoricalDtype):
            events[side] = coded(events[side])
    steps = [events["step"].to_numpy()] if "step" in events else []
    return _taken(events, sorted_order(ranks(events["user"]), *steps))


def described_by(events: pd.DataFrame, *prefixes: str) -> list[str]:
    """The columns of context and outcomes, or those with the given prefixes."""
    return [name for name in events.columns if name.startswith(prefixes or (CONTEXT, OUTCOME))]


def coded(ids: pd.Series) -> pd.Series:
    """As categories in the order of their text, which makes large logs quick to sort and group."""
    codes, values = ids.factorize(sort=True)
    return pd.Series(pd.Categorical.from_codes(codes, values), ids.index, name=ids.name)


def distinct(ids: pd.Series) -> pd.Series:
    """In the order in which they first occur."""
    if not isinstance(ids.dtype, pd.CategoricalDtype):
        return pd.Series(ids.unique()).dropna().astype("str").reset_index(drop=True)
    codes, values = codes_of(ids)
    firsts = pd.unique(codes[changes(codes)])
    return pd.Series(values.take(firsts[firsts >= 0]), dtype="str")


def ranks(column: pd.Series) -> np.ndarray:
    """Codes in the order of the values, and -1 for a missing one."""
    return codes_of(column)[0].astype(np.int64, copy=False)


def codes_of(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """As `factorize(sort=True)`, but at no cost for categories, of which some may be unused."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array.codes, column.array.categories
    return column.factorize(sort=True)


def _order_starts(users: np.ndarray, orders: pd.Series, moments: np.ndarray) -> np.ndarray:
    """The rows of one order all take its earliest moment."""
    # An order's rows mostly stand together, so whole runs of them are grouped.
    runs = np.flatnonzero(changes(users) | (orders != orders.shift()).to_numpy())
    groups = pd.factorize((users[runs] << 32) + orders.take(runs).factorize()[0])[0]
    starts = np.full(len(runs), np.inf)
    np.minimum.at(starts, groups, np.minimum.reduceat(moments, runs))
    return np.where(orders.isna(), moments, starts[groups].repeat(np.diff(runs, append=len(users))))


def _by_content(content: pd.DataFrame, *keys: np.ndarray) -> np.ndarray:
    """The order by `keys`, and then column by column. Each sorts only the rows still tied."""
    order = sorted_order(*keys)
    if content.columns.empty:
        return order
    begins = changes(*(key[order] for key in keys))
    for name in content:
        tied = np.flatnonzero(~(begins & np.append(begins[1:], True)))
        groups, values = np.cumsum(begins[tied]), ranks(content[name].take(order[tied]))
        by_value = sorted_order(groups, values)
        order[tied], begins[tied] = order[tied[by_value]], changes(groups, values[by_value])
    return order


def _taken(events: pd.DataFrame, order: np.ndarray) -> pd.DataFrame:
    return events.reset_index(drop=True).take(order).reset_index(drop=True)
