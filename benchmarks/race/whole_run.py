"""`recmill run` against a plain script, from MovieLens 1M's CSV to a tuned ALS and EASE."""

import time
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from benchmarks.peers import install_peer
from benchmarks.race.logs import movielens_1m
from benchmarks.race.results import Result
from benchmarks.race.track import Track
from benchmarks.scratch import measured, new_project
from pipeline.files import read_json
from pipeline.stages.paths import VariantPaths

_PARAMS = """
name: race
task: rank
data:
  events: data/log.csv
  columns: {user: user, item: item, time: time}
  ties: file-order
validation: {}
split: {kind: leave-one-out}
training: {device: cpu}
evaluation: {k: [10], negatives: 99, seed: 0}
tune: {}
variants:
  als: {model: als, trials: 50, settings: {l2_scaling: 0}}
  ease: {model: ease, trials: 50, settings: {recency: 0}}
blend: {}
gate: {metric: ndcg_at_10}
"""


def whole_run(track: Track) -> Iterator[Result]:
    """Ours goes on to validate, track, gate and package. Quality is of each model on the test."""
    project = new_project(track.scratch / "whole run")
    (project / "params.yaml").write_text(_PARAMS)
    (project / "data").mkdir()
    log = movielens_1m()
    log.assign(time=log.groupby("user").cumcount()).to_csv(project / "data/log.csv", index=False)
    seconds, gigabytes = measured(project, "recmill", "run")

    install_peer("RecTools")
    start, outcome = time.perf_counter(), track.scratch / "script.json"
    track.call("RecTools", "plain_script", str(project / "data/log.csv"), str(outcome))
    theirs = read_json(outcome) | {"seconds": time.perf_counter() - start}

    results = {}
    for name, by_user in theirs["by_user"].items():
        table = pd.read_parquet(project / VariantPaths(name).per_user)
        own = table.sort_values("user", key=pd.to_numeric)["ndcg_at_10"]
        other = theirs | {"by_user": by_user, "ndcg": pd.Series(by_user).mean()}
        ours = {"seconds": seconds, "gigabytes": gigabytes, "by_user": own, "ndcg": own.mean()}
        results[name] = Result.of(("a whole run", "ML-1M", "a script"), other, ours, 2)
    as_good = all(result.as_good for result in results.values())
    notes = str({name: result.ndcg for name, result in results.items()})
    yield replace(results[theirs["winner"]], as_good=as_good, notes=notes)
