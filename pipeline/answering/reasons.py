"""Which items of a history support each suggestion."""

from collections.abc import Callable

import numpy as np

from pipeline.answering.answers import Explanation
from pipeline.data.interactions import Queries
from pipeline.models.scorers.base import Scorer

_REASONS = 3
_COMPARED = 200
# Popular items are all somewhat alike, so a lesser similarity says nothing.
_NEARLY = 0.85

Support = list[tuple[int, float]]


def support_for(
    items: np.ndarray,
    query: Queries,
    scorer: Scorer,
    likeness: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> tuple[list[Support], Explanation]:
    """For each item, the codes and weights of its strongest supporters; and what a weight means."""
    kind: Explanation = "contribution"
    if (found := scorer.contributions(query, items)) is None:
        latest = np.unique(query.history.tail(_COMPARED).pairs()[1])
        cosines = likeness(latest, items)
        cosines[cosines < _NEARLY * cosines.max(axis=0, initial=0)] = 0
        found, kind = (latest, cosines), "similarity"
    sources, weights = found
    strongest = np.argsort(-weights, axis=0, kind="stable")[:_REASONS]
    return [
        [(int(sources[row]), float(weights[row, item])) for row in rows if weights[row, item] > 0]
        for item, rows in enumerate(strongest.T)
    ], kind
