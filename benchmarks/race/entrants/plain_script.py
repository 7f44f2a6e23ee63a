"""What one would write without recmill: from a CSV to a tuned and tested ALS and EASE."""

import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import optuna
import pandas as pd
from implicit.cpu.als import AlternatingLeastSquares
from rectools.dataset import Dataset
from rectools.models import EASEModel
from threadpoolctl import threadpool_limits

from benchmarks.race.entrants.job import Lists, ndcg_by_user, peak_gigabytes
from benchmarks.race.entrants.with_implicit import Coded
from benchmarks.race.entrants.with_rectools import dataset_of, lists_of

TRIALS = 50


def als(coded: Coded, trial: Any) -> Lists:
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(
            factors=trial.suggest_int("factors", 16, 256, log=True),
            alpha=1 + trial.suggest_float("alpha", 0.5, 100, log=True),
            regularization=trial.suggest_float("l2", 1, 500, log=True),
            iterations=15,
            random_state=0,
        )
        model.fit(coded.matrix, show_progress=False)
        lists = coded.lists(model, coded.users.to_numpy())
    return lambda _: lists


def ease(dataset: Dataset, trial: Any) -> Lists:
    model = EASEModel(trial.suggest_float("l2", 1, 10_000, log=True)).fit(dataset)
    return partial(lists_of, model, dataset)


def scored(fit: Callable[..., Lists], data: Any, held_out: pd.DataFrame, trial: Any) -> pd.Series:
    return ndcg_by_user(fit(data, trial)(held_out["user"].unique()), held_out)


def _mean(by_user: Callable[[Any], pd.Series], trial: Any) -> float:
    return float(by_user(trial).mean())


def main(log: str, outcome: str) -> None:
    events = pd.read_csv(log).sort_values("time", kind="stable")
    later = events.groupby("user").cumcount(ascending=False)
    models: dict[str, Any] = {"als": (Coded, als), "ease": (dataset_of, ease)}
    studies, tests = {}, {}
    for name, (prepare, fit) in models.items():
        validated = partial(scored, fit, prepare(events[later > 1]), events[later == 1])
        studies[name] = optuna.create_study(
            direction="maximize", sampler=optuna.samplers.TPESampler(seed=0)
        )
        studies[name].optimize(partial(_mean, validated), TRIALS)
        best = optuna.trial.FixedTrial(studies[name].best_params)
        tests[name] = scored(fit, prepare(events[later > 0]), events[later == 0], best)
    winner = max(studies, key=lambda name: studies[name].best_value)
    prepare, fit = models[winner]
    fit(prepare(events), optuna.trial.FixedTrial(studies[winner].best_params))
    by_user = {name: scores.tolist() for name, scores in tests.items()}
    Path(outcome).write_text(
        json.dumps({"by_user": by_user, "winner": winner, "gigabytes": peak_gigabytes()})
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
