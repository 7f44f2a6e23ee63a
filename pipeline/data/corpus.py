"""Events made ready for fitting, once, however many models are then fitted on them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from pipeline.data.context import CLOCK_FIELDS, outcome_fields, with_previous_outcomes
from pipeline.data.descriptions import Descriptions, Metadata
from pipeline.data.events import CONTEXT, described_by, distinct, has_dates
from pipeline.data.feedback import stands
from pipeline.data.filters import fitted_rows
from pipeline.data.histories import details_of
from pipeline.data.interactions import Guests, Interactions
from pipeline.data.ragged import Ragged
from pipeline.data.vocabulary import Vocabulary
from pipeline.errors import RecmillError


@dataclass(frozen=True)
class Corpus:
    """`interactions` are the positive events that passed the minimum counts. The rest is of all.

    `items` are those of the interactions, followed by those that only the metadata has.
    `histories` holds each user's positive items, `passed` the others that they have seen, and
    `latest` the context that their last event gives to the next.
    """

    interactions: Interactions
    users: Vocabulary
    items: Vocabulary
    context: dict[str, Vocabulary]
    histories: Ragged
    passed: Ragged
    latest: dict[str, np.ndarray]
    titles: np.ndarray
    # None unless `context` has a time-derived field.
    timezone: str | None

    @classmethod
    def build(
        cls,
        events: pd.DataFrame,
        metadata: Metadata,
        min_user_events: int = 0,
        min_item_events: int = 0,
    ) -> Self:
        learned = fitted_rows(events, min_user_events, min_item_events)
        named = events["user"].notna().to_numpy()
        if not (learned & named).any():
            has_targets = bool((stands(events) & named).any())
            raise nothing_to_fit(len(events), has_targets, min_user_events, min_item_events)
        return cls.coded(
            events, learned, Vocabulary.by_frequency(events["item"][learned]), metadata
        )

    @classmethod
    def coded(
        cls, events: pd.DataFrame, learned: np.ndarray, fitted_items: Vocabulary, metadata: Metadata
    ) -> Self:
        """`events` may be only some users', and `fitted_items` then those of the whole log."""
        events, named = with_previous_outcomes(events), events["user"].notna().to_numpy()
        kept = events[["user", *described_by(events, CONTEXT)]][learned & named]
        fitted_users = Vocabulary(distinct(kept["user"]))
        users = fitted_users.extended(events["user"][named])
        items = catalogue(fitted_items, metadata)
        context = {
            name.removeprefix(CONTEXT): Vocabulary.by_frequency(kept[name])
            for name in described_by(kept, CONTEXT)
        }
        user_codes, item_codes = (
            users.encode_column(events["user"]),
            items.encode_column(events["item"]),
        )
        times = events["time"].to_numpy() if has_dates(events) else None

        def chosen(rows: np.ndarray) -> Interactions:
            names = events.columns.intersection(["step", "weight", "rating"])
            optional = {f"{name}s": events[name].to_numpy()[rows] for name in names}
            ends = user_codes[rows], item_codes[rows], len(fitted_users), len(fitted_items)
            return Interactions(*ends, **optional, times=None if times is None else times[rows])

        is_fitted = named & (user_codes < len(fitted_users))
        is_fitted &= (item_codes >= 0) & (item_codes < len(fitted_items))
        interactions = replace(
            chosen(learned & named),
            context={
                name: ids.encode_column(kept[CONTEXT + name]) for name, ids in context.items()
            },
            passed=chosen(is_fitted & ~learned) if "rating" in events else None,
            guests=Guests(
                item_codes[learned & ~named], None if times is None else times[learned & ~named]
            ),
            about_items=Descriptions(metadata.items, items.ids, metadata.vectors),
            about_users=Descriptions(metadata.users, users.ids, metadata.vectors),
        )

        def by_user(rows: np.ndarray) -> Ragged:
            rows = rows & named & (item_codes >= 0)
            details = details_of(events, rows)
            return Ragged.from_pairs(user_codes[rows], item_codes[rows], len(users), **details)

        latest = {}
        for name, column in outcome_fields(events).items():
            values = context[name].encode_column(events[column])
            latest[name] = Ragged.from_pairs(user_codes[named], values[named], len(users)).last()
        titles = interactions.about_items.by_code["title"].to_numpy(dtype=object, na_value=None)
        liked = stands(events)
        histories, passed = by_user(liked), by_user(~liked)
        timezone = None if context.keys().isdisjoint(CLOCK_FIELDS) else metadata.timezone
        return cls(interactions, users, items, context, histories, passed, latest, titles, timezone)


def catalogue(fitted_items: Vocabulary, metadata: Metadata) -> Vocabulary:
    return fitted_items.extended(metadata.items["item"].sort_values())


def nothing_to_fit(
    n_events: int, has_targets: bool, min_user_events: int, min_item_events: int
) -> RecmillError:
    return RecmillError(
        f"min_user_events={min_user_events} and min_item_events={min_item_events} "
        f"leave none of the {n_events:,} events"
        if has_targets
        else f"none of the {n_events:,} events is positive feedback by a known user"
    )
