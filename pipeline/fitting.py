"""A recipe and events in, a Recommender out. Early stopping lives here."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np
import pandas as pd

from pipeline.data.corpus import Corpus
from pipeline.data.descriptions import Metadata, filterable
from pipeline.data.vocabulary import Vocabulary
from pipeline.errors import RecmillError
from pipeline.evaluation.names import Metric
from pipeline.models.base import NEEDS, Epoch, Model, Need
from pipeline.models.genre import Genre
from pipeline.models.item_knn import ItemKnn
from pipeline.models.machines import machine_for
from pipeline.models.memory import within_memory
from pipeline.models.popularity import Popularity
from pipeline.models.rating.fallbacks import weight_by_item_rating
from pipeline.models.recipe import Recipe
from pipeline.models.scorers.base import Deferred, Route, Scorer
from pipeline.models.scorers.counts import ItemScores
from pipeline.models.scorers.packing import Arrays, packed
from pipeline.models.scorers.rated import Rated
from pipeline.models.threads import native_threads
from pipeline.recommender import Recommender
from pipeline.saved import Contents
from pipeline.training import Training

# Products of two larger weights could overflow float32 into scores that are not numbers.
_LARGEST_WEIGHT = 1e12
# Item-kNN's work grows with the square of a history's length.
_FALLBACK_TAIL = 500


@dataclass(frozen=True)
class Point:
    """One epoch of a learning curve."""

    epoch: int
    loss: float | None
    validation: float


@dataclass(frozen=True)
class Validated:
    """A learning curve, and the model as it stood at the curve's best point."""

    curve: list[Point]
    recommender: Recommender


class Fitting(ABC):
    """Fits any number of recipes on one set of events, which it prepares once."""

    def __init__(self, training: Training) -> None:
        self.training = training
        self._frames: dict[tuple[int, frozenset[str]], Contents] = {}

    @property
    @abstractmethod
    def n_events(self) -> int:
        """Of those that are learned from."""

    @abstractmethod
    def _train(self, name: str, model: Model) -> Iterator[Epoch]: ...

    @abstractmethod
    def _has(self, need: Need) -> bool: ...

    @abstractmethod
    def _frame(self, n_items: int, details: frozenset[str]) -> Contents:
        """All but the routes, for a scorer that knows the first `n_items` items."""

    @abstractmethod
    def _of_tails(self, model: ItemKnn, tail: int) -> Deferred:
        """Fitted on each user's last `tail` events."""

    def fit(self, recipe: Recipe, epochs: int | None = None) -> Recommender:
        scorer, epochs = self.trained(recipe, epochs)
        return self.around(scorer, recipe, epochs)

    def trained(self, recipe: Recipe, epochs: int | None = None) -> tuple[Scorer, int]:
        """After `epochs`, or as many as the recipe has; and how many that was."""
        with closing(self._epochs(recipe)) as stream:
            for number, epoch in islice(stream, epochs):  # noqa: B007
                pass
        return _get_finite_scorer(epoch, recipe, number), number

    def curve(
        self,
        recipe: Recipe,
        metric: Metric,
        validate: Callable[[Recommender], float],
        on_epoch: Callable[[Point], None] = lambda _: None,
    ) -> Validated:
        """Train until `validate` has not improved for `patience` epochs."""
        points = []
        with closing(self._epochs(recipe)) as stream:
            for number, epoch in stream:
                recommender = self.around(_get_finite_scorer(epoch, recipe, number), recipe, number)
                points.append(Point(number, epoch.loss, validate(recommender)))
                on_epoch(points[-1])
                if (since_best := number - best_point(points, metric).epoch) == 0:
                    best = recommender
                elif since_best >= self.training.patience:
                    break
        return Validated(points, best)

    def around(self, scorer: Scorer, recipe: Recipe, epochs: int) -> Recommender:
        """A scorer of these events, with all that it takes to answer any request."""
        own = Route(recipe.model, scorer)
        if isinstance(scorer, ItemScores):
            routes = [*self._for_genres, own]
        else:
            counted = [*([] if scorer.n_users is None else [self._for_histories]), self._for_nobody]
            if isinstance(scorer, Rated):
                counted = [weight_by_item_rating(route, scorer) for route in counted]
            routes = [own, *counted[:-1], *self._for_genres, counted[-1]]
        key = scorer.n_items, frozenset(scorer.details)
        if key not in self._frames:
            self._frames[key] = self._frame(*key)
        about = {**recipe.model_dump(), "epochs": epochs, **self._frames[key].about}
        contents = replace(self._frames[key], routes=routes, about=about)
        return Recommender(contents).on(
            machine_for(self.training.device, self.training.thread_count)
        )

    def _epochs(self, recipe: Recipe) -> Generator[tuple[int, Epoch], None, None]:
        model = recipe.build()
        for need in model.wants():
            if not self._has(need):
                raise RecmillError(f"{recipe.model} needs {NEEDS[need]}")
        with (
            native_threads(self.training.thread_count),
            within_memory(recipe.model, model.to_save_memory),
            # A model's own limits on threads must end before these do.
            closing(_each(self._train(recipe.model, model))) as stream,
        ):
            for number, epoch in enumerate(stream, start=1):
                _check_bounded([epoch.loss or 0.0], recipe, number)
                yield number, epoch

    @cached_property
    def _for_histories(self) -> Route:
        return Route("item-knn", self._of_tails(ItemKnn(), _FALLBACK_TAIL))

    @cached_property
    def _for_genres(self) -> list[Route]:
        if not self._has("categories"):
            return []
        return [self._fallback("genre", Genre(favourites=0, new_items=False))]

    @cached_property
    def _for_nobody(self) -> Route:
        return self._fallback("popularity", Popularity(half_life="auto"))

    def _fallback(self, name: str, model: Model) -> Route:
        with native_threads(self.training.thread_count):
            (epoch,) = self._train(name, model)
        return Route(name, epoch.scorer)


