"""Each variant as one MLflow run, with its trials nested under it."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

from mlflow.entities import Metric, Param

from pipeline.files import digest
from pipeline.release.store import Store


@dataclass(frozen=True)
class VariantRecord:
    """All that is logged. It comes from the stages' files, so a lost run can be logged again."""

    name: str
    code_version: str
    training: dict[str, Any]
    trials: list[dict[str, Any]]
    result: dict[str, Any]


def ensure_run(store: Store, record: VariantRecord) -> None:
    """Log the record, unless a finished run holds it already."""
    key = digest(asdict(record))
    earlier = store.client.search_runs(
        [store.experiment_id], f"tags.key = '{key}'", max_results=50_000
    )
    if any(run.info.status == "FINISHED" and "variant" in run.data.tags for run in earlier):
        return
    for cut_short in earlier:
        store.client.delete_run(cut_short.info.run_id)

    result = record.result
    tags = {
        "key": key,
        "variant": record.name,
        "data_hash": result["data_hash"],
        "code_version": record.code_version,
        "protocol": json.dumps(result["protocol"]),
    }
    with running(store, record.name, tags) as run_id:
        scores = {f"validation_{result['validation']['metric']}": result["validation"]["value"]}
        for name, score in result["metrics"].items():
            scores |= {
                name: score["value"],
                f"{name}_low": score["low"],
                f"{name}_high": score["high"],
            }
        settings = {"model": result["recipe"]["model"], **result["recipe"]["settings"]}
        settings |= {"best_epoch": result["epochs"], **record.training}
        _log(store, run_id, settings, scores, result["curve"])
        store.client.log_dict(run_id, result, "result.json")
        for number, trial in enumerate(record.trials, start=1):
            trial_tags = {"key": key, "mlflow.parentRunId": run_id, "state": trial["state"]}
            with running(store, f"{record.name} trial {number}", trial_tags) as trial_id:
                score = {"score": trial["score"]} if "score" in trial else {}
                _log(store, trial_id, trial["settings"], score, trial["curve"])


@contextmanager
def running(store: Store, name: str, tags: dict[str, str]) -> Iterator[str]:
    """A new run, which counts as finished only if the block ends well."""
    run_id = store.client.create_run(store.experiment_id, tags=tags, run_name=name).info.run_id
    yield run_id
    store.client.set_terminated(run_id)


def _log(
    store: Store,
    run_id: str,
    settings: dict[str, Any],
    scores: dict[str, float],
    curve: list[dict[str, Any]],
) -> None:
    now = int(time.time() * 1000)
    metrics = [Metric(name, value, now, 0) for name, value in scores.items()]
    metrics += [
        Metric(f"curve_{name}", point[name], now, point["epoch"])
        for point in curve
        for name in ("loss", "validation")
        if point[name] is not None
    ]
    params = [Param(name, str(value)) for name, value in settings.items()]
    store.client.log_batch(run_id, metrics, params)
