"""Genre, item-kNN and ALS on MovieLens 1M, on both engines, with their default settings.

A random fifth is the test. Each engine has two cores, and a time runs from events that are loaded
to a fitted scorer, with their coding. A first fit of each model, which is not timed, warms it up.
"""

import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.datasets import example_project
from pipeline.data import ingestion, log, splits
from pipeline.data.descriptions import Metadata
from pipeline.data.events import distinct, merged
from pipeline.data.metadata import read_metadata
from pipeline.data.negatives import evaluation_candidates
from pipeline.evaluation.names import Metric
from pipeline.evaluation.ratings import RatingCases, evaluate_ratings
from pipeline.evaluation.report import Report, evaluate
from pipeline.fitting import Fitting
from pipeline.holdout import Holdout
from pipeline.models.recipe import Recipe
from pipeline.params import Params, checked
from pipeline.recommender import Recommender
from pipeline.spark import ingestion as spark_ingestion
from pipeline.spark import log as spark_log
from pipeline.spark import splits as spark_splits
from pipeline.spark.holdout import SparkHoldout
from pipeline.spark.negatives import drawn_negatives
from pipeline.spark.session import connected

_MODELS = "genre-rating", "item-knn-rating", "als-rating", "genre", "item-knn", "als"
_SHOWN = ["rmse", "liked_at_10", "precision_at_10", "ndcg_at_10"]

# What makes a new fitter, and what scores a model.
Engine = tuple[Callable[[], Fitting], Callable[[Recommender], Report]]


def _pandas(params: Params) -> tuple[Engine, Metadata]:
    events = ingestion.as_events(log.read_log(params.data).rows, params.data)
    metadata = Metadata(read_metadata(params.data.items, "item", distinct(events["item"]))[0])
    parts = splits.split(events, params.split, params.data.ties, of_ratings=True)
    fitted = merged(parts.train, parts.validation)
    negatives = evaluation_candidates(fitted, parts.test, fitted["item"], 1, 0)
    new = partial(Holdout, fitted, parts.test, negatives, params.training, metadata)

    def scored(model: Recommender) -> Report:
        if not model.rates:
            return evaluate(model, new().cases_for(model), [10], len(metadata.items))
        cases = RatingCases.build(model.contents, fitted, parts.test)
        return evaluate_ratings(model, cases, [10], params.evaluation.liked)

    return (lambda: new().fitter, scored), metadata


def _spark(params: Params, metadata: Metadata) -> Engine:
    rows = spark_log.read_log(connected(params.spark), params.data, params.spark.bucket_rows).rows
    events = spark_ingestion.as_events(rows, params.data, of_ratings=True).kept()
    parts = spark_splits.split(events, params.split, params.data.ties, of_ratings=True)
    parts = spark_splits.held_out(parts, "test").kept()
    parts = (parts | drawn_negatives(parts, params.training, 1, 0)).together().kept()
    new = partial(SparkHoldout, parts, params.training, metadata)

    def scored(model: Recommender) -> Report:
        if model.rates:
            return new().rating_report(model, [10], params.evaluation.liked)
        return new().ranking_report(model, [10], Metric("ndcg", 10))

    return lambda: new().fitter, scored


def _measured(name: str, engine: Engine) -> dict[str, float]:
    (new_fitter, scored), recipe = engine, Recipe.of(name, {})
    new_fitter().trained(recipe)
    start = time.perf_counter()
    scorer, epochs = (fitter := new_fitter()).trained(recipe)
    seconds = time.perf_counter() - start
    return {"seconds": seconds, **scored(fitter.around(scorer, recipe, epochs)).scores}


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as scratch,
        chdir(example_project("ml-1m-ratings", Path(scratch, "project"))),
    ):
        params = checked(["training.threads=2", "spark.master=local[2]"])
        here, metadata = _pandas(params)
        rows = {(name, "pandas"): _measured(name, here) for name in _MODELS}
        there = _spark(params, metadata)
        rows |= {(name, "spark"): _measured(name, there) for name in _MODELS}
    table = pd.DataFrame(rows).T.loc[list(_MODELS), ["seconds", *_SHOWN]]
    print(table.to_string(na_rep="", float_format="{:.4f}".format))


if __name__ == "__main__":
    main()
