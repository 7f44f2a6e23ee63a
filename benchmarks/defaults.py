"""`recmill init` and `run`, untouched, on data that no default was chosen on."""

import sys
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.datasets import DATA_SETS
from benchmarks.scratch import timed, verdict
from pipeline.files import read_json
from pipeline.stages.paths import LEADERBOARD

_MOST_SECONDS = 300
_LOGS = {
    "lastfm": "hetrec2011-lastfm-2k/user_artists.dat",
    "spotify": "spotify-sessions",
    "ml-latest-small": "ml-latest-small",
}


def main() -> None:
    targets = {}
    for name in sys.argv[1:] or _LOGS:
        with tempfile.TemporaryDirectory() as scratch:
            timed(Path(scratch), "recmill", "init", name, "--data", str(DATA_SETS / _LOGS[name]))
            seconds = timed(Path(scratch, name), "recmill", "run")
            scores = pd.DataFrame(read_json(Path(scratch, name, LEADERBOARD))).T
        print(name, scores[["hr_at_10", "ndcg_at_10"]].round(4).to_string(), sep="\n", flush=True)
        targets[f"{name} in {seconds:.0f} s, against {_MOST_SECONDS}"] = seconds <= _MOST_SECONDS
    sys.exit(verdict(targets))


if __name__ == "__main__":
    main()
