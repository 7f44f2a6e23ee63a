"""What a model's top 10 are like, right or wrong: how novel, how varied, and a few in full."""

from typing import Any

import numpy as np
from scipy import sparse

from pipeline.data.ragged import Ragged
from pipeline.evaluation.cases import Cases
from pipeline.saved import Contents

_DEPTH, _QUERIES_FOR_DIVERSITY, _SAMPLES, _SHOWN = 10, 1000, 3, 5
_USERS_FOR_DIVERSITY = 50_000


def describe_lists(
    contents: Contents, cases: Cases, rows: np.ndarray, items: np.ndarray, places: np.ndarray
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """`items` are at `places` in the lists of the queries `rows`.

    Besides the description come the counts, by item, that `novelty` takes.
    """
    lists = Ragged.from_pairs(rows[places <= _DEPTH], items[places <= _DEPTH], len(cases.queries))
    audiences = contents.histories.indicator(len(contents.items)).T.tocsr()
    chosen = np.random.default_rng(0).permutation(len(lists))

    every = -(-len(contents.users) // _USERS_FOR_DIVERSITY) or 1

    def titles(codes: np.ndarray) -> list[str]:
        return [contents.titles[code] or contents.items.ids[code] for code in codes if code >= 0]

    samples = [
        {
            "history": titles(cases.queries.history[row].tail(_SHOWN).pairs()[1]),
            "targets": titles(cases.targets[row].pairs()[1][:_SHOWN]),
            "list": titles(listed := lists[row].pairs()[1]),
            "hits": np.isin(listed, cases.targets[row].pairs()[1]).tolist(),
        }
        for row in chosen[:_SAMPLES, None]
    ]
    diversity = _diversity(lists[chosen[:_QUERIES_FOR_DIVERSITY]], audiences[:, ::every])
    counts = {
        "listed": np.bincount(lists.values, minlength=len(contents.items)),
        "audience": np.diff(audiences.indptr).astype(np.int64),
    }
    return {"diversity": diversity, "samples": samples}, counts


def novelty(listed: np.ndarray, audience: np.ndarray, n_users: int) -> float:
    """The mean surprise of a listed item, in bits."""
    return float(listed @ -np.log2(audience.clip(1) / n_users) / max(1, listed.sum()))


def _diversity(lists: Ragged, audiences: sparse.csr_array) -> float:
    """1 less the mean cosine between the audiences of two items of one list."""
    sizes = audiences.sum(axis=1, dtype=np.float64)
    units = sparse.diags_array(sizes.clip(1) ** -0.5) @ audiences
    listed, likeness = lists.indicator(len(sizes)), 0.0
    # A few lists at a time, since each may reach most users.
    for start in range(0, len(lists), 50):
        likeness += ((listed[start : start + 50] @ units).data ** 2).sum()
    likeness -= (listed @ (sizes > 0)).sum()
    return float(1 - likeness / max(1, (lists.lengths * (lists.lengths - 1)).sum()))
