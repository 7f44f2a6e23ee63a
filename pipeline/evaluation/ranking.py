"""Where a recommender puts each held-out item."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pipeline.data.ragged import Ragged
from pipeline.data.sorting import changes, places_within, sorted_order
from pipeline.evaluation.cases import Cases
from pipeline.models.tables import Matrix, Table
from pipeline.recommender import Recommender


@dataclass(frozen=True)
class Ranking:
    # Each target's rank from 1, behind every item that it ties with; inf beyond the depth.
    ranks: np.ndarray
    # The query, item and place of each entry of the lists.
    lists: np.ndarray
    # Marks the targets that could be at no rank. Only sampled ranking tells.
    unscored: np.ndarray


def ranked(
    recommender: Recommender, cases: Cases, depth: int, kinds: Sequence[bool]
) -> dict[bool, Ranking]:
    """For each of `kinds`: among the sampled negatives if it is true, or else the catalogue."""
    counts = cases.targets.lengths
    numbers = Ragged(np.arange(counts.sum()), counts.cumsum() - counts, counts.cumsum())
    ranks = {sampled: np.empty(counts.sum()) for sampled in kinds}
    unscored = np.zeros(counts.sum(), bool)

    def lists_of(asked: np.ndarray, _: int, whole: Table) -> dict[bool, np.ndarray]:
        own, lists = numbers[asked].pairs()[1], {}
        for sampled in kinds:
            table, targets, items = whole, cases.targets[asked], None
            if sampled:
                table, targets, items = _among(table, targets, cases.negatives[asked])
                unscored[own] = table.at(*targets.pairs()) == -np.inf
            ranks[sampled][own], (rows, columns, places) = ranks_in(table, targets, depth)
            listed = columns if items is None else items[rows, columns]
            lists[sampled] = np.array([asked[rows], listed, places], np.int32)
        return lists

    parts = [part for parts in recommender.in_rounds(cases.queries, lists_of) for part in parts]
    return {
        sampled: Ranking(ranks[sampled], np.hstack([part[sampled] for part in parts]), unscored)
        for sampled in kinds
    }


def ranks_in(table: Table, targets: Ragged, depth: int) -> tuple[np.ndarray, np.ndarray]:
    """The ranks of `targets.pairs()`; and the row, column and place of each row's best `depth`."""
    owners, wanted = targets.pairs()
    keys = (owners << 32) + wanted
    by_key = sorted_order(owners, wanted)
    for length in sorted({depth + 1, depth + int(targets.lengths.max())}):
        rows, columns, scores = table.best(length)
        places, listed = places_within(rows), (rows << 32) + columns
        numbers = by_key[np.searchsorted(keys[by_key], listed).clip(max=len(keys) - 1)]
        is_target, ties = keys[numbers] == listed, changes(rows, scores).cumsum()
        order = sorted_order(ties, is_target)
        found = is_target[order] & (places <= depth)
        # A tie that runs past the end of a list may hide items that belong before its targets.
        if not np.isin(ties[found], ties[places == length]).any():
            break
    ranks = np.full(len(keys), np.inf)
    ranks[numbers[order[found]]] = places[found]
    return ranks, np.array([rows, columns, places])[:, places <= depth]


def _among(table: Table, targets: Ragged, negatives: Ragged) -> tuple[Table, Ragged, np.ndarray]:
    """A table of these items alone, the targets as its columns, and the item in each cell."""
    rows, items = np.hstack([targets.pairs(), negatives.pairs()])
    order, columns = sorted_order(rows, items), np.empty_like(rows)
    columns[order] = places_within(rows[order]) - 1
    chosen = np.full((len(targets), columns.max() + 1), -1)
    chosen[rows, columns] = items
    scores, known = np.full(chosen.shape, -np.inf, np.float32), items >= 0
    scores[rows[known], columns[known]] = table.at(rows[known], items[known])
    own = slice(targets.lengths.sum())
    return Matrix(scores), Ragged.from_pairs(rows[own], columns[own], len(targets)), chosen
