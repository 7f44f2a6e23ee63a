"""Which events are positive feedback. All of them count as seen.

`weight` tells: above 0 is positive, 0 is only seen, and below 0 is a return of that many units.
Without the column, every event is positive.
"""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from pipeline.data.sorting import changes

NEVER = np.iinfo(np.int64).max

_INTEGRAL_FLOAT = re.compile(r"^(-?\d+)\.0+$")


def looked_up(
    cells: pd.Series, effect_of: Mapping[str, float | str]
) -> tuple[np.ndarray, pd.Series]:
    """Each cell's code, and each code's effect."""
    codes, values = cells.factorize(use_na_sentinel=False)
    effects = {_normalize_outcome(value): effect for value, effect in effect_of.items()}
    return codes, pd.Series([effects.get(_normalize_outcome(v), 1) for v in values.fillna("")])


def _normalize_outcome(value: str) -> str:
    """`1.0` is `1`, since files and YAML write one number either way."""
    return _INTEGRAL_FLOAT.sub(r"\1", value).casefold()


def judged(
    events: pd.DataFrame, min_rating: float | None, effects: Mapping[str, Mapping[str, float | str]]
) -> pd.DataFrame:
    """Fold low ratings into `weight`, and the `effects` that columns' values have."""
    if "weight" not in events and min_rating is None and not effects:
        return events
    weights = events["weight"].fillna(1) if "weight" in events else pd.Series(1.0, events.index)
    returned, dropped = weights < 0, np.zeros(len(events), dtype=bool)
    factors = np.ones(len(events))
    if min_rating is not None:
        factors[events["rating"] < min_rating] = 0
    for column, effect_of in effects.items():
        codes, found = looked_up(events[column], effect_of)
        returned |= (found == "return").to_numpy()[codes]
        dropped |= (found == "drop").to_numpy()[codes]
        factors *= pd.to_numeric(found, errors="coerce").fillna(1).to_numpy()[codes]
    events = events.assign(weight=np.where(returned, -weights.abs(), weights * factors))
    if "basket" in events and returned.any():
        # A return often bears its purchase's order id, which would date it back to the purchase.
        events["basket"] = events["basket"].mask(returned)
    return events[~dropped] if dropped.any() else events


def with_every_rating(events: pd.DataFrame) -> pd.DataFrame:
    """For predicting ratings: a rated event stands, whatever became of the purchase."""
    if "weight" not in events or "rating" not in events:
        return events
    return events.assign(weight=events["weight"].clip(0).mask(events["rating"].notna(), 1.0))


def is_positive(events: pd.DataFrame) -> np.ndarray:
    return events["weight"].to_numpy() > 0 if "weight" in events else np.ones(len(events), bool)


def is_target(events: pd.DataFrame) -> np.ndarray:
    """The events that a model can be asked to foresee: positive, and by someone."""
    return is_positive(events) & events["user"].notna().to_numpy()


def is_rated(events: pd.DataFrame) -> np.ndarray:
    """The events whose rating a model can be asked to foresee."""
    return (events["rating"].notna() & events["user"].notna()).to_numpy()


def stands(events: pd.DataFrame) -> np.ndarray:
    """The positive events that no return among `events` has cancelled."""
    return is_positive(events) & (cancelled_at(events) == NEVER)


def cancelled_at(events: pd.DataFrame) -> np.ndarray:
    """The step at which the last unit of each purchase was returned, or `NEVER`.

    A return takes from its user's latest purchases of the item; with no order, from any.
    """
    cancelled = np.full(len(events), NEVER)
    if "weight" not in events or not (returned := events["weight"].to_numpy() < 0).any():
        return cancelled
    users, items = (events[name].factorize()[0].astype(np.int64) for name in ("user", "item"))
    pairs = (users << 32) + items
    rows = np.flatnonzero(pd.Series(pairs).isin(pairs[returned & (users >= 0)]))
    steps = events["step"].to_numpy() if "step" in events else np.zeros(len(events), np.int64)
    rows = rows[np.lexsort((returned[rows], steps[rows], pairs[rows]))]

    weights, pair = events["weight"].to_numpy()[rows], np.cumsum(changes(pairs[rows]))
    held = pd.Series(weights).groupby(pair).cumsum().to_numpy()
    # A purchase is gone once its user holds no more than they did before it.
    before = held - weights + 1e-9
    least_later = pd.Series(held[::-1]).groupby(pair[::-1]).cummin().to_numpy()[::-1]
    waiting, distance = np.flatnonzero((weights > 0) & (least_later <= before)), 1
    while len(waiting):
        gone = held[waiting + distance] <= before[waiting]
        cancelled[rows[waiting[gone]]] = steps[rows[waiting[gone] + distance]]
        waiting, distance = waiting[~gone], distance + 1
    return cancelled
