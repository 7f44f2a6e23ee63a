"""20 million generated events, from a CSV to a packaged ALS, by the commands that users type."""

import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.generated import TWENTY_MILLION, write_log
from benchmarks.scratch import environment, verdict

_SECONDS, _GIGABYTES = 600, 8


def watched(folder: Path, *command: str) -> tuple[float, float]:
    """Seconds, and the most gigabytes that it and all of its processes held at one time."""
    start, peak = time.perf_counter(), 0
    with psutil.Popen(command, cwd=folder, env=environment()) as run:
        while run.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(p.memory_info().rss for p in (run, *run.children(True))))
            time.sleep(0.1)
    if run.returncode:
        sys.exit(f"{command} failed")
    return time.perf_counter() - start, peak / 1e9


def main(*options: str) -> None:
    """`options` go to `recmill init`."""
    with tempfile.TemporaryDirectory() as scratch:
        write_log((folder := Path(scratch)) / "log.csv", *TWENTY_MILLION)
        init = "recmill", "init", "large", "--data", "log.csv", "--models", "als", *options
        costs = {
            "recmill init": watched(folder, *init),
            "recmill run": watched(folder / "large", "recmill", "run"),
        }
        seconds, gigabytes = sum(c[0] for c in costs.values()), max(c[1] for c in costs.values())
        costs["recmill export"] = watched(
            folder / "large", "recmill", "export", "--out", "a.parquet"
        )
        costs["recmill recommend"] = watched(
            folder / "large", "recmill", "recommend", "--user", "1"
        )
    for name, cost in costs.items():
        print("{:20}{:6.1f} s{:6.2f} GB".format(name, *cost))
    targets = {
        f"under {_SECONDS} s: {seconds:.0f}": seconds < _SECONDS,
        f"under {_GIGABYTES} GB: {gigabytes:.1f}": gigabytes < _GIGABYTES,
    }
    sys.exit(verdict(targets))


if __name__ == "__main__":
    main(*sys.argv[1:])
