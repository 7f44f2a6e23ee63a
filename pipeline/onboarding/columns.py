"""Which column is the user, the item and so on: by its name, or else by its place and content."""

import re
from collections.abc import Callable
from contextlib import suppress

import pandas as pd

from pipeline.data.events import has_dates
from pipeline.data.reading.names import place_of
from pipeline.data.reading.numbers import as_numbers
from pipeline.data.reading.times import TimeReader
from pipeline.errors import RecmillError
from pipeline.onboarding.headers import CLOCKS, ROLES, named_like

# What an option is given to say that no column has its role.
NONE = "none"

_NOT_THE_EVENTS_TIME = re.compile(
    r"birth|dob|sign|regist|join|since|releas|publi|ship|deliver|updat"
)
_MAY_BE_UNIX_TIME = re.compile(r"(?i)(time|stamp|date|epoch|[\W_](ts|at|utc))([\W_]?ms)?$")
_MOST_RATING_LEVELS = 21


def by_name(cells: pd.DataFrame, told: dict[str, str]) -> dict[str, str]:
    """The column for each role. `told` are those that the user named."""
    chosen = _told(cells, told)
    suits: dict[str, Callable[[str], bool]] = {
        "time": lambda name: not _is_clock(cells[name]),
        "position": lambda name: _is_position(cells[name], cells[chosen["user"]]),
        "rating": lambda name: _is_numeric(cells[name]),
        "weight": lambda name: _is_numeric(cells[name]),
        "basket": lambda name: _is_basket(cells[name], cells[chosen["user"]]),
    }
    for role, tiers in ROLES.items():
        if role in told or (role == "position" and ("time" in chosen or "time" in told)):
            continue
        free = [name for name in _distinct(cells) if name not in chosen.values()]
        found = filter(
            None, (list(filter(suits.get(role), each)) for each in named_like(tiers, free))
        )
        candidates = next(found, [])
        if role == "item" and candidates and _numbers_lines(cells[candidates[0]]):
            candidates += next(found, [])
        if role == "basket" and not candidates:
            named = (name for name in free if _is_order_name(cells[name]))
            candidates = list(filter(suits[role], named))[:1]
        if role == "time" and not candidates:
            others = [name for name in free if not _NOT_THE_EVENTS_TIME.search(name.lower())]
            spelled = [name for name in others if _is_dated(cells[name], or_numbers=False)]
            stamps = filter(_MAY_BE_UNIX_TIME.search, others)
            candidates = spelled or [name for name in stamps if _is_dated(cells[name], True)]
        _choose(role, candidates, chosen, cells)
    if "time" in chosen and not cells[chosen["time"]].str.contains(r"[1-9]\d?:|:\d?[1-9]").any():
        clocks = [name for tier in named_like(CLOCKS, _distinct(cells)) for name in tier]
        _choose("clock", [name for name in clocks if _is_clock(cells[name])][:1], chosen, cells)
    return chosen


def by_place(cells: pd.DataFrame, told: dict[str, str]) -> dict[str, str]:
    """For a file with no header."""
    if cells.count(axis=1).value_counts(normalize=True).iloc[0] < 0.5:
        raise RecmillError(
            "the file has no header, and lines of many lengths; if each is a user and their items, "
            "give `--format sequences`, or `--format lists` if the items are in no order"
        )
    chosen = _told(cells, told)
    suits: dict[str, Callable[[pd.Series], bool]] = {
        "time": lambda column: _is_dated(column, or_numbers=column.name not in cells.columns[:2]),
        "user": lambda column: True,
        "item": lambda column: True,
        "rating": _is_rating,
        "weight": _is_numeric,
    }
    for role in (role for role in suits if role not in told):
        free = [name for name in cells if name not in chosen.values() and suits[role](cells[name])]
        _choose(role, free[:1] if role in ("user", "item") else free, chosen, cells)
    if "user" not in told:
        others = [name for name in cells if name not in (chosen["user"], chosen.get("time"))]
        ids = [name for name in others if name not in told.values() and _is_id(cells[name])]
        first, second = cells[chosen["user"]], cells[chosen["item"]]
        if len(ids) > 1 and (set(ids) - set(chosen.values()) or _is_basket(first, second)):
            _choose("user", [chosen["user"], *ids], chosen, cells)
    return chosen


