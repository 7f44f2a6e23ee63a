"""Detects context fields that the item determines, and that therefore leak the target."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from pipeline.data.context import CLOCK_FIELDS
from pipeline.data.events import CONTEXT, described_by, ranks
from pipeline.errors import RecmillError

_MAX_ITEM_DEPENDENCE = 0.7
# Below this, a field that is independent of the item may agree within items by chance.
_MIN_EXPECTED_DISAGREEMENTS = 20
_MISSING = ""


def count_context_values(events: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """For each context field, return the `count` of users by item `id` and `value`.

    The counts of disjoint sets of users add up.
    """
    fields = [name.removeprefix(CONTEXT) for name in described_by(events, CONTEXT)]
    if not (fields := [name for name in fields if name not in CLOCK_FIELDS]):
        return {}
    # A user who repeats an item on one device is no evidence that the item determines the device.
    is_first = ~pd.Index((ranks(events["user"]) << 32) + ranks(events["item"])).duplicated()
    items = events["item"][is_first].rename("id")
    counts = {}
    for name in fields:
        values = events[CONTEXT + name][is_first].fillna(_MISSING).rename("value")
        sizes = values.groupby([items, values], observed=True, sort=False).size()
        counts[name] = sizes.reset_index(name="count").astype({"id": "str"})
    return counts


def measure_item_dependence(counts: Mapping[str, pd.DataFrame]) -> dict[str, float]:
    """From `count_context_values`: near 0 if a field is independent of the item, 1 if determined.

    A value may be missing at random or for whole items, so both readings are measured.
    """
    return {
        name: round(max(_compute_kappa(rows), _compute_kappa(rows[rows["value"] != _MISSING])), 3)
        for name, rows in counts.items()
    }


def check_leakage(dependence: Mapping[str, float], trusted: Collection[str], setting: str) -> None:
    """Raise for a leaking field that is not in `trusted`, which users set as `setting`."""
    for name, kappa in dependence.items():
        if kappa > _MAX_ITEM_DEPENDENCE and name not in trusted:
            raise RecmillError(
                f"context field {name!r} leaks the target: the item determines it (agreement "
                f"{kappa:.2f} within items, limit {_MAX_ITEM_DEPENDENCE}); move it to the item "
                f"metadata, or list it in `{setting}` if every request knows it before the event"
            )


def _compute_kappa(counts: pd.DataFrame) -> float:
    """Fleiss' kappa: the agreement of two users of one item, corrected for chance.

    Items with one user are left out, since they would agree with themselves.
    """
    item_totals = counts.groupby("id", sort=False)["count"].transform("sum")
    counts = counts.assign(item_total=item_totals)[item_totals > 1]
    total = counts["count"].sum()
    value_fractions = counts.groupby("value", sort=False)["count"].sum() / max(1, total)
    expected = total * (1 - np.square(value_fractions).sum())
    if expected < _MIN_EXPECTED_DISAGREEMENTS:
        return 0.0
    disagreement = (counts["item_total"] - counts["count"]) / (counts["item_total"] - 1)
    return float(1 - (counts["count"] * disagreement).sum() / expected)
