"""Fitting on some events and scoring on others, with the scoring done by the executors."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import pandas as pd

from pipeline.data.descriptions import Metadata
from pipeline.data.events import Ties, distinct, merged
from pipeline.data.feedback import is_target
from pipeline.data.splits import SplitSettings, basket_times, fold_numbers
from pipeline.errors import MachineError, RecmillError
from pipeline.evaluation.cases import Cases
from pipeline.evaluation.metrics import mean_score
from pipeline.evaluation.names import Metric
from pipeline.evaluation.ratings import (
    RatingCases,
    rating_report_of,
    rating_score,
    rating_tally_of,
    total_errors,
)
from pipeline.evaluation.report import KEYS, Report, report_of, tally_of
from pipeline.fitting import Point, Validated
from pipeline.models.recipe import Recipe
from pipeline.recommender import Recommender
from pipeline.spark.buckets import Buckets, Tables
from pipeline.spark.fitting import SparkFitter
from pipeline.spark.negatives import drawn_negatives
from pipeline.spark.shipping import Shipped
from pipeline.spark.splits import held_out, split
from pipeline.spark.timeline import STRETCH, dating, newest_date
from pipeline.training import Training

# What to make of a bucket's number, of the model with that bucket's users, and of its tables.
Work = Callable[[int, Recommender, Tables], Tables]


@dataclass(frozen=True)
class SparkHoldout:
    """A `Validator`. `parts` has the tables `fitted`, `held_out` and, to rank, `negatives`."""

    parts: Buckets
    training: Training
    metadata: Metadata

    @cached_property
    def fitter(self) -> SparkFitter:
        return SparkFitter(
            self.parts.only("fitted").named("events"), self.training, self.metadata, 0
        )

    def curve(self, recipe: Recipe, metric: Metric, on_epoch: Callable[[Point], None]) -> Validated:
        return self.fitter.curve(recipe, metric, partial(self.score, metric), on_epoch)

    def score(self, metric: Metric, model: Recommender) -> float:
        def errors(_: int, own: Recommender, tables: Tables) -> Tables:
            return {"sums": total_errors(own, _rating_cases(own, tables))}

        def scores(_: int, own: Recommender, tables: Tables) -> Tables:
            if not (cases := _cases(own, tables)):
                return {}
            total = mean_score(own, cases, metric) * len(cases.users)
            return {"sums": pd.DataFrame([{"total": total, "users": len(cases.users)}])}

        if metric.task == "rate":
            return rating_score(self._each(_rater(model), errors).totals()["sums"], metric)
        sums = self._each(model, scores).totals()["sums"]
        return float(sums["total"].item() / sums["users"].item())

    def ranking_report(self, model: Recommender, cutoffs: list[int], paired: Metric) -> Report:
        """Of each user's own results, only the `paired` metric comes to the driver."""
        corpus = self.fitter.corpus
        item_events = corpus.item_events[: len(model.contents.items)]

        def tallied(bucket: int, own: Recommender, tables: Tables) -> Tables:
            items = pd.concat([distinct(tables[name]["item"]) for name in ("fitted", "held_out")])
            tally = {"catalogue": items.drop_duplicates().to_frame("item")}
            if cases := _cases(own, tables):
                tally |= tally_of(own, cases, cutoffs, item_events, first_owner=bucket << 32)
                tally["per_user"] = tally["per_user"][["user", str(paired)]]
            return tally

        tally = _by_user(self._each(model, tallied).totals(*KEYS))
        items = pd.concat([distinct(tally["catalogue"]["item"]), self.metadata.items["item"]])
        return report_of(tally, corpus.total("users"), items.nunique())

    def rating_report(self, model: Recommender, cutoffs: Iterable[int], liked: float) -> Report:
        item_events = self.fitter.corpus.item_events[: len(model.contents.items)]

        def tallied(_: int, own: Recommender, tables: Tables) -> Tables:
            return rating_tally_of(own, _rating_cases(own, tables), cutoffs, liked, item_events)

        return rating_report_of(_by_user(self._each(_rater(model), tallied).totals(*KEYS)))

    @cached_property
    def newest(self) -> float | None:
        def timed(_: int, tables: Tables) -> Tables:
            return dating(tables["fitted"], _all_of(tables)["time"].to_numpy())

        return newest_date(self.parts.each(timed).totals(STRETCH))

    def as_it_was(self, start: float, again: SplitSettings, ties: Ties, of_ratings: bool) -> Self:
        def cut(_: int, tables: Tables) -> Tables:
            events = _all_of(tables)
            drawn = tables["negatives"]["user"].value_counts() if "negatives" in tables else []
            earlier = events[basket_times(events) < start]
            counts = {"earlier": len(earlier), "all": len(events), "most": max(drawn, default=0)}
            return {"events": earlier, "counts": pd.DataFrame([counts])}

        earlier = self.parts.each(cut).kept()
        n_earlier, n_events, count = earlier.only("counts").totals()["counts"].iloc[0].tolist()
        if 2 * n_earlier < n_events:
            return self
        try:
            parts = held_out(split(earlier.only("events"), again, ties, of_ratings), "test").kept()
        except MachineError:  # It does not show that the events are too few.
            raise
        except RecmillError:
            return self
        if count:
            parts |= drawn_negatives(parts, self.training, count, again.seed)
            parts = parts.together().kept()
        return replace(self, parts=parts)

    def fold(self, number: int, folds: int, seed: int) -> Self:
        """Of all its events, with one of `folds` held out."""

        def parted(_: int, tables: Tables) -> Tables:
            events = _all_of(tables)
            is_held = fold_numbers(events, folds, seed) == number
            return {"fitted": events[~is_held], "held_out": events[is_held]}

        return replace(self, parts=self.parts.each(parted).kept())

    def _each(self, model: Recommender, work: Work) -> Buckets:
        shipped = Shipped.of(model, self.fitter.corpus.coding)
        return self.parts.each(
            lambda bucket, tables: work(bucket, shipped.for_bucket(tables["fitted"]), tables)
        )


def _rater(model: Recommender) -> Recommender:
    """Its fallbacks only make lists, and one of them would first have to be fitted."""
    return Recommender(replace(model.contents, routes=[model.contents.own_route]))


def _all_of(tables: Tables) -> pd.DataFrame:
    return merged(tables["fitted"], tables["held_out"])


def _cases(model: Recommender, tables: Tables) -> Cases | None:
    if not is_target(tables["held_out"]).any():
        return None
    return Cases.build(model.contents, tables["fitted"], tables["held_out"], tables["negatives"])


def _rating_cases(model: Recommender, tables: Tables) -> RatingCases:
    return RatingCases.build(model.contents, tables["fitted"], tables["held_out"])


def _by_user(tally: Tables) -> Tables:
    """In the order of one machine's, by which the gate pairs them."""
    return {
        name: rows.astype({"user": "str"}).sort_values("user", ignore_index=True)
        if "user" in rows
        else rows
        for name, rows in tally.items()
    }
