"""All that can use a GPU: `python -m benchmarks.devices cpu|cuda WORKLOAD...`.

A workload is the path of MovieLens 100K's `u.data`, that of `ml-1m.txt`, or `20m` for generated
events. It needs only what `pipeline.fit` does, so it runs on a bare GPU machine.
"""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import islice

import pandas as pd
import torch
from torch.profiler import ProfilerActivity, profile

from benchmarks.generated import TWENTY_MILLION, generated_log
from benchmarks.plain_geometric import fit_plainly
from pipeline.data.frames import from_table
from pipeline.data.splits import SplitSettings, split
from pipeline.evaluation.names import Metric
from pipeline.fitting import Fitter
from pipeline.holdout import Holdout
from pipeline.models.base import Epoch
from pipeline.models.recipe import Recipe
from pipeline.models.registry import RATERS
from pipeline.training import Training

_CLOSED_FORMS = ["als", "ease"]
_NETWORKS = ["lightgcn", "jncf", "two-tower", "fm", "fm-gcn", "fm-gat", "nfm", "sasrec"]
# As in examples/ml-1m-sasrec.yaml.
_ML_1M_SASREC = {
    "factors": 128,
    "length": 100,
    "batch_size": 4096,
    "learning_rate": 0.003,
    "weight_decay": 0.1,
    "dropout": 0.1,
    "average_epochs": 1,
}
_TARGET_NDCGS = (0.19, 0.22)
_NDCG = Metric.parse("ndcg_at_10")


def measure_seconds[T](function: Callable[[], T]) -> tuple[T, float]:
    start = time.perf_counter()
    return function(), time.perf_counter() - start


def make_holdout(log: pd.DataFrame, device: str) -> Holdout:
    kind = SplitSettings(kind="leave-one-out")
    parts = split(from_table(log, "file-order", []), kind, "file-order")
    training = Training.parse({"threads": 2, "device": device})
    return Holdout(parts.train, parts.validation, parts.validation[:0], training)


def start_training(fitter: Fitter, recipe: Recipe) -> Iterator[Epoch]:
    return recipe.build().train(fitter.corpus.interactions, fitter.training.runtime())


def measure_kernel_seconds(epochs: Iterator[Epoch]) -> float:
    """The time that the GPU spends in kernels and copies during the next epoch."""
    with profile(activities=[ProfilerActivity.CUDA]) as profiler:
        next(epochs)
    events = profiler.profiler.kineto_results.events()
    on_device = (event for event in events if event.device_type().name == "CUDA")
    return sum(event.duration_ns() for event in on_device) / 1e9


def format_busy_fraction(fitter: Fitter, recipe: Recipe) -> str:
    """Of one epoch after the first two, since the profiler would slow the timed one."""
    if fitter.training.device == "cpu":
        return ""
    with closing(start_training(fitter, recipe)) as epochs:  # type: ignore[type-var]
        list(islice(epochs, 2))
        _, seconds = measure_seconds(partial(next, epochs))
        return f"; GPU busy {measure_kernel_seconds(epochs) / seconds:.0%}"


def run_ml_100k(path: str, device: str) -> None:
    log = pd.read_csv(path, sep="\t", names=["user", "item", "rating", "time"])
    holdout = make_holdout(log, device)
    fitter = holdout.fitter
    for name in [*_CLOSED_FORMS, *_NETWORKS, "gat-rating"]:
        recipe = Recipe.of(name, {})
        metric = Metric.parse("rmse") if name in RATERS else _NDCG
        # Libraries and kernels load in the first epoch.
        holdout.score(metric, fitter.fit(recipe, epochs=1))
        model, fit_seconds = measure_seconds(partial(fitter.fit, recipe))
        score, score_seconds = measure_seconds(partial(holdout.score, metric, model))
        busy = "" if name in _CLOSED_FORMS else format_busy_fraction(fitter, recipe)
        times = f"fit {fit_seconds:6.2f} s, scoring {score_seconds:5.3f} s"
        print(f"{name:14}{times}; validation {metric} {score:.4f}{busy}", flush=True)
    scorer, seconds = measure_seconds(lambda: fit_plainly(fitter.corpus.interactions, device))
    score = holdout.score(_NDCG, fitter.around(scorer, Recipe.of("fm-gcn", {}), 0))
    print(f"plain fm-gcn  fit {seconds:6.2f} s; validation {_NDCG} {score:.4f}", flush=True)


def run_ml_1m(path: str, device: str) -> None:
    log = pd.read_csv(path, sep=" ", names=["user", "item"])
    holdout = make_holdout(log.assign(time=log.index), device)
    fitter, recipe = holdout.fitter, Recipe.of("sasrec", _ML_1M_SASREC)
    holdout.score(_NDCG, fitter.fit(recipe, epochs=1))
    targets = list(_TARGET_NDCGS)
    fit_seconds = scoring_seconds = 0.0
    with closing(start_training(fitter, recipe)) as epochs:  # type: ignore[type-var]
        for number in range(1, 31):
            epoch, seconds = measure_seconds(partial(next, epochs))
            fit_seconds += seconds
            model = fitter.around(epoch.scorer, recipe, number)
            score, seconds = measure_seconds(partial(holdout.score, _NDCG, model))
            scoring_seconds += seconds
            times = f"fit {fit_seconds:.2f} s, scoring {scoring_seconds:.2f} s"
            print(f"ML-1M sasrec, {number} epochs: {times}; validation {score:.4f}", flush=True)
            if not (targets := [target for target in targets if score < target]):
                break
    print(f"ML-1M sasrec{format_busy_fraction(fitter, recipe)}", flush=True)


def run_twenty_million(device: str) -> None:
    log = generated_log(*TWENTY_MILLION).drop(columns="rating")
    training = Training.parse({"device": device})
    fitter, seconds = measure_seconds(lambda: Fitter(from_table(log, "basket", []), training))
    print(f"20M: encoding the events {seconds:.1f} s", flush=True)
    warm_up = Fitter(from_table(log[:100_000], "basket", []), training)
    for name in ("als", "sasrec"):
        warm_up.fit(Recipe.of(name, {}), epochs=1).recommend_all()

    model, seconds = measure_seconds(lambda: fitter.fit(Recipe.of("als", {})))
    _, listing_seconds = measure_seconds(model.recommend_all)
    print(f"20M als: fit {seconds:.2f} s, recommend_all {listing_seconds:.2f} s", flush=True)

    recipe = Recipe.of("sasrec", {"epochs": 2})
    epochs, setup_seconds = measure_seconds(lambda: start_training(fitter, recipe))
    _, first_seconds = measure_seconds(partial(next, epochs))
    (epoch,), seconds = measure_seconds(lambda: list(epochs))
    _, listing_seconds = measure_seconds(fitter.around(epoch.scorer, recipe, 2).recommend_all)
    print(
        f"20M sasrec: set-up and first epoch {setup_seconds + first_seconds:.1f} s, second epoch "
        f"{seconds:.2f} s (loss {epoch.loss:.4f}), recommend_all {listing_seconds:.2f} s"
    )


def main(device: str, *workloads: str) -> None:
    if device == "cuda":
        print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}", flush=True)
    for workload in workloads:
        if workload == "20m":
            run_twenty_million(device)
        elif workload.endswith("u.data"):
            run_ml_100k(workload, device)
        else:
            run_ml_1m(workload, device)


if __name__ == "__main__":
    main(*sys.argv[1:])
