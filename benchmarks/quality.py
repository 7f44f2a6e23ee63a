"""examples/ml-100k-fm.yaml over three seeds, against the published figures."""

import sys

import pandas as pd

from benchmarks.examples import run_example
from benchmarks.scratch import verdict

SEEDS = (0, 1, 2)
COLUMNS = ["sampled_hr_at_10", "sampled_ndcg_at_10", "hr_at_10", "ndcg_at_10", "coverage_at_10"]
# HR@10 and NDCG@10 with 99 negatives, from nnrecommend (Martínez, Pérez and Ibero, UPC, 2021).
PUBLISHED = {
    "fm": (0.6458, 0.3658),
    "fm-gcn": (0.6543, 0.3792),
    "fm-gat": (0.6596, 0.3883),
    "fm-previous": (0.7264, 0.4453),
    "fm-gcn-previous": (0.7370, 0.4611),
    "fm-gat-previous": (0.7349, 0.4581),
}


def targets(mean: pd.DataFrame) -> dict[str, bool]:
    hr, ndcg = mean["sampled_hr_at_10"], mean["sampled_ndcg_at_10"]
    return {
        "popularity HR within 0.015 of 0.407": abs(hr["popularity"] - 0.407) <= 0.015,
        **{
            f"{name} matches HR {their_hr} and beats NDCG {their_ndcg}": (
                hr[name] >= their_hr - 0.01 and ndcg[name] > their_ndcg
            )
            for name, (their_hr, their_ndcg) in PUBLISHED.items()
        },
        "fm-gcn-previous reaches sampled NDCG 0.475": ndcg["fm-gcn-previous"] >= 0.475,
        "fm-gcn-previous reaches full NDCG 0.12": mean["ndcg_at_10"]["fm-gcn-previous"] >= 0.12,
    }


def main() -> None:
    outcome = run_example("ml-100k-fm", SEEDS)
    mean, spread = outcome.mean[COLUMNS], outcome.scores[COLUMNS].groupby(level=1).std()
    print("\nMean\n", mean.round(4).to_string())
    print("\nStandard deviation over seeds\n", spread.round(4).to_string())

    print("\nThe graph's gain over fm, with one-sided 95% bounds")
    for name in (name for name in PUBLISHED if "-g" in name):
        plain = "fm-previous" if name.endswith("previous") else "fm"
        for metric in ("sampled_ndcg_at_10", "ndcg_at_10"):
            gain = outcome.gain(name, plain, metric)
            print(f"{name:16} {metric:19} {gain.difference:+.4f} {gain.low:+.4f} {gain.high:+.4f}")

    print()
    sys.exit(verdict(targets(mean)))


if __name__ == "__main__":
    main()
