"""How an export differs from the last accepted one, as tables of measurements with limits."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from pipeline.data.events import DAY, as_date
from pipeline.data.validation.endings import check_endings
from pipeline.data.validation.limit import Limit
from pipeline.data.validation.metadata import check_metadata
from pipeline.data.validation.profile import LENGTH, Profile, Scale
from pipeline.data.validation.settings import ValidationSettings

# A smaller day may halve or double by chance.
_FEWEST_ROWS = 20
_RARE, _COMMON = 0.01, 0.2
# A new trait must have this share of the ids. One day's may lean to a new line of products.
_TAKEOVER = {"whole": 0.5, "newest_day": 0.9}
_RESCALED, _PAST_THE_SCALE = 1.5, 0.2
# Low ratings are rare, so fewer than this may hold none.
_SHOW_THE_BOTTOM = 500
_MOST_VALUES_LOST = _MOST_GROWTH = 0.75
# From UTC-12 to UTC+14.
_MAX_TIMEZONE_SHIFT = 26 * 3600


def limits(before: Profile | None, now: Profile, settings: ValidationSettings) -> Iterator[Limit]:
    """`before` is None if no export has been accepted."""
    yield check_endings(before.endings if before else {}, now.endings)
    for side, metadata in now.metadata.items():
        yield from check_metadata(side, before.metadata.get(side) if before else None, metadata)
    before = before or now
    # Dates that vanish from a log of several days under the same settings are a fault.
    may_lose_dates = before.reading != now.reading or len(before.days) == 1
    if before.newest is None or (now.newest is None and may_lose_dates):
        before, now = _drop_dates(before), _drop_dates(now)
    days = _past_days(before, now, settings.window_days)
    yield from _truncated(before, now, days, settings)
    yield from _doubled(before, days, settings)
    yield _id_formats(before, now, rolling=settings.window_days is not None)
    yield _values_kept(before, now)
    yield _rating_scale(before, now)


def _drop_dates(profile: Profile) -> Profile:
    distinct_count = sum(count for _, count in profile.days.values())
    return profile.model_copy(update={"newest": None, "days": {0: (profile.rows, distinct_count)}})


def _get_time_tolerance(before: Profile, now: Profile) -> int:
    """Return the seconds by which a change of `data.timezone` may have moved an event."""
    return 0 if before.timezone in (None, now.timezone) else _MAX_TIMEZONE_SHIFT


def _past_days(before: Profile, now: Profile, window_days: float | None) -> pd.DataFrame:
    was, has = (
        pd.DataFrame.from_dict(profile.days, "index", columns=["rows", "distinct"], dtype="int64")
        for profile in (before, now)
    )
    days = was.add_suffix("_before").join(has.add_suffix("_now")).fillna(0).astype("int64")
    if before.newest is None:
        return days.assign(day="all")
    days = days[days.index <= before.newest // DAY]
    if window_days and now.newest:
        # The window is counted from the export, which may come quiet days after its last event.
        first = now.newest // DAY - window_days + 1
        days = days[days.index > np.clip(min(now.days), first, first + max(4, window_days / 4))]
    if (tolerance := _get_time_tolerance(before, now)) and len(days):
        # Rows have moved between days, so the past is compared as one unfinished day.
        margin = -(-tolerance // DAY)
        nearby = has[
            (has.index >= days.index.min() - margin) & (has.index <= days.index.max() + margin)
        ]
        totals = days.sum().to_dict() | nearby.add_suffix("_now").sum().to_dict()
        return pd.DataFrame([totals], [int(before.newest // DAY)]).assign(day="all")
    return days.assign(day=[as_date(day * DAY)[:10] for day in days.index])


def _truncated(
    before: Profile, now: Profile, days: pd.DataFrame, settings: ValidationSettings
) -> Iterator[Limit]:
    if before.newest is not None:
        newest = now.newest or 0
        times = {"newest_before": as_date(before.newest), "newest_now": as_date(newest)}
        table = pd.DataFrame([times | {"seconds_back": before.newest - newest}])
        meaning = "the export is not truncated: its newest time has not gone back"
        yield Limit(meaning, table, _get_time_tolerance(before, now))
    elif settings.window_days:
        return
    lost = (days["rows_before"] - days["rows_now"]).clip(lower=0)
    yield from _by_day_and_in_all(
        "the export is not truncated: {} lost {} of its rows",
        days[["day", "rows_before", "rows_now"]].assign(share_lost=lost),
        settings.max_past_change,
    )


def _doubled(before: Profile, days: pd.DataFrame, settings: ValidationSettings) -> Iterator[Limit]:
    # Identical rows are normal in some logs, so only those past the day's earlier rate count.
    usual = days["rows_before"] * days["distinct_now"] / days["distinct_before"]
    extra = (days["rows_now"] - usual).clip(lower=0)
    # The newest day, which is all of a log without dates, was not over, and its rate may rise.
    unfinished = days.index == (before.newest or 0) // DAY
    extra[unfinished] *= (days["rows_before"] / usual.clip(lower=1))[unfinished]
    yield from _by_day_and_in_all(
        "the export is not doubled: {} has {} of its rows again",
        days[["day", "rows_before", "rows_now"]].assign(share_repeated=extra),
        settings.max_past_change,
        in_all=~unfinished,
    )
    # Copies under other times, as from a second time zone, are not identical rows.
    past = days.loc[~unfinished, ["rows_before", "rows_now"]].sum().to_frame().T
    past["share_added"] = (past["rows_now"] / past["rows_before"] - 1).round(4)
    meaning = f"the export is not doubled: past days grew by at most {_MOST_GROWTH:.0%}"
    yield Limit(meaning, past[past["rows_before"] >= _FEWEST_ROWS], _MOST_GROWTH)


def _by_day_and_in_all(
    meaning: str, days: pd.DataFrame, most: float, in_all: np.ndarray | slice = slice(None)
) -> Iterator[Limit]:
    """The last column of `days` counts rows, and becomes their share."""
    share = days.columns[-1]
    totals = days[in_all].drop(columns="day").sum().to_frame().T
    # In a small log, one user who asks to be forgotten is a large share.
    totals = totals[(totals[share] >= _FEWEST_ROWS) | (2 * totals[share] > totals["rows_before"])]
    for table, limit, who, how_many in (
        (days[days["rows_before"] >= _FEWEST_ROWS], max(0.5, most), "no past day", "over half"),
        (totals, most, "the past as a whole", f"at most {most:.1%} (`validation.max_past_change`)"),
    ):
        shares = (table[share] / table["rows_before"].clip(lower=1)).round(4)
        yield Limit(meaning.format(who, how_many), table.assign(**{share: shares}), limit)


def _id_formats(before: Profile, now: Profile, rolling: bool) -> Limit:
    found = []
    for side, was in before.whole.ids.items():
        for part, takeover in _TAKEOVER.items():
            has = getattr(now, part).ids[side]
            for trait in has.traits if was.traits and any(map(was.share, was.traits)) else ():
                accepted = before.newest_day.ids[side].share(trait) >= _TAKEOVER["newest_day"]
                is_new = has.share(trait) >= takeover and was.share(trait) < _RARE and not accepted
                # Ids that count up grow longer.
                is_new &= not trait.startswith(LENGTH)
                found.append(
                    (f"{side} ids {trait}", part, was.share(trait), has.share(trait), is_new)
                )
        has = now.whole.ids[side]
        for trait, count in was.traits.items() if not rolling else ():
            is_gone = was.share(trait) >= _COMMON and has.traits.get(trait, 0) < count / 10
            is_gone &= has.count >= was.count / 2
            found.append(
                (f"{side} ids {trait}", "whole", was.share(trait), has.share(trait), is_gone)
            )
    table = pd.DataFrame(found, columns=["which", "rows", "share_before", "share_now", "changed"])
    return Limit("ids keep their format", table.round(2).astype({"changed": int}), 0)


def _values_kept(before: Profile, now: Profile) -> Limit:
    """A column that was blanked loses values faster than the log loses rows."""
    was, has = (
        {f"{side} ids": ids.count for side, ids in forms.ids.items()} | {"ratings": forms.ratings}
        for forms in (before.whole, now.whole)
    )
    table = pd.DataFrame({"before": was, "now": has}).reset_index(names="which")
    expected = table["before"] * min(1, now.rows / max(1, before.rows))
    table["share_lost"] = (1 - table["now"] / expected).clip(lower=0).round(2)
    return Limit("columns keep their values", table[expected >= _FEWEST_ROWS], _MOST_VALUES_LOST)


def _rating_scale(before: Profile, now: Profile) -> Limit:
    def differs(one: Scale | None, other: Scale | None) -> bool:
        return bool(one and other and (_exceeds(one, other) or _exceeds(other, one)))

    def day_differs(one: Scale | None) -> bool:
        if one is None or latest is None:
            return False
        # A day's ratings may be low by chance, unless many users gave them.
        lower = many_users and one.inner[1] >= _RESCALED * latest.outer[1] > 0
        return lower or _exceeds(latest, one)

    whole, latest, was = now.whole.scale, now.newest_day.scale, before.whole.scale
    many_users = now.newest_day.ids["user"].count >= _FEWEST_ROWS
    # A scale that was accepted for the newest day goes on.
    goes_on = before.newest_day.scale and not day_differs(before.newest_day.scale)
    found = [
        ("whole", whole, differs(was, whole)),
        ("newest_day", latest, day_differs(was) and not goes_on),
    ]
    table = pd.DataFrame(
        [
            (rows, was and was.outer, has and has.outer, int(changed))
            for rows, has, changed in found
        ],
        columns=["rows", "scale_before", "scale_now", "changed"],
    )
    return Limit("ratings keep their scale", table, 0)


def _exceeds(one: Scale, other: Scale) -> bool:
    """Whether the bulk of `one` reaches well past nearly all of `other`."""
    low, high = other.outer
    below = low - one.inner[0] if other.count >= _SHOW_THE_BOTTOM else 0
    return max(below, one.inner[1] - high) > _PAST_THE_SCALE * (high - low)
