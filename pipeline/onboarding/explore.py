"""A log in numbers and histograms."""

import math
from dataclasses import dataclass
from html import escape
from typing import Any, Self

import numpy as np
import pandas as pd

from pipeline.data.events import DAY, as_date, has_dates
from pipeline.data.log import Log
from pipeline.data.sorting import changes
from pipeline.data.timeline import newest_plausible
from pipeline.page import page

_RARE_BELOW = 5
_BARS, _FEW_BARS, _LABELS = 40, 13, 8
_WIDTH, _HEIGHT = 900, 150


@dataclass(frozen=True)
class Exploration:
    """Each histogram holds counts under the labels of its bars."""

    figures: dict[str, Any]
    histograms: dict[str, pd.Series]

    @classmethod
    def of(cls, log: Log) -> Self:
        """Of every row that names an item, whether or not it can be used."""
        rows, aside = log.rows, log.set_aside[log.set_aside["item"].notna()]
        users, items = (
            pd.concat([rows[side], aside[side].astype(rows[side].dtype)]).factorize()[0]
            for side in ("user", "item")
        )
        by_user, by_item = np.bincount(users[users >= 0]), -np.sort(-np.bincount(items))
        pairs = np.count_nonzero(changes(np.sort(((users << 32) + items)[users >= 0])))

        def share_of_top(part: float) -> float:
            return float(by_item[: int(np.ceil(part * len(by_item)))].sum() / max(1, len(items)))

        figures: dict[str, Any] = {
            "events": len(items),
            "users": len(by_user),
            "items": len(by_item),
            "events_without_user": int((users < 0).sum()),
            "unusable_rows": len(log.set_aside),
            "density": pairs / max(1, len(by_user) * len(by_item)),
            "repeat_share": 1 - pairs / by_user.sum() if pairs else 0.0,
            "median_events_per_user": float(np.median(by_user)) if pairs else 0.0,
            "median_events_per_item": float(np.median(by_item)) if len(items) else 0.0,
            "top_1_percent_items_share": share_of_top(0.01),
            "top_20_percent_items_share": share_of_top(0.2),
            "rare_items": int((by_item < _RARE_BELOW).sum()),
            "first_time": None,
            "last_time": None,
            "days": None,
        }
        histograms = {
            "Users, by their number of events": _doubling(by_user),
            "Items, by their number of events": _doubling(by_item),
        }
        if has_dates(rows):
            times = rows["time"].to_numpy()
            first, last = times.min(), times.max()
            figures |= {"first_time": as_date(first), "last_time": as_date(last)}
            figures["days"] = round((last - first) / DAY, 1)
            histograms["Events, by date"] = _by_date(times[times <= newest_plausible(times)])
        if "rating" in rows and rows["rating"].count():
            ratings = rows["rating"].dropna()
            if ratings.nunique() > _BARS:
                ratings = pd.cut(ratings, _BARS).map(lambda band: band.mid).astype(float)
            histograms["Events, by rating"] = (
                ratings.value_counts().sort_index().rename("{:g}".format)
            )
        return cls(figures, histograms)

    def lines(self) -> dict[str, str]:
        lines = {
            "events": "{events:,}; {events_without_user:,} have no user",
            "unusable rows": "{unusable_rows:,}",
            "users": "{users:,}, with a median of {median_events_per_user:g} events",
            "items": "{items:,}, with a median of {median_events_per_item:g} events",
            "density": "{density:.4%} of all user and item pairs",
            "time span": "{first_time} to {last_time} UTC ({days:,} days)",
            "repeats": "{repeat_share:.1%} of events repeat a user and item",
            "long tail": "the top 1% of items have {top_1_percent_items_share:.0%} of events, and "
            "the top 20% have {top_20_percent_items_share:.0%}; {rare_items:,} items have fewer "
            f"than {_RARE_BELOW}",
        }
        if self.figures["days"] is None:
            lines["time span"] = "the events have no dates"
        return {name: line.format(**self.figures) for name, line in lines.items()}

    def as_html(self) -> str:
        rows = "".join(f"<tr><th>{name}<td>{escape(text)}" for name, text in self.lines().items())
        charts = [_chart(title, counts) for title, counts in self.histograms.items() if len(counts)]
        return page("The log, as it was read", [f"<table>{rows}</table>", *charts])


def _doubling(counts: np.ndarray) -> pd.Series:
    bars = np.bincount(np.log2(counts).astype(int))
    labels = [f"{2**n:,}" + f"-{2 ** (n + 1) - 1:,}" * bool(n) for n in range(len(bars))]
    return pd.Series(bars, labels)


def _by_date(times: np.ndarray) -> pd.Series:
    days = (times // DAY).astype(np.int64)
    width = int(np.ptp(days)) // _BARS + 1
    bars = np.bincount((days - days.min()) // width)
    return pd.Series(bars, [as_date((days.min() + n * width) * DAY)[:10] for n in range(len(bars))])


def _chart(title: str, counts: pd.Series) -> str:
    step, marks = _WIDTH / len(counts), []
    for place, (label, count) in enumerate(counts.items()):
        height, x, text = _HEIGHT * count / counts.max(), 30 + place * step, escape(str(label))
        top, middle = 16 + _HEIGHT - height, x + 0.45 * step
        marks.append(
            f'<rect x="{x:.1f}" y="{top:.1f}" width="{0.9 * step:.1f}" height="{height:.1f}">'
            f"<title>{text}: {count:,}</title></rect>"
        )
        if len(counts) < _FEW_BARS or place % math.ceil(len(counts) / _LABELS) == 0:
            marks.append(f'<text x="{middle:.1f}" y="{_HEIGHT + 32}">{text}</text>')
        if len(counts) < _FEW_BARS or count == counts.max():
            marks.append(f'<text x="{middle:.1f}" y="{top - 4:.1f}">{count:,}</text>')
    frame = f'viewBox="0 0 {_WIDTH + 60} {_HEIGHT + 40}" text-anchor="middle" role="img"'
    drawing = f'<svg {frame} aria-label="{title}">{"".join(marks)}</svg>'
    return f"<section><h2>{title}</h2>{drawing}</section>"
