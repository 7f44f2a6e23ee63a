"""What a log shows about its guests, its feedback and its repeats. Each finding says why."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pipeline.data.events import OUTCOME
from pipeline.data.feedback import is_target
from pipeline.data.ingestion import is_guest
from pipeline.data.settings import DataSettings
from pipeline.data.sorting import changes
from pipeline.evaluation.names import Task
from pipeline.onboarding import headers

_NOBODY = r"guest([ _-]?(user|checkout|customer))?|anon(ymous)?|null|\\n|undefined|\(not set\)|#n/a"
_PERHAPS_NOBODY = r"[0-]+|-1|9{4,}|n/?a|nan|none|unknown"
_RETURN = r"return(ed|s)?|refund(ed|s)?|cancel(l?ed|lation)?|void(ed)?"
_UNWANTED = r"fail(ed)?|declined|remove[ _-]?from[ _-]?cart|dislike|skip(ped)?|impression"
_YES = r"1|true|yes|y"
_REPEATS_FROM = 0.05


@dataclass(frozen=True)
class Finding:
    """`settings` are by their keys in `params.yaml`, such as `data.guests`."""

    topic: str
    text: str
    settings: dict[str, Any]


def outcome_columns(columns: list[str]) -> list[str]:
    tiers = [*headers.KINDS, *headers.STATUSES, *headers.RETURN_FLAGS, *headers.SKIPS]
    return [name for tier in headers.named_like(tiers, columns) for name in tier]


def about_rows(rows: pd.DataFrame, data: DataSettings, task: Task) -> Iterator[Finding]:
    yield from _guests(rows, data)
    if "rating" in rows:
        yield from _ratings(rows["rating"].dropna(), data, task)
    if "weight" in rows:
        zero, negative = (rows["weight"] == 0).sum(), (rows["weight"] < 0).sum()
        for count, text in (zero, "of 0, and count only as seen"), (negative, "below 0: returns"):
            if count:
                yield Finding("feedback", f"{count:,} rows have a {data.columns.weight} {text}", {})
    effects = {name: given or _effects(rows, name) for name, given in data.outcomes.items()}
    if effects:
        told = [
            f"{name} {value!r} " + ("is a return" if effect == "return" else f"weighs {effect}")
            for name, effect_of in effects.items()
            for value, effect in effect_of.items()
        ]
        text = "; ".join([f"known only after an event: {', '.join(effects)}", *told])
        yield Finding("outcomes", text, {"data.outcomes": effects})


def repeats(events: pd.DataFrame) -> Finding:
    """Two lines of one basket are no repeat."""
    liked = events[is_target(events)]
    pairs = (liked["user"].factorize()[0].astype(np.int64) << 32) + liked["item"].factorize()[0]
    if "step" in liked:
        pairs = pairs[changes(pairs, liked["step"].to_numpy())]
    share = 1 - np.count_nonzero(changes(np.sort(pairs))) / max(1, len(pairs))
    allowed = bool(share >= _REPEATS_FROM)
    text = f"{share:.1%} of events repeat one of the user's items, so seen items are "
    text += "recommended too" if allowed else "not recommended"
    return Finding("repeats", text, {"training.repeats": allowed})


def _guests(rows: pd.DataFrame, data: DataSettings) -> Iterator[Finding]:
    counts = rows["user"].value_counts().loc[lambda counts: counts > 0]
    names = counts.index.astype("str").str.lower()
    sure, suspect = names.str.fullmatch(_NOBODY), names.str.fullmatch(_PERHAPS_NOBODY)
    others = counts[~(sure | suspect)]
    usual_most = others.quantile(0.999) if len(others) else 0
    outsized = (counts > 2 * usual_most) & (counts >= 0.005 * len(rows))
    placeholders = sorted({*data.guests, *names[sure | (suspect & outsized)]})
    if count := is_guest(rows["user"], placeholders).sum():
        how = " or ".join(["no user", *map(repr, placeholders)])
        fate = (
            "each order is a one-off visitor"
            if "basket" in rows
            else "they count towards popularity"
        )
        settings = {"data.guests": placeholders} if placeholders else {}
        yield Finding("guests", f"{count:,} rows have {how}; {fate}", settings)


def _ratings(ratings: pd.Series, data: DataSettings, task: Task) -> Iterator[Finding]:
    counts, unrated = ratings.value_counts().sort_index(), data.unrated
    zero_is_commonest = len(counts) > 2 and counts.idxmax() == counts.index[0] == 0
    if unrated is None and zero_is_commonest:
        unrated = 0
    if unrated is not None:
        text = f"{counts.get(unrated, 0):,} ratings of {unrated:g} mean unrated, and are positive"
        yield Finding("feedback", text, {"data.unrated": unrated})
        counts, ratings = counts.drop(unrated, errors="ignore"), ratings[ratings != unrated]
    if len(counts) < 2:
        return
    # A stray value should not move the middle of the scale.
    low, high = ratings.quantile([0.0005, 0.9995], interpolation="nearest")
    middle = float(counts.index[counts.index >= (low + high) / 2][0])
    if task == "rate":
        text = f"ratings run from {low:g} to {high:g}; one of {middle:g} or more counts as liked"
        yield Finding("feedback", text, {"evaluation.liked": middle if middle % 1 else int(middle)})
        return
    if high - low <= 2 and low >= 3:
        return  # Only the top of a scale: low ratings were left out of the export.
    least = middle if data.min_rating is None else data.min_rating
    text = f"ratings run from {low:g} to {high:g}; the {(ratings < least).sum():,} below {least:g} "
    yield Finding("feedback", f"{text}count only as seen", {"data.min_rating": least})


def _effects(rows: pd.DataFrame, name: str) -> dict[str, Any]:
    cells = rows[OUTCOME + name]
    values = pd.Series(cells.dropna().unique(), dtype="str")
    is_flag = bool(headers.named_like(headers.RETURN_FLAGS, [name]))
    undone = values[values.str.lower().str.fullmatch(_YES if is_flag else _RETURN)]
    effects: dict[str, Any] = dict.fromkeys(values[values.str.lower().str.fullmatch(_UNWANTED)], 0)
    is_kind = bool(headers.named_like(headers.KINDS, [name]))
    for value in undone:
        is_return = is_kind and value.lower().startswith(("return", "refund"))
        effects[value] = "return" if is_return or _follow_purchases(rows, cells == value) else 0
    return dict(sorted((value.lower(), effect) for value, effect in effects.items()))


def _follow_purchases(rows: pd.DataFrame, marked: pd.Series) -> bool:
    """Whether these are rows of their own, or a mark on the purchase's row."""
    columns = list(rows.filter(["user", "item", "time"]))
    undone = rows.loc[marked, columns].dropna().head(10_000)
    bought = rows.loc[~marked & rows["user"].isin(undone["user"]), columns]
    firsts = bought.sort_values(columns[-1]).drop_duplicates(["user", "item"])
    both = undone.merge(firsts, on=["user", "item"], suffixes=("", "_bought"))
    earlier = (both["time_bought"] <= both["time"]).sum() if "time" in both else len(both)
    # Where users repeat items, any row of the same period is likely to follow a purchase.
    of_period = bought[bought["time"] >= undone["time"].min()] if "time" in bought else bought
    usually_first = max(1, of_period.index.isin(firsts.index).sum()) / max(1, len(of_period))
    return bool(len(undone) - earlier < 0.3 * usually_first * len(undone))
