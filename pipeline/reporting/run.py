"""One page about a run, from its variants' results."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from pipeline.evaluation.segments import (
    BY_ACTIVITY,
    BY_HISTORY,
    BY_KNOWLEDGE,
    BY_POPULARITY,
    BY_REPEAT,
)
from pipeline.page import page
from pipeline.reporting.charts import Cell, Marked, Span, plot, section, table

_SHORTEST_SECONDS = 0.01
# A run's headline is the first of these that it has.
_COLUMNS = {
    "ndcg_at_10": "NDCG@10",
    "hr_at_10": "HR@10",
    "recall_at_10": "Recall@10",
    "sampled_ndcg_at_10": "Sampled NDCG@10",
    "sampled_hr_at_10": "Sampled HR@10",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "liked_at_10": "Liked@10",
    "kfold_rmse": "k-fold RMSE",
}
_SEGMENTS = {
    "By what is known": (
        BY_KNOWLEDGE,
        "pairs whose user, and whose item, has fitted events or not",
    ),
    "By what is known of the user": (BY_HISTORY, "fitted users, a history alone, or neither"),
    "By user activity": (BY_ACTIVITY, "thirds of the queries, by the length of their history"),
    "By item popularity": (BY_POPULARITY, "items that make up each third of the events, or none"),
    "Repeats and first times": (BY_REPEAT, "targets that the user has had before, and the rest"),
}


@dataclass(frozen=True)
class Entry:
    result: dict[str, Any]
    importances: dict[str, float]
    seconds: float | None


Entries = Mapping[str, Entry]


def run_page(project: str, entries: Entries) -> str:
    """`entries` are in order of validation score, best first."""
    parts = [_leaderboard, _cost, _segments, _curves, _importances]
    if "lists" in _first(entries):
        parts += [_beyond_accuracy, _samples]
    return page(f"Run report: {project}", (html for part in parts for html in part(entries)))


def _first(entries: Entries) -> dict[str, Any]:
    return next(iter(entries.values())).result


def _metrics(entries: Entries) -> list[str]:
    return [metric for metric in _COLUMNS if metric in _first(entries)["metrics"]]


def _leaderboard(entries: Entries) -> Iterator[str]:
    first, (headline, *others) = _first(entries), _metrics(entries)
    scores = [entry.result["metrics"][headline] for entry in entries.values()]
    ends = max(score["high"] for score in scores), min(score["low"] for score in scores)
    rows = []
    for (name, entry), score in zip(entries.items(), scores, strict=True):
        cells: list[Cell] = [name, f"{entry.result['validation']['value']:.4f}"]
        cells += [_with_margin(score), Span(score["value"], score["low"], score["high"], *ends)]
        cells += [_with_margin(entry.result["metrics"][metric]) for metric in others]
        rows.append([*cells, "" if entry.seconds is None else f"{entry.seconds:.1f}"])
    events = ", ".join(f"{count:,} {part}" for part, count in first["events"].items())
    headings = ["Variant", "Validation", _COLUMNS[headline], "", *(_COLUMNS[m] for m in others)]
    yield section(
        "Leaderboard",
        f"Test scores over {first['counts']['users']:,} users, with 95% intervals, in order "
        f"of validation {first['validation']['metric']}. The split is "
        f"{first['protocol']['split']['kind']}: {events}.",
        table([*headings, "Fit (s)"], rows),
    )


def _cost(entries: Entries) -> Iterator[str]:
    headline = _metrics(entries)[0]
    dots = {
        name: [(max(entry.seconds, _SHORTEST_SECONDS), entry.result["metrics"][headline]["value"])]
        for name, entry in entries.items()
        if entry.seconds is not None
    }
    if dots:
        yield section(
            "Quality against training time",
            f"Test {_COLUMNS[headline]}, and the time of one fit without tuning. A blend's "
            "includes its retrievers'. Stages that ran side by side may have slowed each other.",
            plot(dots, list(entries), "seconds", _COLUMNS[headline], log_x=True),
        )


def _beyond_accuracy(entries: Entries) -> Iterator[str]:
    rows = [
        [
            name,
            f"{entry.result['metrics']['coverage_at_10']['value']:.1%}",
            f"{entry.result['lists']['novelty']:.2f}",
            f"{entry.result['lists']['diversity']:.3f}",
        ]
        for name, entry in entries.items()
    ]
    yield section(
        "Coverage, novelty and diversity",
        "Of the top 10: the share of the catalogue in any list; how rare a listed item is, in "
        "bits; and how little two items of one list share their users, from 0 to 1.",
        table(["Variant", "Coverage", "Novelty", "Diversity"], rows),
    )


def _segments(entries: Entries) -> Iterator[str]:
    first, headline = _first(entries)["segments"], _metrics(entries)[0]
    for title, (names, meaning) in _SEGMENTS.items():
        if not (shown := [name for name in names if first.get(name, {}).get("targets")]):
            continue
        headings = [f"{n.replace('_', ' ').capitalize()} ({first[n]['targets']:,})" for n in shown]
        rows = [
            [
                name,
                *(
                    _with_margin(entry.result["segments"][n]["metrics"].get(headline))
                    for n in shown
                ),
            ]
            for name, entry in entries.items()
        ]
        explanation = (
            f"Test {_COLUMNS[headline]} for {meaning}. In brackets are the numbers of targets."
        )
        yield section(title, explanation, table(["Variant", *headings], rows))


def _curves(entries: Entries) -> Iterator[str]:
    curves = {
        name: [(point["epoch"], point["validation"]) for point in entry.result["curve"]]
        for name, entry in entries.items()
        if len(entry.result["curve"]) > 1
    }
    if curves:
        metric = _first(entries)["validation"]["metric"]
        explanation = f"Validation {metric} of each variant that trains in epochs."
        yield section("Learning curves", explanation, plot(curves, list(entries), "epoch", metric))


def _importances(entries: Entries) -> Iterator[str]:
    rows: list[list[Cell]] = []
    for name, entry in entries.items():
        for setting, share in entry.importances.items():
            chosen = entry.result["recipe"]["settings"][setting]
            shown = f"{chosen:.3g}" if isinstance(chosen, float) else str(chosen)
            rows.append([name, setting, shown, f"{share:.0%}", Span(share, 0, share, 1)])
    yield section(
        "Tuning importances",
        "Each setting's share in what sets the best trials apart, for studies of five or more.",
        table(["Variant", "Setting", "Chosen", "Importance", ""], rows) if rows else "",
    )


def _samples(entries: Entries) -> Iterator[str]:
    leaders = dict(list(entries.items())[:3])
    by_user = zip(*(entry.result["lists"]["samples"] for entry in leaders.values()), strict=True)
    for number, samples in enumerate(by_user, start=1):
        lists = [
            [
                Marked(title) if hit else title
                for title, hit in zip(s["list"], s["hits"], strict=True)
            ]
            for s in samples
        ]
        had, wanted = ("; ".join(samples[0][part]) for part in ("history", "targets"))
        yield section(
            f"Sample list {number}",
            f"A random test user had: {had or 'nothing'}. "
            f"Held out, and marked where found: {wanted or 'an item that is new'}.",
            table(leaders, zip_longest(*lists, fillvalue="")),
        )


def _with_margin(score: dict[str, float] | None) -> str:
    if score is None:
        return ""
    margin = max(score["high"] - score["value"], score["value"] - score["low"])
    return f"{score['value']:.3f}\N{NO-BREAK SPACE}±\N{NO-BREAK SPACE}{margin:.3f}"
