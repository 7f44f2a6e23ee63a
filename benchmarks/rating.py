"""The rating models on public data, against their targets: `python -m benchmarks.rating [NAME]`."""

import sys
from collections.abc import Callable

from benchmarks.examples import Outcome, run_example
from benchmarks.scratch import verdict

_COLUMNS = ["validation", "rmse", "mae", "r2", "liked_at_10", "fit_seconds"]


def _best(outcome: Outcome) -> float:
    """The test RMSE of the variant that validation chose."""
    return float(outcome.mean["rmse"][outcome.mean["validation"].idxmin()])


def _beats(outcome: Outcome, variant: str, *others: str) -> dict[str, bool]:
    return {
        f"{variant} significantly beats {other}": outcome.gain(other, variant, "rmse").better
        for other in others
    }


def _ml_100k(outcome: Outcome) -> dict[str, bool]:
    return {
        "the best RMSE is 0.885 or less": _best(outcome) <= 0.885,
        "gat-rating's is 0.915 or less": outcome.mean["rmse"]["gat-rating"] <= 0.915,
    }


def _movies(outcome: Outcome) -> dict[str, bool]:
    margin = outcome.mean["rmse"]["svdpp"] - _best(outcome)
    return _beats(outcome, "gat-rating", "item-mean", "svd", "svd-tuned") | {
        f"the best beats SVD++ by 0.015: {margin:.4f}": margin >= 0.015
    }


def _books(outcome: Outcome) -> dict[str, bool]:
    verdicts = (_beats(outcome, name, "global-mean") for name in ("linear", "svr", "mlp"))
    return {target: met for each in verdicts for target, met in each.items()}


_TARGETS: dict[str, Callable[[Outcome], dict[str, bool]]] = {
    "ml-100k-ratings": _ml_100k,
    "movies-dataset": _movies,
    "book-crossing-explicit": _books,
    "book-crossing-zeros": _books,
    "ml-1m-ratings": lambda outcome: _beats(outcome, "als", "genre", "item-mean"),
}


def main() -> None:
    status = 0
    for name in sys.argv[1:] or _TARGETS:
        outcome = run_example(name)
        print(outcome.mean[_COLUMNS].round(4).to_string())
        status |= verdict(_TARGETS[name](outcome))
    sys.exit(status)


if __name__ == "__main__":
    main()
