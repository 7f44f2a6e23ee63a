"""Dividing ordered events into training, validation and test parts. No split cuts a basket."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import Field

from pipeline.data.events import DAY, GIVEN_TEST, Ties, as_date, distinct
from pipeline.data.feedback import is_rated, is_target
from pipeline.data.hashing import row_hashes
from pipeline.data.sorting import changes
from pipeline.data.timeline import newest_plausible
from pipeline.errors import RecmillError
from pipeline.strict import Strict

_TRAIN, _VALIDATION, _TEST, _UNUSED = range(4)
# A held-out part needs this many users with a history, or else this fraction of its users.
_MIN_HISTORY_USERS, _MIN_HISTORY_FRACTION = 30, 0.01


class SplitSettings(Strict):
    kind: Literal["leave-one-out", "temporal", "random", "given"]
    test_days: float = Field(7, gt=0)
    validation_days: float = Field(7, gt=0)
    test_share: float = Field(0.1, gt=0, lt=0.5)
    validation_share: float = Field(0.1, gt=0, lt=0.5)
    seed: int = Field(0, ge=0, lt=2**32)

    def protocol(self) -> dict[str, object]:
        """The settings that this kind of split uses."""
        used = {
            "leave-one-out": set(),
            "temporal": {"test_days", "validation_days"},
            "random": {"test_share", "validation_share", "seed"},
            "given": {"validation_share", "seed"},
        }
        return self.model_dump(include={"kind", *used[self.kind]})


@dataclass(frozen=True)
class Split:
    train: pd.DataFrame
    validation: pd.DataFrame
    test: pd.DataFrame


def split(
    events: pd.DataFrame, settings: SplitSettings, ties: Ties, of_ratings: bool = False
) -> Split:
    check_targets(int(is_target(events).sum()), len(events))
    check_order(events.columns, settings)
    result = divided(events, settings, ties, of_ratings)
    check_parts(
        {name: count_scored(part, of_ratings) for name, part in vars(result).items()},
        settings,
        of_ratings,
        lambda: events["time"].agg(["min", "max"]).tolist(),
    )
    check_histories(count_history_users(result, of_ratings), settings)
    return result


def divided(
    events: pd.DataFrame,
    settings: SplitSettings,
    ties: Ties,
    of_ratings: bool,
    newest: float | None = None,
) -> Split:
    """If these are only some users' events, a temporal split needs the whole log's `newest`."""
    match settings.kind:
        case "leave-one-out":
            parts = _leave_one_out(events)
        case "temporal":
            parts = _temporal(events, settings, newest)
        case "random":
            draws = _draws(events, settings.seed, ties, of_ratings)
            held_out = settings.test_share + settings.validation_share
            parts = np.select([draws < settings.test_share, draws < held_out], [_TEST, _VALIDATION])
        case "given":
            carved = _draws(events, settings.seed, ties, of_ratings) < settings.validation_share
            parts = np.select([events[GIVEN_TEST], carved], [_TEST, _VALIDATION])
    return Split(*(events[parts == part] for part in (_TRAIN, _VALIDATION, _TEST)))


def count_scored(events: pd.DataFrame, of_ratings: bool) -> int:
    return int((is_rated if of_ratings else is_target)(events).sum())


def check_targets(n_targets: int, n_events: int) -> None:
    if not n_targets:
        raise RecmillError(
            f"none of the {n_events:,} events is both positive and by a user; see `data.guests`,"
            " `data.min_rating`, `data.outcomes` and the user and weight columns"
        )


def check_order(columns: Collection[str], settings: SplitSettings) -> None:
    required_column = {"leave-one-out": "step", "temporal": "time"}.get(settings.kind)
    if required_column and required_column not in columns:
        raise RecmillError(
            f"the split {settings.kind} needs an order, but no user has events at two different "
            "times; set `split.kind` to random, or `data.ties` to file-order"
        )


def count_history_users(parts: Split, of_ratings: bool) -> pd.DataFrame:
    """For each held-out `part`, count its `users` and those `with_history` to predict from.

    The counts of disjoint sets of users add up.
    """
    is_scored = is_rated if of_ratings else is_target
    fitted_users = pd.Index(distinct(parts.train["user"][is_scored(parts.train)]))
    rows = []
    for name, part in {"validation": parts.validation, "test": parts.test}.items():
        baskets = part.filter(["user", "step"])[is_scored(part)].drop_duplicates()
        users = pd.Index(distinct(baskets["user"]))
        has_history = users.isin(fitted_users)
        if not of_ratings:
            # As in a session log, an earlier held-out basket is history for a later one.
            has_history |= users.isin(distinct(baskets["user"][baskets["user"].duplicated()]))
        rows.append({"part": name, "users": len(users), "with_history": has_history.sum()})
        fitted_users = fitted_users.append(users)
    return pd.DataFrame(rows)


def check_histories(counts: pd.DataFrame, settings: SplitSettings) -> None:
    """Without histories, every model falls back to popularity and all score alike."""
    for name, user_count, history_count in counts.itertuples(index=False):
        if history_count < min(_MIN_HISTORY_USERS, _MIN_HISTORY_FRACTION * user_count):
            raise RecmillError(
                f"the split {settings.protocol()} leaves {history_count:,} of {user_count:,} "
                f"{name} users with training events, so models cannot be compared; check "
                "`data.columns` (user, time, basket), or change `split` or `data.ties`"
            )


def check_parts(
    scored: dict[str, int],
    settings: SplitSettings,
    of_ratings: bool,
    first_and_last: Callable[[], list[float]],
) -> None:
    for name in (name for name, count in scored.items() if not count):
        what = "ratings" if of_ratings else "positive events"
        why = f"leaves none of the {sum(scored.values()):,} {what} for {name}"
        if settings.kind == "temporal":
            why += "; their times run from {} to {}".format(*map(as_date, first_and_last()))
        raise RecmillError(f"the split {settings.protocol()} {why}; change `split`")


def fold_numbers(events: pd.DataFrame, folds: int, seed: int) -> np.ndarray:
    return (_draws(events, seed, "file-order", of_ratings=True) * folds).astype(np.int64) % folds


def _leave_one_out(events: pd.DataFrame) -> np.ndarray:
    """Only baskets with a positive event are counted; any other goes with the one before it."""
    users = events["user"].factorize()[0]
    begins = np.flatnonzero(changes(users, events["step"].to_numpy()))
    counted = np.logical_or.reduceat(is_target(events), begins)
    so_far = pd.Series(counted).groupby(users[begins]).cumsum()
    to_come = so_far.groupby(users[begins]).transform("max") - so_far
    # A first basket always trains: there would be nothing to predict it from.
    parts = np.select([so_far <= 1, to_come == 0, to_come == 1], [_TRAIN, _TEST, _VALIDATION])
    return np.repeat(parts, np.diff(begins, append=len(events)))


def _temporal(events: pd.DataFrame, settings: SplitSettings, newest: float | None) -> np.ndarray:
    times = basket_times(events)
    newest = newest_plausible(times, settings.test_days * DAY) if newest is None else newest
    test_from = newest - settings.test_days * DAY
    validation_from = test_from - settings.validation_days * DAY
    bounds = [times > newest, times > test_from, times > validation_from]
    return np.select(bounds, [_UNUSED, _TEST, _VALIDATION])


def basket_times(events: pd.DataFrame) -> np.ndarray:
    users = events["user"].factorize()[0]
    begins = np.flatnonzero(changes(users, events["step"].to_numpy()) | (users < 0))
    starts = np.minimum.reduceat(events["time"].to_numpy(), begins)
    return np.repeat(starts, np.diff(begins, append=len(events)))


def _draws(events: pd.DataFrame, seed: int, ties: Ties, of_ratings: bool) -> np.ndarray:
    """A number in [0, 1) for each row, which other users' rows and later rows never change."""
    identity = events[["user"]]
    if of_ratings:
        # A pair's ratings give each other away. A basket's do not, and may be all of a user's.
        identity = events.filter(["user", "item", "time"])
        if "time" in events:
            by_pair = events.groupby(["user", "item"], dropna=False, observed=True, sort=False)
            identity = identity.assign(time=by_pair["time"].transform("min"))
    elif ties == "basket" and "time" in events:
        identity = identity.assign(time=basket_times(events))
    elif ties == "basket" and "basket" in events:
        identity = identity.assign(basket=events["basket"].fillna(events["item"]))
    else:
        identity = events.filter(["user", "item", "time"])
    return row_hashes(identity, seed) / 2**64
