"""examples/spotify-context.yaml: what each context field adds, and the memory that it all needs."""

import sys

from benchmarks.examples import run_example

_MOST_GIGABYTES = 4


def main() -> None:
    outcome = run_example("spotify-context")
    scores, gigabytes = outcome.mean.sort_index(), outcome.gigabytes
    print(scores[["hr_at_10", "ndcg_at_10", "coverage_at_10"]].round(4).to_string())

    print("\nNDCG@10 less that with the previous item alone, with one-sided 95% bounds")
    for model in ("fm", "fm-gcn"):
        for context in ("none", "two-items", "skipped", "count", "all"):
            gain = outcome.gain(f"{model}-{context}", f"{model}-item", "ndcg_at_10")
            print(f"{model:7}{context:10} {gain.difference:+.4f} {gain.low:+.4f} {gain.high:+.4f}")
    print(f"\nThe largest stage peaked at {gigabytes:.2f} GB, against a limit of {_MOST_GIGABYTES}")
    sys.exit(gigabytes > _MOST_GIGABYTES)


if __name__ == "__main__":
    main()