class Fitter(Fitting):
    """On this machine."""

    def __init__(
        self, events: pd.DataFrame, training: Training, metadata: Metadata | None = None
    ) -> None:
        super().__init__(training)
        minimums = training.min_user_events, training.min_item_events
        self.corpus = Corpus.build(events, metadata or Metadata(), *minimums)

    @property
    def n_events(self) -> int:
        return len(self.corpus.interactions)

    def _train(self, name: str, model: Model) -> Iterator[Epoch]:
        return model.train(self.corpus.interactions, self.training.runtime())

    def _has(self, need: Need) -> bool:
        events = self.corpus.interactions
        if need == "text":
            return events.about_items.has_text
        has = {
            "order": events.steps is not None,
            "repeats": self.training.repeats,
            "ratings": events.has_ratings,
            "categories": events.about_items.genre_attribute is not None,
        }
        return has[need]

    def _frame(self, n_items: int, details: frozenset[str]) -> Contents:
        return frame_of(self.corpus, n_items, details, self.training.repeats)

    def _of_tails(self, model: ItemKnn, tail: int) -> Deferred:
        events = self.corpus.interactions

        def fit() -> Scorer:
            tails = events[events.histories.tail(tail).places()]
            with native_threads(self.training.thread_count):
                return next(model.train(tails, self.training.runtime())).scorer

        return Deferred(fit, events.n_items)


def frame_of(corpus: Corpus, n_items: int, details: Collection[str], repeats: bool) -> Contents:
    """All but the routes, for a scorer that knows the first `n_items` items and reads `details`."""
    kept = {name: values for name, values in corpus.histories.details.items() if name in details}
    histories, passed = (
        replace(corpus.histories, details=kept),
        replace(corpus.passed, details={}),
    )
    if n_items < len(corpus.items):
        histories, passed = histories.below(n_items), passed.below(n_items)
    return Contents(
        routes=[],
        users=corpus.users,
        n_fitted_users=corpus.interactions.n_users,
        histories=histories,
        passed=passed,
        latest=corpus.latest,
        items=Vocabulary(corpus.items.ids[:n_items]),
        titles=corpus.titles[:n_items],
        attributes=filterable(corpus.interactions.about_items.by_code)[:n_items],
        context=corpus.context,
        repeats=repeats,
        about={},
        timezone=corpus.timezone,
    )


def best_point(curve: list[Point], metric: Metric) -> Point:
    """The epoch with the best validation score; of equals, the first."""
    return max(curve, key=lambda point: metric.sign * point.validation)


def _each(epochs: Iterator[Epoch]) -> Generator[Epoch, None, None]:
    yield from epochs


def _get_finite_scorer(epoch: Epoch, recipe: Recipe, number: int) -> Scorer:
    arrays: Arrays = {}
    packed(epoch.scorer, "scorer", arrays)
    weights = [array for array in arrays.values() if array.dtype.kind == "f"]
    extremes = [bound for a in weights for bound in (a.min(initial=0), a.max(initial=0))]
    _check_bounded(extremes, recipe, number)
    return epoch.scorer


def _check_bounded(values: list[float], recipe: Recipe, number: int) -> None:
    if not (np.abs(values) < _LARGEST_WEIGHT).all():
        steep = [f"`{n}`" for n in ("learning_rate", "weight_decay") if n in recipe.settings]
        remedy = f"lower its {' or '.join(steep)}" if steep else "raise `l2`"
        raise RecmillError(f"{recipe.model} diverged in epoch {number}; {remedy}")
