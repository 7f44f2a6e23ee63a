"""The split that suits a log."""

import math

import numpy as np
import pandas as pd

from pipeline.data.events import DAY, GIVEN_TEST, VISITOR, as_date, has_dates
from pipeline.data.feedback import is_target
from pipeline.data.splits import basket_times
from pipeline.data.timeline import newest_plausible
from pipeline.errors import RecmillError
from pipeline.evaluation.names import Task
from pipeline.onboarding.habits import Finding

_WINDOW_USERS = 1000
_MOST_HELD_OUT = 0.2
# Whole days where they will do, and else sixteenths of one.
_WINDOW_UNITS = (1, 1 / 16)


def choose_split(events: pd.DataFrame, wanted: str | None, task: Task) -> Finding:
    """`wanted` is the kind that the user asked for."""
    if GIVEN_TEST in events and wanted in (None, "given"):
        return _finding("given", "the data comes with its test file")
    if wanted not in (None, "temporal"):
        return _finding(wanted, "as asked")
    if not has_dates(events):
        if wanted:
            raise RecmillError(
                "`--split temporal` needs a column of dates (`--time-column`) that differ within "
                "a user's events"
            )
        if "step" not in events:
            return _finding("random", "the events have no order")
        return _by_user(events, task, "the events have an order but no dates")

    times = basket_times(events)
    counted = is_target(events) & ~events["user"].str.startswith(VISITOR).to_numpy()
    users, newest = events["user"].factorize()[0], newest_plausible(times)
    counted &= times <= newest
    ages = (newest - times) / DAY
    late = int((times > newest).sum())
    unused = f"; {late:,} events long after {as_date(newest)[:10]} are not used" * bool(late)
    share = 1.0
    for unit in _WINDOW_UNITS:
        test = _shortest_window(users[counted], ages[counted], unit)
        older = counted & (ages >= test)
        validation = _shortest_window(users[older], ages[older] - test, unit)
        share = (ages < test + validation).mean()
        if share <= _MOST_HELD_OUT:
            return _temporal(
                test, validation, f"the shortest with {_WINDOW_USERS:,} users each{unused}"
            )
    if wanted:
        test, both = (math.ceil(days) for days in np.quantile(ages[ages >= 0], [0.1, 0.2]) + 1e-9)
        return _temporal(
            test, max(1, both - test), f"each with about a tenth of the events{unused}"
        )
    taken = (
        "there are too few users for" if share == 1 else f"{share:.0%} of the events would go to"
    )
    return _by_user(events, task, f"{taken} two temporal windows of {_WINDOW_USERS:,} users each")


def _shortest_window(users: np.ndarray, ages: np.ndarray, unit: float) -> float:
    latest = np.full(users.max(initial=0) + 1, np.inf)
    np.minimum.at(latest, users, ages)
    if np.isfinite(latest).sum() < _WINDOW_USERS:
        return math.inf
    return (math.floor(np.sort(latest)[_WINDOW_USERS - 1] / unit) + 1) * unit


def _by_user(events: pd.DataFrame, task: Task, why: str) -> Finding:
    if task == "rate":
        return _finding("random", why)
    baskets = events.loc[is_target(events), ["user", "step"]].drop_duplicates()
    if baskets["user"].value_counts().max() >= 3:
        return _finding("leave-one-out", why)
    return _finding("random", f"{why}, and no user has the three baskets that leave-one-out needs")


def _temporal(test: float, validation: float, why: str) -> Finding:
    settings = {"kind": "temporal", "test_days": test, "validation_days": validation}
    text = f"temporal, with a {test:g}-day test and a {validation:g}-day validation window, {why}"
    return Finding("split", text, {"split": settings})


def _finding(kind: str, why: str) -> Finding:
    return Finding("split", f"{kind}: {why}", {"split": {"kind": kind}})
