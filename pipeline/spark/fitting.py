"""A recipe and a cluster's events in, an ordinary Recommender out."""

from collections.abc import Iterator
from typing import Any

from pipeline.data.descriptions import Metadata, filterable
from pipeline.data.vocabulary import Vocabulary
from pipeline.fitting import Fitting
from pipeline.models.base import Epoch, Model, Need
from pipeline.models.item_knn import ItemKnn
from pipeline.models.registry import ON_SPARK, imported
from pipeline.models.scorers.base import Deferred
from pipeline.saved import Contents
from pipeline.spark.buckets import Buckets
from pipeline.spark.corpus import SpreadCorpus
from pipeline.spark.histories import users_of
from pipeline.spark.models import counts, neighbours
from pipeline.training import Training

# Named here as well, since every model's code depends on that of its fallbacks.
_FALLBACKS: dict[str, Any] = {"genre": counts.genre, "popularity": counts.popularity}


class SparkFitter(Fitting):
    def __init__(
        self, events: Buckets, training: Training, metadata: Metadata, stored_events: int
    ) -> None:
        """Its models hold users' histories up to `stored_events` in all."""
        super().__init__(training)
        self.corpus, self._budget = SpreadCorpus(events, metadata, training), stored_events

    @property
    def n_events(self) -> int:
        return self.corpus.n_events

    def _train(self, name: str, model: Model) -> Iterator[Epoch]:
        """One epoch, since MLlib shows nothing before its last."""
        yield Epoch((_FALLBACKS.get(name) or imported(ON_SPARK[name]))(model, self.corpus))

    def _has(self, need: Need) -> bool:
        if need == "categories":
            return self.corpus.about_items.genre_attribute is not None
        return need == "ratings" and bool(self.corpus.total("rated"))

    def _frame(self, n_items: int, details: frozenset[str]) -> Contents:
        corpus = self.corpus
        users = users_of(corpus, n_items, details, self._budget)
        about = corpus.about_items.by_code[:n_items]
        return Contents(
            routes=[],
            users=users.ids,
            n_fitted_users=corpus.n_users,
            histories=users.histories,
            passed=users.passed,
            latest={},
            items=Vocabulary(corpus.items.ids[:n_items]),
            titles=about["title"].to_numpy(dtype=object, na_value=None),
            attributes=filterable(about),
            # None of these models reads context, but a request may bring it.
            context={field: Vocabulary([]) for field in corpus.context},
            repeats=self.training.repeats,
            about={"engine": "spark", "history_tail": users.tail},
        )

    def _of_tails(self, model: ItemKnn, tail: int) -> Deferred:
        return Deferred(lambda: neighbours.item_knn(model, self.corpus, tail), self.corpus.n_items)
