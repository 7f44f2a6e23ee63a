"""Run the races that are named, or all, on an idle machine. Their results replace the last ones."""

import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from benchmarks.peers import PEERS_DIRECTORY
from benchmarks.race import kernels, networks, whole_run
from benchmarks.race.results import Result, plot
from benchmarks.race.track import Track
from pipeline.errors import unknown
from pipeline.files import read_json, write_json

_RACES = {
    "als": kernels.als,
    "bpr": kernels.bpr,
    "item-knn": kernels.item_knn,
    "ease": kernels.ease,
    "lists": kernels.lists,
    "sasrec": networks.sasrec,
    "sasrec-1m": networks.sasrec_1m,
    "lightgcn": networks.lightgcn,
    "whole-run": whole_run.whole_run,
    "first-calls": kernels.first_calls,
}
_RESULTS, _PLOT = PEERS_DIRECTORY / "results.json", PEERS_DIRECTORY / "speed.png"


def main(names: list[str]) -> None:
    for name in set(names) - _RACES.keys():
        sys.exit(unknown("race", name, _RACES))
    stored = read_json(_RESULTS) if _RESULTS.exists() else {}
    with tempfile.TemporaryDirectory() as scratch:
        track = Track(Path(scratch))
        for name in names:
            stored[name] = []
            for result in _RACES[name](track):
                print(result, result.notes, flush=True)
                stored[name].append(asdict(result))
            write_json(_RESULTS, stored)
    results = [Result(**each) for name in _RACES for each in stored.get(name, ())]
    plot(results, _PLOT)
    print(f"\nThe peer's figure comes first. {_PLOT} has the plot.")
    print("| Work | Data | Peer | Seconds | Peak GB | NDCG@10 | Times as fast | Target |")
    print(*results, sep="\n")
    sys.exit(any(result.missed for result in results))


main(sys.argv[1:] or list(_RACES))
