"""20 million generated events through `recmill run`: on pandas, and on a cluster of processes.

Then some stages run again while an executor is killed, and must write the same again.
An argument gives another number of events.
"""

import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
from pandas.util import hash_pandas_object

from benchmarks.executors import executors_under
from benchmarks.generated import TWENTY_MILLION, write_log
from benchmarks.scratch import environment, timed, verdict
from pipeline.files import digest, read_json
from pipeline.stages import paths

_VARIANTS = "{als: {model: als, settings: {factors: 16, epochs: 5}}, item-knn: {model: item-knn}}"
_CLUSTER = (
    "--set=spark.master=local-cluster[2,1,3072]",
    "--set=spark.config={spark.driver.memory: 2g, spark.executor.memory: 3g}",
)
_DISTURBED = {
    "ingest": paths.EVENTS,
    "train@als": paths.VariantPaths("als").model,
    "evaluate@als": paths.VariantPaths("als").folder,
}
# How far into a stage, once the executors are up.
_KILLED_AT = 0.5


def watched(folder: Path, *command: str) -> tuple[dict[str, float], dict[str, float]]:
    """Each stage's seconds, and the most gigabytes that a process of each kind held."""
    peaks, start = Counter[str](), time.perf_counter()
    with psutil.Popen(command, cwd=folder, env=environment(), stdout=subprocess.PIPE) as run:
        while run.poll() is None:
            for process in run.children(recursive=True):
                with suppress(psutil.Error):
                    peaks |= Counter(
                        {_kind(" ".join(process.cmdline())): process.memory_info().rss}
                    )
            time.sleep(0.5)
        print(said := run.stdout.read().decode(), flush=True)
    if run.returncode:
        sys.exit(f"{command} failed")
    seconds = {name: float(count) for name, count in re.findall(r"✓ (\S+) +([\d.]+) s", said)}
    seconds["all"] = time.perf_counter() - start
    return seconds, {kind: size / 1e9 for kind, size in peaks.items() if kind}


def _kind(command: str) -> str:
    kinds = {
        "pipeline.stages": "driver, Python",
        "ExecutorBackend": "executor, JVM",
        "SparkSubmit": "driver, JVM",
        "pyspark.daemon": "executor, Python",
    }
    return next((kind for mark, kind in kinds.items() if mark in command), "")


def _contents(output: Path) -> object:
    """A table's rows, in order, or else the bytes. Spark's Parquet footers differ between runs."""
    tables = map(pd.read_parquet, sorted(output.glob("bucket=*/*")))
    return [hash_pandas_object(table).sum() for table in tables] or digest(output)


def survives_a_kill(folder: Path, stage: str, seconds: float) -> bool:
    before, start = _contents(folder / _DISTURBED[stage]), time.perf_counter()
    command = "dvc", "repro", "--force", "--single-item", "--quiet", stage
    with subprocess.Popen(command, cwd=folder, env=environment()) as run:
        time.sleep(seconds * _KILLED_AT)
        while not (executors := executors_under(run.pid)):
            time.sleep(0.5)
        executors[0].kill()
    print(f"{stage}, with a kill: {time.perf_counter() - start:.0f} s", flush=True)
    return not run.returncode and _contents(folder / _DISTURBED[stage]) == before


def main(events: int = TWENTY_MILLION[0]) -> None:
    users, items = TWENTY_MILLION[1] * events // TWENTY_MILLION[0], TWENTY_MILLION[2]
    with tempfile.TemporaryDirectory() as scratch:
        write_log((folder := Path(scratch)) / "log.csv", events, users, items)
        timed(folder, "recmill", "init", "one", "--data", "log.csv", f"--set=variants={_VARIANTS}")
        one, many = folder / "one", shutil.copytree(folder / "one", folder / "many")
        costs = {
            "pandas": watched(one, "recmill", "run"),
            "spark": watched(many, "recmill", "run", "--engine", "spark", *_CLUSTER),
        }
        for engine, project in {"pandas": one, "spark": many}.items():
            costs[engine][0]["export"] = timed(project, "recmill", "export", "--out", "a.parquet")
        for measure in (0, 1):
            print(pd.DataFrame({name: cost[measure] for name, cost in costs.items()}).round(1))

        ours, theirs = (read_json(each / paths.LEADERBOARD)["item-knn"] for each in (one, many))
        targets = {
            "the same events": digest(one / paths.PROTOCOL) == digest(many / paths.PROTOCOL),
            "the same scores for item-knn": all(abs(ours[n] - theirs[n]) < 1e-9 for n in ours),
        }
        for stage in _DISTURBED:
            survived = survives_a_kill(many, stage, costs["spark"][0][stage])
            targets[f"the same from {stage}, with an executor killed"] = survived
    sys.exit(verdict(targets))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
