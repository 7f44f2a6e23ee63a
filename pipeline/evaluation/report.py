"""Every metric of one recommender on one set of cases.

The cases are first reduced to a tally. Tallies of different users add up, key by key, so a cluster
makes the same report from its shares of the users.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pipeline.evaluation.cases import Cases
from pipeline.evaluation.lists import describe_lists, novelty
from pipeline.evaluation.metrics import PerUser
from pipeline.evaluation.names import COVERAGE, PER_USER, Metric
from pipeline.evaluation.ranking import ranked
from pipeline.evaluation.segments import events_by_item, segments_of
from pipeline.evaluation.statistics import coverage_interval, reach_of, summed_interval
from pipeline.recommender import Recommender

Tally = dict[str, pd.DataFrame]

# The columns of a tally's tables that are not added up.
KEYS = ("segment", "user", "item", "json")
EVERYONE = "everyone"

_SQUARED, _OWNER = " squared", " owner"


@dataclass(frozen=True)
class Report:
    """`summary` has `metrics`, `segments`, `counts` and `lists`. `per_user` is for paired tests."""

    summary: dict[str, Any]
    per_user: pd.DataFrame

    @property
    def scores(self) -> dict[str, float]:
        return {name: score["value"] for name, score in self.summary["metrics"].items()}


def evaluate(
    recommender: Recommender, cases: Cases, cutoffs: Iterable[int], catalogue_size: int
) -> Report:
    tally = tally_of(recommender, cases, cutoffs, events_by_item(recommender.contents))
    return report_of(tally, len(recommender.contents.users), catalogue_size)


def tally_of(
    recommender: Recommender,
    cases: Cases,
    cutoffs: Iterable[int],
    item_events: np.ndarray,
    first_owner: int = 0,
) -> Tally:
    """`item_events` are counted over all users. These ones are numbered from `first_owner`."""
    ks, n_items = sorted(cutoffs), len(recommender.contents.items)
    rankings = ranked(recommender, cases, ks[-1], [False, True])
    metrics = [Metric(kind, k, sampled) for sampled in rankings for kind in PER_USER for k in ks]

    def measured(targets: np.ndarray) -> pd.DataFrame:
        if not targets.any():
            return pd.DataFrame(columns=list(map(str, metrics)), dtype=float)
        average = PerUser(cases, targets)
        return pd.DataFrame({str(m): average(m, rankings[m.sampled].ranks) for m in metrics})

    def summed(name: str, targets: np.ndarray) -> dict[str, Any]:
        values = per_user if name == EVERYONE else measured(targets)
        sizes = {"segment": name, "users": len(values), "targets": targets.sum()}
        return sizes | dict(values.sum()) | dict((values**2).sum().add_suffix(_SQUARED))

    is_unknown = cases.targets.pairs()[1] < 0
    segments = {EVERYONE: np.ones_like(is_unknown), **segments_of(recommender, cases, item_events)}
    per_user = measured(segments[EVERYONE])
    described, by_item = describe_lists(recommender.contents, cases, *rankings[False].lists)
    for sampled, ranking in rankings.items():
        rows, items, places = ranking.lists
        owners = first_owner + cases.owners[rows]
        for k in ks:
            name, listed = str(Metric(COVERAGE, k, sampled)), places <= k
            by_item[name], by_item[name + _OWNER] = reach_of(owners[listed], items[listed], n_items)
    counts = {
        "users": len(cases.users),
        "queries": len(cases.queries),
        "targets": len(is_unknown),
        "targets_unknown_to_model": is_unknown.sum(),
        "targets_already_seen": (rankings[True].unscored & ~is_unknown).sum(),
    }
    table = pd.DataFrame(by_item)
    return {
        "per_user": pd.DataFrame({"user": cases.users.ids}).join(per_user),
        "segments": pd.DataFrame([summed(*segment) for segment in segments.items()]),
        "items": table[table.any(axis=1)].reset_index(names="item"),
        "counts": pd.DataFrame([counts]),
        "lists": pd.DataFrame({"json": [json.dumps(described)]}),
    }


def report_of(tally: Tally, n_model_users: int, catalogue_size: int) -> Report:
    def intervals(sums: dict[str, Any]) -> dict[str, dict[str, float]]:
        return {
            name: summed_interval(sums["users"], sums[name], sums[name + _SQUARED])
            for name in sums
            if name + _SQUARED in sums and sums["users"]
        }

    segments = {
        sums["segment"]: {"users": sums["users"], "targets": sums["targets"]}
        | {"metrics": intervals(sums)}
        for sums in tally["segments"].to_dict("records")
    }
    items = {name: column.to_numpy() for name, column in tally["items"].items()}
    (counts,), overall = tally["counts"].to_dict("records"), segments.pop(EVERYONE)["metrics"]
    overall |= {
        name: coverage_interval(items[name], items[name + _OWNER], counts["users"], catalogue_size)
        for name in items
        if name + _OWNER in items
    }
    lists = {"novelty": novelty(items["listed"], items["audience"], n_model_users)}
    summary = {
        "metrics": overall,
        "segments": segments,
        "counts": counts | {"catalogue": catalogue_size},
        "lists": lists | json.loads(tally["lists"]["json"][0]),
    }
    return Report(summary, tally["per_user"])
