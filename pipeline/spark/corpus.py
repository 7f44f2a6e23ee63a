"""Events made ready for fitting on a cluster: the items' codes are shared, and the rest stays."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from pipeline.data.corpus import Corpus, catalogue, nothing_to_fit
from pipeline.data.descriptions import Descriptions, Metadata
from pipeline.data.feedback import stands
from pipeline.data.filters import fitted_rows
from pipeline.data.vocabulary import Vocabulary
from pipeline.spark.buckets import Buckets, Slice, Tables, joined
from pipeline.spark.filters import core_items, is_among
from pipeline.training import Training


@dataclass(frozen=True)
class Coding:
    """What a bucket needs to code its events as the whole log would be."""

    fitted_items: Vocabulary
    # Those that only the metadata has.
    other_items: pd.Index
    min_user_events: int

    def corpus(self, events: pd.DataFrame) -> Corpus:
        eligible = is_among(events, self.fitted_items.ids)
        learned = fitted_rows(events, self.min_user_events, 0, eligible)
        others = Metadata(pd.DataFrame({"item": self.other_items, "title": None}))
        return Corpus.coded(events, learned, self.fitted_items, others)


class SpreadCorpus:
    """A fitted user's code is their place in their bucket, plus that bucket's `first_users`."""

    def __init__(self, events: Buckets, metadata: Metadata, training: Training) -> None:
        """`events` has the one table `events`, and should be kept."""
        self.events, self.training = events, training
        fitted_items = Vocabulary.by_counts(*learned_counts(events, training))
        self.n_items, self.items = len(fitted_items), catalogue(fitted_items, metadata)
        self.about_items = Descriptions(metadata.items, self.items.ids, metadata.vectors)
        self.coding = Coding(fitted_items, self.items.ids[self.n_items :], training.min_user_events)

        found = self._each_with_events(_census).collected()
        self._counts, self.context = found["counts"], found["context"]["field"].unique().tolist()
        self.n_events, self.n_users = self.total("learned"), self.total("fitted users")
        if not self.n_events:
            minimums = training.min_user_events, training.min_item_events
            raise nothing_to_fit(self.total("events"), bool(self.total("targets")), *minimums)
        self.first_users = np.cumsum([0, *self._counts["fitted users"]])

    def total(self, name: str) -> int:
        return int(self._counts[name].sum())

    def each(self, work: Callable[[int, Corpus], Tables]) -> Buckets:
        return self._each_with_events(lambda bucket, corpus, _: work(bucket, corpus))

    def sliced(self, work: Callable[[int, Corpus], Iterable[Slice]], count: int) -> Buckets:
        """For work that gives Arrow's tables, or sends them to any of `count` other buckets."""
        coding = self.coding
        return self.events.by_bucket(
            lambda bucket, own: work(bucket, coding.corpus(joined(own)["events"])), count
        )

    def by_item(
        self, work: Callable[[int, Corpus], dict[str, np.ndarray]]
    ) -> dict[str, np.ndarray]:
        """The sums of the arrays, one number for each item, that the buckets give."""

        def filled(bucket: int, corpus: Corpus) -> Tables:
            columns = pd.DataFrame(work(bucket, corpus), dtype=float)
            return {"sums": columns[columns.any(axis=1)].reset_index(names="item")}

        sums = self.each(filled).totals("item")["sums"].set_index("item")
        sums = sums.reindex(range(len(self.items)), fill_value=0)
        return {name: column.to_numpy() for name, column in sums.items()}

    @cached_property
    def item_events(self) -> np.ndarray:
        """How often each item stands in a user's history."""
        counts = self.by_item(lambda _, corpus: {"events": np.bincount(corpus.histories.values)})
        return counts["events"].astype(np.int64)

    def _each_with_events(self, work: Callable[[int, Corpus, pd.DataFrame], Tables]) -> Buckets:
        coding = self.coding
        return self.events.each(
            lambda bucket, own: work(bucket, coding.corpus(own["events"]), own["events"])
        )


def learned_counts(events: Buckets, training: Training) -> tuple[pd.Index, np.ndarray]:
    least = training.min_user_events
    counts = core_items(
        events,
        lambda rows, eligible: fitted_rows(rows, least, 0, eligible),
        training.min_item_events,
    )
    return counts.index, counts.to_numpy()


def _census(_: int, corpus: Corpus, events: pd.DataFrame) -> Tables:
    learned = corpus.interactions
    counts = {
        "events": len(events),
        "targets": (stands(events) & events["user"].notna()).sum(),
        "learned": len(learned),
        "pairs": learned.matrix.nnz,
        "users": len(corpus.users),
        "fitted users": learned.n_users,
        "ordered": learned.steps is not None,
        "rated": learned.has_ratings,
    }
    context = pd.DataFrame({"field": list(corpus.context)}, dtype="str")
    return {"counts": pd.DataFrame([counts]), "context": context}