def _told(cells: pd.DataFrame, told: dict[str, str]) -> dict[str, str]:
    header = list(cells)
    chosen = {}
    for role, name in told.items():
        if name.isdecimal() and name not in header and 1 <= int(name) <= len(header):
            chosen[role] = header[int(name) - 1]
        elif name != NONE or role in ("user", "item"):
            chosen[role] = header[place_of(name, header)]
    return chosen


def _choose(role: str, candidates: list[str], chosen: dict[str, str], cells: pd.DataFrame) -> None:
    required = role in ("user", "item")
    if len(candidates) == 1:
        chosen[role] = candidates[0]
    elif candidates or required:
        doubt = (
            f"it could be {' or '.join(map(repr, candidates))}"
            if candidates
            else "none is named so"
        )
        listing = "\n".join(
            f"  {name}: {', '.join(column.dropna().head(3))[:60]!r}"
            for name, column in cells.items()
        )
        or_none = "" if required else f", or give `--{role}-column {NONE}`"
        raise RecmillError(
            f"cannot tell which column is the {role}: {doubt}. Name it with `--{role}-column NAME`"
            f"{or_none}. The columns are:\n{listing}"
        )


def _distinct(cells: pd.DataFrame) -> list[str]:
    return list(cells.columns[~cells.columns.duplicated(keep=False)])


def _mostly(marks: pd.Series) -> bool:
    return bool(len(marks)) and marks.mean() > 0.8


def _is_numeric(column: pd.Series) -> bool:
    return as_numbers(column, ".").count() > 0.5 * column.count()


def _is_rating(column: pd.Series) -> bool:
    values = as_numbers(column, ".").dropna()
    # Counts are mostly 1, and ratings are not.
    is_count = (values == 1).mean() > 0.5 and values.max() > 1
    is_scale = values.between(0, 10).all() and values.nunique() <= _MOST_RATING_LEVELS
    return _is_numeric(column) and is_scale and not is_count


def _is_clock(column: pd.Series) -> bool:
    return _mostly(column.dropna().str.fullmatch(r"(?i)\d\d?:\d\d(:[\d.]+)? ?([ap]m)?"))


def _is_dated(column: pd.Series, or_numbers: bool) -> bool:
    cells = column.dropna().head(100)
    if _is_numeric(cells) and not or_numbers:
        return False
    for day_first in (True, False):
        with suppress(RecmillError):
            times = TimeReader(day_first)(cells)
            if _mostly(times.notna()) and has_dates(times.to_frame("time")):
                return True
    return False


def _is_basket(column: pd.Series, users: pd.Series) -> bool:
    """An order belongs to one user."""
    return _mostly(users.groupby(column).transform("nunique")[column.notna()] <= 1)


def _is_order_name(column: pd.Series) -> bool:
    return _mostly(column.dropna().str.fullmatch(r"#\w*\d+"))


def _is_id(column: pd.Series) -> bool:
    words = column.dropna().str.fullmatch(r"[\w-]+")
    return _mostly(words) and column.nunique() > _MOST_RATING_LEVELS


def _numbers_lines(column: pd.Series) -> bool:
    """Whether it tells apart all the lines, or counts those of each order."""
    numbers = as_numbers(column, ".")
    counts = (numbers == numbers.min()) | (numbers.diff() == numbers.min())
    return len(column) > _MOST_RATING_LEVELS and (column.is_unique or _mostly(counts))


def _is_position(column: pd.Series, users: pd.Series) -> bool:
    return _is_numeric(column) and not _is_basket(column, users)
