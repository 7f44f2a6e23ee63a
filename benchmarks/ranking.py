"""Each data set's example against its targets: `python -m benchmarks.ranking [NAME ...]`."""

import sys
from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.examples import Outcome, run_example
from benchmarks.scratch import verdict

_FULL, _SAMPLED = ["hr_at_10", "ndcg_at_10"], ["sampled_hr_at_10", "sampled_ndcg_at_10"]
_BOOK_RECALLS = [f"recall_at_{k}" for k in (5, 10, 50, 100)]
_BOOKS = 17_384
_BEST = "the best on validation"

Targets = dict[str, bool]


def at_least(outcome: Outcome, variant: str, metrics: list[str], floors: list[float]) -> Targets:
    name = outcome.mean["validation"].idxmax() if variant == _BEST else variant
    return {
        f"{name} {metric} {outcome.mean[metric][name]:.4f} >= {floor:.4g}": (
            outcome.mean[metric][name] >= floor
        )
        for metric, floor in zip(metrics, floors, strict=True)
    }


def blend_wins(outcome: Outcome, metric: str) -> Targets:
    """Its rival is whichever other variant turned out best on test."""
    rival = outcome.mean[metric].drop("blend").idxmax()
    gain = outcome.gain("blend", rival, metric)
    bounded = f"{gain.difference:+.4f}, at least {gain.low:+.4f}"
    return {f"blend over {rival}: {metric} {bounded}": gain.better}


@dataclass(frozen=True)
class Example:
    metrics: list[str]
    targets: Callable[[Outcome], Targets]
    seeds: tuple[int, ...] = (0,)


EXAMPLES = {
    "ml-100k-best": Example(
        _SAMPLED + _FULL,
        lambda o: (
            at_least(o, _BEST, _SAMPLED + _FULL, [0.78, 0.52, 0.26, 0.145])
            | blend_wins(o, "ndcg_at_10")
        ),
        (0, 1, 2),
    ),
    "ml-100k-classics": Example(
        _SAMPLED + _FULL,
        lambda o: (
            at_least(o, "jncf", _SAMPLED[:1], [0.66])
            | at_least(o, "mf", _SAMPLED[:1], [0.64])
            | at_least(o, "item-knn", _SAMPLED[:1], [0.589])
        ),
        (0, 1, 2),
    ),
    "ml-1m-sasrec": Example(
        _FULL, lambda o: at_least(o, "sasrec", _FULL, [0.335, 0.197]) | blend_wins(o, "ndcg_at_10")
    ),
    "ml-1m-ncf": Example(_SAMPLED, lambda o: at_least(o, "als", _SAMPLED, [0.72, 0.445])),
    "beauty": Example(
        _FULL, lambda o: at_least(o, _BEST, _FULL, [0.101, 0.061]) | blend_wins(o, "ndcg_at_10")
    ),
    "gowalla": Example(
        ["recall_at_20", "ndcg_at_20"],
        lambda o: at_least(o, _BEST, ["recall_at_20"], [0.185]) | blend_wins(o, "recall_at_20"),
    ),
    "book-crossing": Example(
        _BOOK_RECALLS,
        lambda o: (
            at_least(o, "two-tower", _BOOK_RECALLS, list(0.9 * o.mean[_BOOK_RECALLS].loc["als"]))
            | blend_wins(o, "ndcg_at_100")
        ),
    ),
    "book-crossing-new-items": Example(
        _BOOK_RECALLS, lambda o: at_least(o, "text", ["recall_at_100"], [5 * 100 / _BOOKS])
    ),
}


def main() -> None:
    missed = 0
    for name in sys.argv[1:] or EXAMPLES:
        example = EXAMPLES[name]
        outcome = run_example(name, example.seeds)
        print(outcome.mean[["validation", *example.metrics, "fit_seconds"]].round(4).to_string())
        if len(example.seeds) > 1:
            spread = outcome.scores[example.metrics].groupby(level=1).std().max()
            print("Largest standard deviation over seeds:", spread.round(4).to_dict())
        missed |= verdict(example.targets(outcome))
    sys.exit(missed)


if __name__ == "__main__":
    main()
