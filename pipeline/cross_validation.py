"""A settled recipe's rating metrics over k folds of the events."""

from collections.abc import Callable
from typing import Any

import pandas as pd
from scipy import special

from pipeline.data.descriptions import Metadata
from pipeline.data.splits import fold_numbers
from pipeline.evaluation.ratings import RatingCases, evaluate_ratings
from pipeline.evaluation.report import Report
from pipeline.evaluation.settings import EvaluationSettings
from pipeline.fitting import Fitter
from pipeline.recommender import Recommender
from pipeline.training import Training

PREFIX = "kfold_"


def cross_validated(
    fit: Callable[[Fitter], Recommender],
    events: pd.DataFrame,
    metadata: Metadata,
    training: Training,
    settings: EvaluationSettings,
) -> dict[str, dict[str, Any]]:
    numbers, reports = fold_numbers(events, settings.folds, settings.seed), []
    for fold in range(settings.folds):
        model = fit(Fitter(fitted := events[numbers != fold], training, metadata))
        cases = RatingCases.build(model.contents, fitted, events[numbers == fold])
        reports.append(evaluate_ratings(model, cases, settings.cutoffs(), settings.liked))
    return over_folds(reports)


def over_folds(reports: list[Report]) -> dict[str, dict[str, Any]]:
    """Each metric's mean, its 95% interval by Student's t, and its value in each of the `folds`."""
    scores = pd.DataFrame([report.scores for report in reports])
    margins = special.stdtrit(len(reports) - 1, 0.975) * scores.sem()
    return {
        PREFIX + name: {
            "value": mean,
            "low": mean - margins[name],
            "high": mean + margins[name],
            "folds": scores[name].tolist(),
        }
        for name, mean in scores.mean().items()
    }
