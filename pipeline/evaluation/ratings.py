"""How near a recommender comes to held-out ratings."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from pipeline.data.events import has_dates
from pipeline.data.feedback import is_rated
from pipeline.data.hashing import row_hashes
from pipeline.data.sorting import places_within
from pipeline.data.vocabulary import Vocabulary
from pipeline.errors import RecmillError
from pipeline.evaluation.names import LIKED, OF_ERRORS, Metric
from pipeline.evaluation.report import EVERYONE, Report, Tally
from pipeline.evaluation.segments import (
    BY_ACTIVITY,
    BY_KNOWLEDGE,
    BY_POPULARITY,
    events_by_item,
    rating_segments,
)
from pipeline.evaluation.statistics import mean_interval
from pipeline.recommender import Recommender
from pipeline.saved import Contents

_BOUNDS = {"rmse": (0, np.inf), "mae": (0, np.inf), "r2": (-np.inf, 1), LIKED: (0, 1)}


@dataclass(frozen=True)
class RatingCases:
    """Every held-out rating by someone. `owners` are places in `raters`; -1 is an unknown code."""

    users: np.ndarray
    items: np.ndarray
    times: np.ndarray
    given: np.ndarray
    raters: Vocabulary
    owners: np.ndarray
    # Left out, since a pair that was fitted would reward a model for memorising it.
    n_rated_before: int

    @classmethod
    def build(cls, contents: Contents, fitted: pd.DataFrame, held_out: pd.DataFrame) -> Self:
        before, rated = (events[is_rated(events)] for events in (fitted, held_out))
        pairs = [row_hashes(events[["user", "item"]]) for events in (rated, before)]
        rated = rated[~(is_old := pd.Index(pairs[0]).isin(pairs[1]))]
        raters = Vocabulary(rated["user"].unique())
        return cls(
            contents.users.encode_column(rated["user"]),
            contents.items.encode_column(rated["item"]),
            rated["time"].to_numpy(np.float64) if has_dates(rated) else np.full(len(rated), np.nan),
            rated["rating"].to_numpy(np.float64),
            raters,
            raters.encode_column(rated["user"]),
            int(is_old.sum()),
        )

    def predicted(self, recommender: Recommender) -> tuple[np.ndarray, np.ndarray]:
        return recommender.rater.rate(self.users, self.items, self.times)


def error_sums(predicted: np.ndarray, given: np.ndarray, owners: np.ndarray) -> pd.DataFrame:
    """For each owner, all that their errors' metrics need."""
    errors = predicted - given
    terms = {"targets": None, "absolute": np.abs(errors), "squared": errors**2}
    terms |= {"given": given, "given squared": given**2}
    return pd.DataFrame({name: np.bincount(owners, values) for name, values in terms.items()})


def user_values(kind: str, sums: pd.DataFrame) -> np.ndarray:
    """A value for each user, whose mean is the metric over all the ratings.

    Each is the metric plus that user's first-order effect on it, so that intervals and paired tests
    can treat users, and not their ratings, as independent.
    """
    counts, squares = sums["targets"].to_numpy(), sums["squared"].to_numpy()

    def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
        value = above.sum() / below.sum()
        return value + (above - value * below) / below.mean()

    if kind == "mae":
        return ratio(sums["absolute"].to_numpy(), counts)
    if kind == "r2":
        mean = sums["given"].sum() / counts.sum()
        scatter = (sums["given squared"] - 2 * mean * sums["given"] + counts * mean**2).to_numpy()
        varies = scatter.sum() > 1e-12 * sums["given squared"].sum()
        return 1 - ratio(squares, scatter) if varies else np.zeros(len(counts))
    root = np.sqrt(squares.sum() / counts.sum())
    return (root + ratio(squares, counts) / (root or 1)) / 2


def liked_shares(
    k: int, predicted: np.ndarray, liked: np.ndarray, owners: np.ndarray
) -> np.ndarray:
    """Among each user's `k` highest predictions. Of equal ones, those that are liked come last."""
    order = np.lexsort((liked, -predicted, owners))
    top = order[places_within(owners[order]) <= k]
    return np.bincount(owners[top], liked[top]) / np.bincount(owners[top])


def check_any(n_ratings: int) -> None:
    if not n_ratings:
        raise RecmillError(
            "none of the held-out events is a user's first rating of an item; "
            "change `split`, or lower `evaluation.folds`"
        )


def total_errors(recommender: Recommender, cases: RatingCases) -> pd.DataFrame:
    """`error_sums` as of one user."""
    sums = error_sums(cases.predicted(recommender)[0], cases.given, np.zeros_like(cases.owners))
    return sums.reindex([0], fill_value=0)


def rating_score(totals: pd.DataFrame, metric: Metric) -> float:
    """One metric alone: what tuning and early stopping need after every epoch."""
    check_any(totals["targets"].sum())
    return float(user_values(metric.kind, totals).mean())


def evaluate_ratings(
    recommender: Recommender, cases: RatingCases, cutoffs: Iterable[int], liked: float
) -> Report:
    item_events = events_by_item(recommender.contents)
    return rating_report_of(rating_tally_of(recommender, cases, cutoffs, liked, item_events))


def rating_tally_of(
    recommender: Recommender,
    cases: RatingCases,
    cutoffs: Iterable[int],
    liked: float,
    item_events: np.ndarray,
) -> Tally:
    """Its counts, and for each segment a table of its users."""
    predicted, fell_back = cases.predicted(recommender)
    counts = {
        "users": len(cases.raters),
        "targets": len(predicted),
        "fallbacks": fell_back.sum(),
        "left_out_as_rated_before": cases.n_rated_before,
    }

    def by_user(chosen: np.ndarray | slice) -> pd.DataFrame:
        own, given = predicted[chosen], cases.given[chosen]
        raters, owners = np.unique(cases.owners[chosen], return_inverse=True)
        shares = {
            str(Metric(LIKED, k)): liked_shares(k, own, given >= liked, owners) for k in cutoffs
        }
        return error_sums(own, given, owners).assign(user=cases.raters.ids[raters], **shares)

    tally = {"counts": pd.DataFrame([counts])}
    if len(predicted):
        segments = rating_segments(recommender, cases.users, cases.items, item_events)
        tally |= {name: by_user(chosen) for name, chosen in segments.items()}
        tally[EVERYONE] = by_user(slice(None))
    return tally


def rating_report_of(tally: Tally) -> Report:
    def measured(sums: pd.DataFrame) -> dict[str, np.ndarray]:
        shares = {name: sums[name].to_numpy() for name in sums if name.startswith(LIKED)}
        return {kind: user_values(kind, sums) for kind in OF_ERRORS} | shares

    def intervals(values: dict[str, np.ndarray]) -> dict[str, dict[str, float]]:
        return {n: mean_interval(values[n], *_BOUNDS[Metric.parse(n).kind]) for n in values}

    (counts,) = tally["counts"].to_dict("records")
    check_any(counts["targets"])
    per_user = measured(tally[EVERYONE])
    segments = {
        name: {
            "users": len(tally[name]),
            "targets": int(tally[name]["targets"].sum()),
            "metrics": intervals(measured(tally[name])) if len(tally[name]) else {},
        }
        for name in (*BY_KNOWLEDGE, *BY_ACTIVITY, *BY_POPULARITY)
    }
    summary = {"metrics": intervals(per_user), "segments": segments, "counts": counts}
    return Report(summary, pd.DataFrame({"user": tally[EVERYONE]["user"], **per_user}))
