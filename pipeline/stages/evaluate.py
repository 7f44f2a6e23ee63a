"""Score a variant on the test events, for DVC's metrics and plots."""

from typing import Any

import pandas as pd

from pipeline.cross_validation import cross_validated, over_folds
from pipeline.data.events import distinct, merged
from pipeline.evaluation.cases import Cases
from pipeline.evaluation.names import COVERAGE, LIKED, PER_USER, Metric
from pipeline.evaluation.ratings import RatingCases, evaluate_ratings
from pipeline.evaluation.report import Report, evaluate
from pipeline.evaluation.settings import EvaluationSettings
from pipeline.files import read_json, replacing, write_json
from pipeline.fitting import Fitting, Point, best_point
from pipeline.models.machines import machine_for
from pipeline.models.registry import BLEND
from pipeline.models.threads import native_threads
from pipeline.recommender import Recommender
from pipeline.stages import paths
from pipeline.stages.exchange import on_spark, param, say, write_table
from pipeline.stages.fits import (
    BEFORE_TEST,
    metadata,
    negatives_here,
    spark_holdout,
    tables_here,
    training,
    tuning_of,
)


def run(name: str) -> None:
    files, metric = paths.VariantPaths(name), param("gate", "metric")
    report = on_test_events(Recommender.load(files.model))
    report.summary["metrics"] |= _over_folds(name)
    tuning, split = read_json(files.tuning), read_json(paths.PROTOCOL)
    curve = tuning["curve"]
    best = best_point([Point(**point) for point in curve], Metric.parse(metric))
    result = {
        "recipe": tuning["recipe"],
        "epochs": best.epoch,
        "validation": {"metric": metric, "value": best.validation},
        "data_hash": split["data_hash"],
        "events": split["events"],
        "protocol": split["protocol"] | _protocol(),
        **report.summary,
        "curve": curve,
    }
    write_table(files.per_user, report.per_user)
    write_json(files.result, result)
    write_json(files.reports / "metrics.json", report.scores)
    if name != BLEND:
        _write_plots(files, report.scores, curve)
    say(f"test {metric} {report.scores[metric]:.4f}")


def on_test_events(recommender: Recommender) -> Report:
    model, of_ratings = recommender.contents.about["model"], param("task") == "rate"
    if on_spark(model):
        holdout, metric = spark_holdout("test"), Metric.parse(param("gate", "metric"))
        if of_ratings:
            return holdout.rating_report(recommender, _cutoffs(), _settings().liked)
        return holdout.ranking_report(recommender, _cutoffs(), metric)

    *earlier, test = tables_here(model, *BEFORE_TEST, paths.events_of("test"))
    fitted, threads = merged(*earlier), training().thread_count
    del earlier
    with native_threads(threads):
        if of_ratings:
            ratings = RatingCases.build(recommender.contents, fitted, test)
            return evaluate_ratings(recommender, ratings, _cutoffs(), _settings().liked)
        cases = Cases.build(recommender.contents, fitted, test, negatives_here(model, "test"))
        tables = fitted, test, pd.read_parquet(paths.ITEMS)
        size = pd.concat([distinct(table["item"]) for table in tables]).nunique()
        machine = machine_for(training().device, threads)
        return evaluate(recommender.on(machine), cases, _cutoffs(), size)


def _settings() -> EvaluationSettings:
    return EvaluationSettings.parse(param("evaluation"))


def _cutoffs() -> list[int]:
    return _settings().cutoffs(Metric.parse(param("gate", "metric")).k)


def _protocol() -> dict[str, Any]:
    settings = _settings()
    if param("task") == "rate":
        return {"liked": settings.liked}
    repeats = training().repeats
    return {"repeats": repeats, "negatives": settings.negatives, "negatives_seed": settings.seed}


def _over_folds(name: str) -> dict[str, Any]:
    if not (settings := _settings()).folds:
        return {}
    say(f"{settings.folds} folds")
    tuning = tuning_of(name)

    def fit(fitter: Fitting) -> Recommender:
        return fitter.fit(tuning.recipe, *tuning.settled.epochs)

    if on_spark(model := tuning.recipe.model):
        whole, cutoffs = spark_holdout("test"), settings.cutoffs()
        folds = (whole.fold(n, settings.folds, settings.seed) for n in range(settings.folds))
        return over_folds([f.rating_report(fit(f.fitter), cutoffs, settings.liked) for f in folds])
    events = merged(*tables_here(model, *BEFORE_TEST, paths.events_of("test")))
    return cross_validated(fit, events, metadata(), training(), settings)


def _write_plots(
    files: paths.VariantPaths, scores: dict[str, float], curve: list[dict[str, float]]
) -> None:
    # DVC plots the last column.
    kinds = [LIKED] if param("task") == "rate" else [COVERAGE, *PER_USER]
    by_cutoff = [
        {"k": k} | {kind: scores[str(Metric(kind, k))] for kind in kinds} for k in _cutoffs()
    ]
    for name, rows in (("curve.csv", curve), ("cutoffs.csv", by_cutoff)):
        with replacing(files.reports / name) as draft:
            pd.DataFrame(rows).to_csv(draft, index=False)
