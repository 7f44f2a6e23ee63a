"""What a blend knows of each candidate. It is all ranks and shares, which outlast a refit."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from pipeline.data.histories import TIME, ages, by_recency, gap_bands
from pipeline.data.interactions import Queries
from pipeline.models.scorers.base import Route
from pipeline.models.topk import top_k

# Each retriever gives these columns, and the first of them is its standard score.
COLUMNS_OF_A_RETRIEVER = 3


@dataclass(frozen=True)
class Candidates:
    """Row `n` of `features` is of `items[n]` for the query `rows[n]`. Rows are sorted."""

    rows: np.ndarray
    items: np.ndarray
    features: np.ndarray


@dataclass(frozen=True)
class Retrieval:
    """`standing` is items by percentiles, and `traits` is items by metadata, in unit rows."""

    retrievers: list[Route]
    depth: int
    standing: np.ndarray
    traits: sparse.csr_array
    recency: float

    def __call__(self, queries: Queries) -> tuple[Candidates, list[np.ndarray]]:
        """Each retriever's best `depth`; and its standard scores of every item, -inf for none."""
        n_items = len(self.standing)
        standard = [self._standard_scores(route, queries) for route in self.retrievers]
        lists = [top_k(scores, self.depth) for scores in standard]
        cells = np.unique(np.concatenate([rows * n_items + items for rows, items, _ in lists]))
        rows, items = np.divmod(cells, n_items)

        columns = []
        for scores, (own_rows, own_items, places) in zip(standard, lists, strict=True):
            ranks = np.full(len(cells), 2.0 * self.depth)
            ranks[np.searchsorted(cells, own_rows * n_items + own_items)] = places
            own = np.nan_to_num(scores[rows, items], neginf=0)
            best = np.zeros(len(queries), np.float32)
            best[own_rows[places == 1]] = scores[own_rows, own_items][places == 1]
            columns += [own, -np.log(ranks), own / best.clip(1e-6)[rows]]
        columns += [*self.standing[items].T, *self._of_histories(queries, rows, items)]
        return Candidates(rows, items, np.column_stack(columns).astype(np.float32)), standard

    def _standard_scores(self, route: Route, queries: Queries) -> np.ndarray:
        answered, scores = route.answer(queries, len(self.standing))
        known = scores[:, : route.scorer.n_items]
        known -= known.mean(axis=1, keepdims=True)
        spread = np.sqrt(np.einsum("ij,ij->i", known, known) / known.shape[1])
        known /= spread.clip(1e-12)[:, None]
        if len(answered) < len(queries):
            scores, some = np.full((len(queries), scores.shape[1]), -np.inf, np.float32), scores
            scores[answered] = some
        if queries.seen is not None:
            scores[queries.seen.pairs()] = -np.inf
        return scores

    def _of_histories(self, queries: Queries, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Likeness to the last basket and to all; the user's own use of it; and their activity."""
        history, n_items = queries.history, len(self.standing)
        columns, age = [], ages(history)
        for voters in (
            history.summed(n_items, (age == 0) * bool(self.recency)),
            by_recency(history, n_items, self.recency),
        ):
            taste = sparse.diags_array(1 / voters.sum(axis=1).clip(1e-6)) @ voters @ self.traits
            traits = self.traits[items].tocoo()
            shared = taste.toarray()[rows[traits.row], traits.col] * traits.data
            columns.append(np.bincount(traits.row, shared, len(rows)))
        for weights in (1, (1.0 + age) ** -self.recency):
            columns.append(np.log1p(history.summed(n_items, weights).toarray()[rows, items]))
        last_gaps = np.zeros(len(queries))
        if TIME in history.details:
            filled, last_two = history.lengths > 0, history.tail(2)
            last_gaps[filled] = gap_bands(last_two)[np.cumsum(last_two.lengths)[filled] - 1]
        return np.array([*columns, np.log1p(history.lengths)[rows], last_gaps[rows]])
