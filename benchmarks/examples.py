"""Running the files of `examples/` as far as their test scores."""

import tempfile
from collections.abc import Iterable
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from benchmarks.datasets import example_project
from benchmarks.scratch import measured
from pipeline.data.sources.sample import fetch_sample
from pipeline.evaluation.statistics import Comparison, paired_bootstrap
from pipeline.files import read_json
from pipeline.params import checked
from pipeline.stages.paths import LEADERBOARD, VariantPaths
from pipeline.stages.timings import seconds_of


@dataclass(frozen=True)
class Outcome:
    """`scores` are by seed and variant, and `per_user` by variant and user, averaged over seeds."""

    scores: pd.DataFrame
    per_user: pd.DataFrame
    gigabytes: float

    @property
    def mean(self) -> pd.DataFrame:
        return self.scores.groupby(level=1, sort=False).mean()

    def gain(self, variant: str, over: str, metric: str) -> Comparison:
        return paired_bootstrap(*(self.per_user[metric][v].to_numpy() for v in (variant, over)))


def run_example(name: str, seeds: Iterable[int] = (0,)) -> Outcome:

    with tempfile.TemporaryDirectory() as scratch:
        projects = {seed: example_project(name, Path(scratch, str(seed))) for seed in seeds}
        for seed, project in projects.items():
            with chdir(project):
                params = checked([f"training.seed={seed}", f"evaluation.seed={seed}"])
            if params.source is None:
                fetch_sample(project / "data")
            seconds, gigabytes = measured(project, "recmill", "run", "--no-release")
            print(f"{name}, seed {seed}: {seconds:.0f} s, {gigabytes:.2f} GB", flush=True)
        return Outcome(*_tables(projects), gigabytes)


def _tables(projects: dict[int, Path]) -> tuple[pd.DataFrame, pd.DataFrame]:
    scores, per_user = {}, {}
    for seed, project in projects.items():
        with chdir(project):
            table = scores[seed] = pd.DataFrame(read_json(LEADERBOARD)).T
            results = {name: read_json(VariantPaths(name).result) for name in table.index}
            table["validation"] = [result["validation"]["value"] for result in results.values()]
            table["fit_seconds"] = list(map(seconds_of, table.index))
            for name in table.index:
                per_user[name, seed] = pd.read_parquet(VariantPaths(name).per_user).set_index(
                    "user"
                )
    return pd.concat(scores), pd.concat(per_user).groupby(level=[0, 2]).mean()
