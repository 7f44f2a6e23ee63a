"""The sample project through each interface, against its time limits. Run it on an idle machine."""

import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import httpx

from benchmarks.scratch import new_project, serving, timed
from pipeline.cores import usable_cores
from pipeline.data.sources.sample import fetch_sample

_FIT = """
import pandas, pipeline
names = ["user", "item", "rating", "time"]
events = pandas.read_csv("data/ml-100k/ml-100k.inter", sep="\\t", header=0, names=names)
pipeline.fit(events, "{model}", ties="file-order", device="cpu")
"""


def measurements(scratch: Path) -> Iterator[tuple[str, float, float | None]]:
    """What was timed, its seconds, and its limit if it has one."""
    project, serial = new_project(scratch / "run"), new_project(scratch / "repro")
    fetch_sample(project / "data")
    shutil.copytree(project / "data", serial / "data")

    def median(*command: str, runs: int = 7) -> float:
        return statistics.median(timed(project, *command) for _ in range(runs))

    yield "recmill --help", median("recmill", "--help"), 0.3
    for model, limit in (("fm", None), ("fm-gcn", 45), ("fm-gat", None)):
        seconds = median(sys.executable, "-c", _FIT.format(model=model), runs=3)
        yield f"one {model} fit, imports included", seconds, limit
    yield "the default run, by recmill run", timed(project, "recmill", "run"), 300
    yield "the default run, by dvc repro", timed(serial, "dvc", "repro"), 300

    lock = (project / "dvc.lock").read_bytes()
    yield "a second dvc repro", median("dvc", "repro"), 2
    if (project / "dvc.lock").read_bytes() != lock:
        sys.exit("a second dvc repro changed dvc.lock")
    yield "a second recmill run", median("recmill", "run"), None
    yield "recmill flow with nothing to do", median("recmill", "flow", runs=3), None
    yield "recmill recommend", median("recmill", "recommend", "--user", "600"), None
    yield "recmill export", median("recmill", "export", "--out", "lists.csv"), None
    yield "POST /recommend", request_seconds(project), None


def request_seconds(project: Path) -> float:
    """The median of one request for each user, with a newer event, over one connection."""
    seconds = []
    with serving(project, "recmill", "serve") as url, httpx.Client(base_url=url) as client:
        for user in range(1, 944):
            start = time.perf_counter()
            client.post("/recommend", json={"user": user, "history": [1]}).raise_for_status()
            seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def main() -> None:
    print(f"{usable_cores()} cores")
    missed = False
    with tempfile.TemporaryDirectory() as scratch:
        for name, seconds, limit in measurements(Path(scratch)):
            verdict = f"{'met' if seconds <= limit else 'MISSED'}: {limit} s" if limit else ""
            missed |= verdict.startswith("MISSED")
            print(f"{name:36}{seconds:9.4f} s  {verdict}", flush=True)
    sys.exit(missed)


if __name__ == "__main__":
    main()
