"""What the models share in which a history's items vote for others."""

from typing import ClassVar

import numpy as np
import pandas as pd
from pydantic import Field
from scipy import sparse

from pipeline.data.interactions import Interactions
from pipeline.data.ragged import Ragged
from pipeline.models.base import Model, Runtime
from pipeline.models.threads import Workers
from pipeline.models.topk import blocks

RECENCY = {"recency": {"low": 0, "high": 1.5}}
# The commonest items come first and cost the most, so the threads share many small parts.
_PARTS = 64
# The cost of `strongest_links` grows with the square of a user's distinct items.
_MAX_USER_ITEMS = 10_000

# An amount, and items by traits.
Boost = tuple[float, sparse.csr_array]


class VotingModel(Model):
    recency: float = Field(0, ge=0, le=4)

    to_save_memory: ClassVar[str] = "lower `neighbors`, or raise `min_item_events`"

    def recency_in(self, events: Interactions) -> float:
        return 0.0 if events.steps is None else self.recency


def build_capped_matrix(events: Interactions) -> sparse.csr_array:
    """Return `events.matrix` with only each user's last `_MAX_USER_ITEMS` distinct items."""
    if np.diff(events.matrix.indptr).max(initial=0) <= _MAX_USER_ITEMS:
        return events.matrix
    users, items = events.histories.pairs()
    is_latest = ~pd.Index(users * events.n_items + items).duplicated(keep="last")
    distinct_items = Ragged.from_pairs(users[is_latest], items[is_latest], events.n_users)
    return distinct_items.tail(_MAX_USER_ITEMS).indicator(events.n_items)


def strongest_links(
    matrix: sparse.csr_array,
    count: int,
    runtime: Runtime,
    shrink: float | None = None,
    boost: Boost | None = None,
) -> sparse.csr_array:
    """For each item, its `count` greatest cells of `matrix.T @ matrix`; its own only with repeats.

    With `shrink` they are cosines, lowered for short columns. `boost` raises a link by its amount
    times the share of their traits that both items have.
    """
    by_item, norms = matrix.T.tocsr(), np.ones(matrix.shape[1], np.float32)
    if shrink is not None:
        norms = np.sqrt((by_item**2) @ np.ones(matrix.shape[0]), dtype=np.float32)
    items = range(matrix.shape[1])
    return strongest_cells(by_item, matrix, items, norms, count, runtime, shrink or 0, boost)


def strongest_cells(
    left: sparse.csr_array,
    right: sparse.csr_array,
    items: range,
    norms: np.ndarray,
    count: int,
    runtime: Runtime,
    shrink: float,
    boost: Boost | None,
) -> sparse.csr_array:
    """The same, of these items' rows of `left @ right`."""
    from pipeline.models.kernels.neighbours import layout, links_of

    count = min(count, n_items := len(norms))
    amount, traits = boost or (0, sparse.csr_array((n_items, 0)))
    inputs = layout(left), layout(right), bool((right.data == 1).all()), norms, np.float32(shrink)
    rules = layout(traits), traits.shape[1], np.float32(amount), count, runtime.repeats

    def part(rows: slice) -> tuple[np.ndarray, ...]:
        return links_of(items.start + rows.start, items.start + rows.stop, *inputs, *rules)

    with Workers(runtime.threads) as each:
        parts = each(part, blocks(len(items), count, -(-len(items) // _PARTS)))
    links, others, lengths = map(np.concatenate, zip(*parts, strict=True))
    offsets = np.append(0, lengths.cumsum()).astype(sparse.get_index_dtype(maxval=len(links)))
    return sparse.csr_array((links, others, offsets), (len(items), n_items))
