"""Running entrants, each in a process of its own, and each peer in an environment of its own."""

import json
import os
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from benchmarks.peers import find_base_python, install_peer
from benchmarks.race.entrants.job import Job
from benchmarks.race.logs import Log, written
from benchmarks.scratch import ROOT
from pipeline.cores import usable_cores

OURS = "recmill"


class Track:
    def __init__(self, scratch: Path) -> None:
        find_base_python()  # Fails before any work if it is absent.
        self.scratch, self.threads = scratch, usable_cores()
        self._logs: dict[str, Log] = {}

    def log(self, name: str) -> Log:
        if name not in self._logs:
            self._logs[name] = written(name, self.scratch)
        return self._logs[name]

    def run(self, entrant: str, work: str, files: tuple[str, str], **job: Any) -> dict[str, Any]:
        """`job` has more fields of `Job`."""
        outcome = self.scratch / "outcome.json"
        described = json.dumps(asdict(Job(work, *files, self.threads, **job)))
        self.call(entrant, f"with_{entrant.lower()}", described, str(outcome))
        return json.loads(outcome.read_text())

    def call(self, entrant: str, module: str, *arguments: str) -> None:
        threads = dict.fromkeys(["OMP_NUM_THREADS", "LK_NUM_THREADS"], str(self.threads))
        python = sys.executable if entrant == OURS else install_peer(entrant)
        done = subprocess.run(
            [python, "-m", f"benchmarks.race.entrants.{module}", *arguments],
            cwd=self.scratch,
            env=os.environ | threads | {"PYTHONPATH": str(ROOT)},
            capture_output=True,
            text=True,
        )
        if done.returncode:
            sys.exit(f"{entrant} failed:\n{done.stderr[-3000:]}")
