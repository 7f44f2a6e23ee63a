"""Held-out events as queries, each with the items that it should find."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from pipeline.data.context import with_previous_outcomes
from pipeline.data.events import CONTEXT
from pipeline.data.feedback import NEVER, cancelled_at, is_positive, is_target
from pipeline.data.histories import details_of
from pipeline.data.interactions import Queries
from pipeline.data.ragged import Ragged
from pipeline.data.sorting import run_starts, sorted_order
from pipeline.data.vocabulary import Vocabulary
from pipeline.saved import Contents

# Each query reads its user's history, so a user's queries times their events are bounded by this,
# or by `_MIN_USER_QUERIES` times their events.
_MAX_USER_HISTORY_READS = 2_000_000
_MIN_USER_QUERIES = 5


@dataclass(frozen=True)
class Cases:
    """One query for each held-out basket (with no order, each user) and context within it."""

    queries: Queries
    # Item codes; -1 is an item that the model has never seen.
    targets: Ragged
    negatives: Ragged
    users: Vocabulary
    owners: np.ndarray

    @classmethod
    def build(
        cls,
        corpus: Contents,
        fitted: pd.DataFrame,
        held_out: pd.DataFrame,
        negatives: pd.DataFrame,
    ) -> Self:
        users = Vocabulary(held_out["user"][is_target(held_out)].unique())
        log = pd.concat(
            [fitted.assign(held_out=False), held_out.assign(held_out=True)], ignore_index=True
        )
        log["owner"] = users.encode_column(log["user"])
        if "step" not in log:
            log["step"] = log["held_out"].astype(int)
        owners = log["owner"].to_numpy()
        order = sorted_order(owners, log["step"].to_numpy())[np.count_nonzero(owners < 0) :]
        log = with_previous_outcomes(log.take(order).reset_index(drop=True))
        log["code"] = corpus.items.encode_column(log["item"])

        identity = ["owner", "step", *(CONTEXT + name for name in corpus.context)]
        wanted = log[log["held_out"] & is_positive(log)].drop_duplicates([*identity, "item"])
        numbers = wanted.groupby(identity, dropna=False).ngroup().to_numpy()
        asked = wanted.take(np.unique(numbers, return_index=True)[1])
        is_sampled = _sample_queries(asked["owner"].to_numpy(), np.bincount(log["owner"]))
        asked, wanted = asked[is_sampled], wanted[is_sampled[numbers]]
        numbers = (is_sampled.cumsum() - 1)[numbers[is_sampled[numbers]]]
        history, seen = _before(log, asked.index.to_numpy()), _seen(log, asked.index.to_numpy())
        context = {
            name: values.encode_column(asked[CONTEXT + name])
            for name, values in corpus.context.items()
        }
        queries = Queries(corpus.users.encode_column(asked["user"]), history, context, seen)
        targets = Ragged.from_pairs(numbers, wanted["code"].to_numpy(), len(asked))

        rivals = corpus.items.encode_column(negatives["item"])
        by_user = Ragged.from_pairs(users.encode_column(negatives["user"]), rivals, len(users))
        asking = asked["owner"].to_numpy()
        return cls(queries, targets, by_user[asking], users, asking)


def _sample_queries(owners: np.ndarray, event_counts: np.ndarray) -> np.ndarray:
    """Return a mask of all queries, or of evenly spaced ones for a user with too many.

    `owners` is sorted. A user's queries are averaged, so a sample keeps the user's weight.
    """
    query_counts = np.bincount(owners)[owners]
    limits = np.maximum(_MIN_USER_QUERIES, _MAX_USER_HISTORY_READS // event_counts[owners])
    indices = np.arange(len(owners)) - run_starts(owners)
    return (indices + 1) * limits // query_counts > indices * limits // query_counts


def _before(log: pd.DataFrame, asked: np.ndarray) -> Ragged:
    """For the rows `asked`: their users' positive items that then stood."""
    owners, steps, codes = (log[name].to_numpy() for name in ("owner", "step", "code"))
    bounds = run_starts(owners)[asked], run_starts(owners, steps)[asked]

    def prefixes(chosen: np.ndarray, values: np.ndarray) -> Ragged:
        rows = np.flatnonzero(chosen)
        return Ragged(values[rows], *(np.searchsorted(rows, bound) for bound in bounds))

    liked, cancelled = (codes >= 0) & is_positive(log), cancelled_at(log)
    history = replace(prefixes(liked, codes), details=details_of(log, liked))
    # A history is a prefix of its user's items, and costs no memory, unless a return cuts into it.
    cut = np.flatnonzero(prefixes(liked & (cancelled < NEVER), codes).lengths)
    queries, rows = prefixes(liked, np.arange(len(log)))[cut].pairs()
    stood = cancelled[rows] >= steps[asked[cut]][queries]
    copies = Ragged.from_pairs(
        queries[stood], codes[rows[stood]], len(cut), **details_of(log, rows[stood])
    )
    return history.with_rows(cut, copies)


def _seen(log: pd.DataFrame, asked: np.ndarray) -> Ragged:
    """For the rows `asked`: all of their users' fitted items, then the earlier held-out ones."""
    owners, steps, codes = (log[name].to_numpy() for name in ("owner", "step", "code"))
    turns = (owners << 32) + (steps + 1) * log["held_out"].to_numpy()
    known = np.flatnonzero(codes >= 0)
    known = known[turns[known].argsort(kind="stable")]
    bounds = (np.searchsorted(turns[known], turn) for turn in (owners[asked] << 32, turns[asked]))
    return Ragged(codes[known], *bounds)
