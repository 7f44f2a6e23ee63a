"""Every model and command, through each interface, at the sample's size and at ten times it.

`python -m benchmarks.scale [MODEL ...]`. A model that has epochs gets one.
"""

import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import httpx
import pandas as pd

import pipeline
from benchmarks.generated import generated_items, generated_log
from benchmarks.scratch import environment, new_project, serving, timed
from pipeline.models.registry import BLEND, MODELS, RATERS, model_class
from pipeline.serving_files import CHAMPION
from pipeline.stages.paths import VariantPaths

# Events, users and items, in the proportions of MovieLens 100K and 1M.
_SIZES = ((100_000, 1000, 1700), (1_000_000, 6000, 3700))
_COMMANDS = {
    "rank": (
        "explore data/log.csv",
        "init fresh --data data/log.csv",
        "recommend --like Genre_3,_volume_43",
        "similar 43",
        "rank 1 2 3 --user 1",
        "batch requests.jsonl",
        "search volume_43",
        "export --out lists.csv",
        "versions",
        "run",
    ),
    "rate": ("predict data/log.csv --out ratings.csv",),
}
_PARAMS = """
name: scale
task: {task}
data:
  events: data/log.csv
  columns: {{user: user, item: item, time: time, rating: rating}}
  items: {{path: data/items.csv, id: item, title: title, categories: [genre]}}
  ties: basket
validation: {{}}
split: {{kind: temporal, test_days: 14, validation_days: 14}}
training: {{device: cpu, repeats: true}}
evaluation: {{k: [10], negatives: 99, seed: 0}}
tune: {{}}
variants: {variants}
blend: {blend}
gate: {{metric: {metric}, match_baseline: false}}
"""

Costs = dict[str, dict[str, float]]


def _settings(name: str) -> dict[str, Any]:
    return {"epochs": 1} if "epochs" in model_class(name).model_fields else {}


def _seconds(work: Callable[..., Any], *arguments: Any, **settings: Any) -> tuple[float, Any]:
    start, result = time.perf_counter(), work(*arguments, **settings)
    return time.perf_counter() - start, result


def _in_python(name: str, log: pd.DataFrame, items: pd.DataFrame) -> dict[str, float]:
    settings = {"items": items, "device": "cpu", "repeats": True, **_settings(name)}
    # So that libraries and kernels are loaded.
    pipeline.fit(log[:2000], name, **settings | {"items": items[:100]})
    seconds, model = _seconds(pipeline.fit, log, name, **settings)
    return {"fit": seconds, "recommend_all": _seconds(model.recommend_all)[0]}


def _through_the_dag(project: Path, task: str, names: list[str]) -> tuple[float, dict[str, float]]:
    """The whole run's seconds, and those of each model's stages."""
    variants = {n: {"model": n, "settings": _settings(n)} for n in names if n != BLEND}
    blend = {"retrievers": ["item-knn", "gf-cf"]} if BLEND in names else {}
    metric = "rmse" if task == "rate" else "ndcg_at_10"
    text = _PARAMS.format(
        task=task, variants=json.dumps(variants), blend=json.dumps(blend), metric=metric
    )
    (project / "params.yaml").write_text(text)
    seconds, said = _seconds(
        subprocess.check_output, ["recmill", "run"], cwd=project, env=environment(), text=True
    )
    stages = re.findall(r"(?m)^✓ (?:\w+@)?(\S+) +([\d.]+) s", said)
    return seconds, {name: sum(float(s) for of, s in stages if of == name) for name in names}


def _as_champion(project: Path, name: str, client: httpx.Client) -> dict[str, float]:
    def ask(user: int) -> Any:
        request = {"user": user, "history": [1]}
        return client.post("/recommend", json=request).raise_for_status().json()

    pipeline.load(project / VariantPaths(name).model).save(project / CHAMPION)
    while ask(1)["source"] != name:
        time.sleep(0.1)
    return {
        "HTTP, ms": 1000 * statistics.median(_seconds(ask, user)[0] for user in range(30)),
        "recommend": timed(project, "recmill", "recommend", "--user", "1"),
    }


def _measured(project: Path, task: str, names: list[str], size: tuple[int, int, int]) -> Costs:
    log, items = generated_log(*size), generated_items(size[2])
    (project / "data").mkdir()
    log.to_csv(project / "data/log.csv", index=False)
    items.to_csv(project / "data/items.csv", index=False)
    requests = (f'{{"user": {user}}}\n' for user in range(size[0] // 100))
    (project / "requests.jsonl").write_text("".join(requests))

    whole, of_stages = _through_the_dag(project, task, names)
    costs: Costs = {f"recmill run, every model to {task}": {"command": whole}}
    for command in _COMMANDS[task]:
        words = (word.replace("_", " ") for word in command.split())
        costs[f"recmill {command}"] = {"command": timed(project, "recmill", *words)}
    for name in names:
        costs[name] = _in_python(name, log, items) | {"stages": of_stages[name]}
    with serving(project, "recmill", "serve") as url, httpx.Client(base_url=url) as client:
        for name in names:
            costs[name] |= _as_champion(project, name, client)
            print(size[0], name, {k: round(v, 2) for k, v in costs[name].items()}, flush=True)
    return costs


def main(names: list[str]) -> None:
    tasks = {
        "rank": [n for n in names if n not in RATERS],
        "rate": [n for n in names if n in RATERS],
    }
    tables = []
    for size in _SIZES:
        costs: Costs = {}
        for task in filter(tasks.get, tasks):
            with tempfile.TemporaryDirectory() as scratch:
                costs |= _measured(new_project(Path(scratch)), task, tasks[task], size)
        tables.append(pd.DataFrame(costs).T.map("{:.2f}".format, na_action="ignore"))
    print((tables[0] + " / " + tables[1]).to_string(na_rep=""))


if __name__ == "__main__":
    main(sys.argv[1:] or list(MODELS))
