"""Queries on MovieLens 1M against implicit, in process and over HTTP. It needs `wrk`."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from scipy import sparse
from threadpoolctl import threadpool_limits

import pipeline
from benchmarks.datasets import files_like
from benchmarks.latency import measure_median_microseconds
from benchmarks.peers import install_peer
from benchmarks.scratch import ROOT, serving, verdict
from pipeline.serving_files import CHAMPION

_USERS = 6040
_PEER = "implicit-service"
_LOAD = """
wrk.method, wrk.headers["Content-Type"] = "POST", "application/json"
request = function() return wrk.format(nil, nil, nil, '{{"user":' .. math.random({}) .. '{}}}') end
"""
_REQUESTS = {"a known user": "", "with a newer event": ',"history":[5]'}
_MILLISECONDS = {"us": 0.001, "ms": 1, "s": 1000}

Targets = Iterator[tuple[str, bool]]


def _measure_peer_microseconds(events: pd.DataFrame, output_directory: Path) -> float:
    """Also write the files that `peer_service.py` loads to `output_directory`."""
    ones = np.ones(len(events), np.float32)
    user_items = sparse.csr_matrix((ones, (events["user"], events["item"])))
    sparse.save_npz(output_directory / "user-items.npz", user_items)
    command = [str(install_peer(_PEER)), "-m", "benchmarks.peer_latency", str(_USERS)]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    return float(subprocess.check_output(command, cwd=output_directory, env=environment))


def _in_process(events: pd.DataFrame, folder: Path) -> Targets:
    theirs = _measure_peer_microseconds(events, folder)
    print(f"implicit: {theirs:.0f} us")
    for name in ("als", "ease"):
        model = pipeline.fit(events, name)
        if name == "als":
            model.save(folder / CHAMPION)
        for how, each in (("prepared", model.prepared()), ("scored afresh", model)):
            ours = measure_median_microseconds(each.recommend, _USERS)
            yield f"{name}, {how}, in half of implicit's time: {ours:.0f} us", ours <= theirs / 2
    # How long a query takes does not depend on how long the model was trained.
    sasrec = pipeline.fit(
        events.assign(time=range(len(events))), "sasrec", epochs=1, loss="in-batch"
    )
    ours = measure_median_microseconds(sasrec.recommend, _USERS)
    yield f"sasrec, scored afresh, in 3 ms: {ours:.0f} us", ours <= 3000


def _under_load(url: str, folder: Path, more: str, seconds: int) -> tuple[float, float, int]:
    """Requests a second, the 99th percentile in milliseconds, and the count, at 16 connections."""
    (script := folder / "load.lua").write_text(_LOAD.format(_USERS, more))
    command = [
        "wrk",
        "-t1",
        "-c16",
        f"-d{seconds}s",
        "--latency",
        f"-s{script}",
        f"{url}/recommend",
    ]
    said = subprocess.check_output(command, text=True)
    if "Non-2xx" in said or "Socket errors" in said:
        sys.exit(said)
    ((p99, unit),) = re.findall(r"99%\s+([\d.]+)(\w+)", said)
    count = int(re.findall(r"(\d+) requests in", said)[0])
    return count / seconds, float(p99) * _MILLISECONDS[unit], count


def _megabytes() -> float:
    return max(child.memory_info().rss for child in psutil.Process().children(True)) / 1e6


def _over_http(folder: Path) -> Targets:
    (folder / "params.yaml").write_text("name: serving\n")
    shutil.copy(ROOT / "benchmarks/peer_service.py", folder)
    bentoml = str(install_peer(_PEER).with_name("bentoml"))
    with serving(folder, bentoml, "serve", "peer_service:Peer", "--host", "127.0.0.1") as url:
        _under_load(url, folder, "", 2)
        theirs = {name: _under_load(url, folder, more, 15) for name, more in _REQUESTS.items()}
    with serving(folder, "recmill", "serve") as url:
        load = partial(_under_load, url, folder)
        load("", 2)
        for name, more in _REQUESTS.items():
            (rate, p99, _), (their_rate, their_p99, _) = load(more, 15), theirs[name]
            yield f"{name}: {rate:.0f} a second, against {their_rate:.0f}", rate >= 2 * their_rate
            yield f"{name}: p99 {p99:.1f} ms, against {their_p99:.1f}", p99 < 25
        load("", 10)
        sizes, count = [_megabytes()], 0
        while count < 200_000:
            count += load("", 10)[2]
            sizes.append(_megabytes())
        yield f"MB over {count:,} more requests: {np.round(sizes)}", sizes[-1] <= 1.02 * sizes[0]


def main() -> None:
    events = pd.read_csv(*files_like("ml-1m-sasrec/ml-1m.txt"), sep=" ", names=["user", "item"])
    with tempfile.TemporaryDirectory() as scratch:
        with threadpool_limits(1):
            missed = verdict(dict(_in_process(events, Path(scratch))))
        sys.exit(verdict(dict(_over_http(Path(scratch)))) | missed)


if __name__ == "__main__":
    main()
