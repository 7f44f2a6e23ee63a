"""The share of the default run's processor time that is tracking, hashing and starting processes.

py-spy samples every process. What it sees of the stages' own work is set against all its samples,
or against the time that the kernel counted if that is more: it cannot see an interpreter start.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.scratch import environment, new_project, verdict
from pipeline.data.sources.sample import fetch_sample

_RATE, _LIMIT, _WORK = 25, 0.25, "the stages' work"
# The first of these to be in a sample's stack names it.
_KINDS = {
    "imports": ("<frozen importlib", "/numba/", "/llvmlite/"),
    "MLflow": ("/mlflow/", "/release/store.py"),
    "hashing": ("digest (", "sha256 (", "/pipeline/imports.py"),
    "DVC": ("/dvc/", "/dvc_data/", "/dvc_objects/", "/pipeline/dag.py"),
}


def kind_of(stack: str) -> str | None:
    processes, _, frames = stack.rpartition('";')
    for kind, marks in _KINDS.items():
        if any(mark in frames for mark in marks):
            return kind
    return _WORK if "pipeline.stages" in processes else None


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        project, samples = new_project(Path(scratch, "run")), Path(scratch, "samples.txt")
        fetch_sample(project / "data")
        start, options = (
            time.perf_counter(),
            ["--subprocesses", "--nonblocking", "--full-filenames"],
        )
        with subprocess.Popen(["recmill", "run"], cwd=project, env=environment()) as run:
            record = ["py-spy", "record", "-f", "raw", "-o", str(samples), "-r", str(_RATE)]
            quiet = subprocess.DEVNULL
            with subprocess.Popen(
                [*record, *options, "-p", str(run.pid)],
                env=environment(),
                stdout=quiet,
                stderr=quiet,
            ):
                _, status, usage = os.wait4(run.pid, 0)
                wall = time.perf_counter() - start
        if status:
            sys.exit("the run failed")
        seconds = Counter[str | None]()
        for line in samples.read_text().splitlines():
            stack, _, count = line.rpartition(" ")
            seconds[kind_of(stack)] += int(count)
    total = usage.ru_utime + usage.ru_stime
    print(f"{wall:.0f} s, and {total:.0f} s of processor time")
    del seconds[None]
    for kind, hits in seconds.most_common():
        print(f"  {kind:20}{hits / _RATE:6.1f} s")
    share = 1 - seconds[_WORK] / max(seconds.total(), _RATE * total)
    sys.exit(verdict({f"overhead under {_LIMIT:.0%}: {share:.1%}": share < _LIMIT}))


if __name__ == "__main__":
    main()
