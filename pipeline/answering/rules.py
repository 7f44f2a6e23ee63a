"""Which items may be shown: those that are not withheld, and whose metadata meets a `where`."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pipeline.data.descriptions import listed_values
from pipeline.data.events import CATEGORY, described_by
from pipeline.data.reading.ids import as_id
from pipeline.data.reading.names import plain, untyped
from pipeline.errors import RecmillError, unknown

Where = Mapping[str, Any]

_KEPT_MASKS = 64


@dataclass(frozen=True)
class Allowed:
    """`mask` marks the items that may be shown, if not all may. Those in `banned` never may."""

    mask: np.ndarray | None
    banned: np.ndarray

    def less(self, items: np.ndarray) -> "Allowed":
        return Allowed(self.mask, np.append(self.banned, items))

    def hide_others(self, scores: np.ndarray) -> None:
        if self.mask is not None:
            np.copyto(scores, -np.inf, where=~self.mask)
        if len(self.banned):
            scores[..., self.banned] = -np.inf

    def marks(self, items: np.ndarray) -> np.ndarray:
        marks = np.ones(len(items), bool) if self.mask is None else self.mask[items]
        return marks & ~np.isin(items, self.banned) if len(self.banned) else marks


class Attributes:
    """Items' categories and numbers, by code."""

    def __init__(self, table: pd.DataFrame) -> None:
        self._table = table
        self._columns = {untyped(column.partition(":")[2]): column for column in table}
        self._categories, self.choices = cache(self._items_by_value), cache(self._choices)

    def __len__(self) -> int:
        return len(self._table)

    def prepare(self) -> None:
        for column in described_by(self._table, CATEGORY):
            self._categories(column)

    def _choices(self, count: int) -> dict[str, list[str] | None]:
        """Each category's commonest values, and None for each number."""
        return {
            name: self._commonest(column, count) if column.startswith(CATEGORY) else None
            for name, column in self._columns.items()
        }

    def meeting(self, name: str, wanted: Any) -> tuple[np.ndarray, list[str]]:
        """Which items meet one condition, and those of its values that no item has."""
        alike = [known for known in self._columns if plain(known) == plain(untyped(name))]
        if not alike:
            raise RecmillError(f"`where`: {unknown('attribute', name, self._columns)}")
        column = self._columns[name if name in alike else alike[0]]
        if not column.startswith(CATEGORY):
            return self._within(name, self._table[column].to_numpy(), wanted), []
        if isinstance(wanted, dict):
            raise RecmillError(f"`where`: {name} is a category, so give a value or a list of them")
        items, marks, strange = self._categories(column), np.zeros(len(self), bool), []
        values = map(as_id, wanted if isinstance(wanted, list) else [wanted])
        for key, value in {value.strip().casefold(): value for value in values}.items():
            if key in items:
                marks[items[key]] = True
            else:
                strange.append(value)
        return marks, strange

    def _within(self, name: str, numbers: np.ndarray, wanted: Any) -> np.ndarray:
        try:
            if not isinstance(wanted, dict):
                return np.isin(numbers, np.array(wanted, np.float64))
            bounds = {"min": -np.inf, "max": np.inf} | {
                k: v for k, v in wanted.items() if v is not None
            }
            low, high = map(float, bounds.values())
        except (OverflowError, TypeError, ValueError):
            why = "is a number, so give one, a list of them, or `min` and `max`"
            raise RecmillError(f"`where`: {name} {why}") from None
        return (numbers >= low) & (numbers <= high)

    def _items_by_value(self, column: str) -> dict[str, np.ndarray]:
        values = listed_values(self._table[column])
        rows = values.index.to_numpy()
        return {
            key: rows[at] for key, at in values.groupby(values.str.casefold().array).indices.items()
        }

    def _commonest(self, column: str, count: int) -> list[str]:
        values = listed_values(self._table[column])
        return values.value_counts().index[:count].sort_values().tolist()


class Rules:
    """`standing` marks the items that are not withheld, if any is."""

    def __init__(self, attributes: Attributes, standing: np.ndarray | None = None) -> None:
        self.attributes, self._standing = attributes, standing
        self.n_withheld = 0 if standing is None else int(np.count_nonzero(~standing))
        self._remembered = lru_cache(_KEPT_MASKS)(self._mask)

    def without(self, marks: np.ndarray) -> "Rules":
        if not marks.any():
            return self
        return Rules(self.attributes, ~marks if self._standing is None else self._standing & ~marks)

    def mask(self, where: Where | None) -> tuple[np.ndarray | None, list[str]]:
        """The same array each time, which nobody may change; and the values that no item has."""
        if not where:
            return self._standing, []
        if not isinstance(where, Mapping):
            raise RecmillError(f"`where` takes attributes with their values, not {where!r}")
        return self._remembered(json.dumps(dict(where), default=_as_plain))

    def strict_mask(self, where: Where | None) -> np.ndarray | None:
        """For work that has no answer in which to name such a value."""
        mask, strange = self.mask(where)
        if strange:
            raise RecmillError(f"`where`: no item has the value {strange[0]!r}")
        return mask

    def _mask(self, where: str) -> tuple[np.ndarray, list[str]]:
        found = [self.attributes.meeting(*condition) for condition in json.loads(where).items()]
        masks = [marks for marks, _ in found] + [self._standing] * (self._standing is not None)
        return np.all(masks, axis=0), [value for _, strange in found for value in strange]  # type: ignore[arg-type]


def _as_plain(value: Any) -> Any:
    """For NumPy's numbers, and for sets and arrays."""
    if isinstance(value, Real):
        return float(value)
    return list(value) if hasattr(value, "__iter__") else str(value)
