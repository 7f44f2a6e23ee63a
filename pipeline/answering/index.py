"""An approximate index over a large catalogue's vectors: FAISS's inverted lists."""

import faiss
import numpy as np

from pipeline.answering.rules import Allowed
from pipeline.answering.shortcuts import Best
from pipeline.data.interactions import Queries
from pipeline.models.scorers.base import Products
from pipeline.models.topk import top_k

_WANTED_RECALL, _JUDGED_DEPTH = 0.98, 10
# Shares of the catalogue that a query may scan. Past the last, exact search is about as quick.
_SHARES = (0.02, 0.04, 0.08, 0.16, 0.32)
# Under a filter, at least one in this many of the usual scan must be allowed items.
_LEAST_ALLOWED = 8
# Where one in this many is allowed, it is quicker to fetch more and strike out the others.
_MOSTLY = 4
_MOST_BANNED = 2000
_KEPT_FILTERS = 64


class InvertedLists:
    """Items are clustered, and a query scans the clusters that promise most.

    Under a filter it passes over clusters with nothing allowed, and goes on until it has enough.
    """

    def __init__(self, scorer: Products) -> None:
        self._scorer, n_items = scorer, scorer.n_items
        bias = np.zeros(n_items, np.float32) if scorer.item_bias is None else scorer.item_bias
        vectors = np.column_stack([scorer.item_vectors, bias])
        width, n_lists = vectors.shape[1], int(n_items**0.5)
        self._centres_index = faiss.IndexFlatL2(width)
        self._index = faiss.IndexIVFFlat(
            self._centres_index, width, n_lists, faiss.METRIC_INNER_PRODUCT
        )
        clustering = self._index.cp
        clustering.spherical, clustering.min_points_per_centroid = False, 1
        clustering.max_points_per_centroid = 64
        self._index.train(vectors)
        distances, lists = (found[:, 0] for found in self._centres_index.search(vectors, 1))
        self._index.add_core(n_items, faiss.swig_ptr(vectors), None, faiss.swig_ptr(lists))
        self._centres, self._lists = (
            self._centres_index.reconstruct_n(0, n_lists),
            lists.astype(np.int32),
        )
        self._sizes = np.bincount(lists, minlength=n_lists)
        # How far a list's best item is likely to score above its centre, for a query of length 1.
        spread = np.bincount(lists, distances.clip(0), n_lists) / self._sizes.clip(1) / width
        self._reach = np.sqrt(2 * np.log(self._sizes.clip(1)) * spread).astype(np.float32)
        self._budget = 0
        self._filters: dict[int, tuple[np.ndarray, np.ndarray, np.ndarray]] = {}

    def calibrated(self, queries: Queries) -> bool:
        """Find how much must be scanned for these queries. False if no share is enough."""
        singles = [queries[row : row + 1] for row in range(len(queries))]
        exact = [top_k(self._scorer.score(query), _JUDGED_DEPTH)[1] for query in singles]
        for share in _SHARES:
            self._budget = int(share * self._scorer.n_items)
            found = [self._scanned(query, _JUDGED_DEPTH, None)[0] for query in singles]
            if np.mean([*map(np.mean, map(np.isin, exact, found))]) >= _WANTED_RECALL:
                return True
        return False

    def best(self, query: Queries, depth: int, allowed: Allowed) -> Best | None:
        if len(allowed.banned) > _MOST_BANNED:
            return None
        items, scores = self._scanned(query, depth + len(allowed.banned), allowed.mask)
        kept = np.flatnonzero(allowed.marks(items))[:depth]
        return items[kept], scores[kept]

    def _scanned(self, query: Queries, depth: int, mask: np.ndarray | None) -> Best:
        vector = np.append(self._scorer.query_vectors(query)[0], np.float32(1))
        budget = max(self._budget, 4 * depth)
        if mask is None:
            return self._search(vector, self._promising(vector, self._sizes, budget), depth)
        _, bits, counts = self._filter(mask)
        if counts.sum() <= budget / 2:
            return self._among(np.flatnonzero(mask), vector, depth)
        lists = self._promising(vector, counts, max(budget, _LEAST_ALLOWED * depth))
        if _MOSTLY * counts[lists].sum() >= self._sizes[lists].sum():
            items, scores = self._search(vector, lists, 2 * _MOSTLY * depth)
            if len(kept := np.flatnonzero(mask[items])[:depth]) == depth:
                return items[kept], scores[kept]
        return self._search(vector, lists, depth, sel=faiss.IDSelectorBitmap(bits))

    def _promising(self, vector: np.ndarray, counts: np.ndarray, budget: int) -> np.ndarray:
        """The lists to scan. `counts` are how many allowed items each has."""
        lists = np.argsort(-self._centres @ vector - self._reach * np.linalg.norm(vector[:-1]))
        lists = lists[counts[lists] > 0]
        enough = [(self._sizes, budget), (counts, budget / _LEAST_ALLOWED)]
        return lists[
            : 1 + max(np.searchsorted(np.cumsum(n[lists]), needed) for n, needed in enough)
        ]

    def _search(self, vector: np.ndarray, lists: np.ndarray, depth: int, **options: object) -> Best:
        scores, items = np.empty(depth, np.float32), np.empty(depth, np.int64)
        arrays = [vector, lists, np.zeros(len(lists), np.float32), scores, items]
        pointers = list(map(faiss.swig_ptr, arrays))
        settings = faiss.SearchParametersIVF(nprobe=len(lists), **options)
        self._index.search_preassigned_c(1, pointers[0], depth, *pointers[1:], False, settings)
        return items[items >= 0], scores[items >= 0]

    def _among(self, items: np.ndarray, vector: np.ndarray, depth: int) -> Best:
        scores = self._scorer.item_vectors.take(items, axis=0) @ vector[:-1]
        if self._scorer.item_bias is not None:
            scores += self._scorer.item_bias[items]
        places = top_k(scores[None], depth)[1] if len(items) else items
        return items[places], scores[places]

    def _filter(self, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The mask, which is held so that its id stays its own; its bits; and each list's count."""
        if (found := self._filters.get(id(mask))) is None:
            if len(self._filters) >= _KEPT_FILTERS:
                self._filters = {}
            counts = np.bincount(self._lists[np.flatnonzero(mask)], minlength=len(self._sizes))
            found = self._filters[id(mask)] = mask, np.packbits(mask, bitorder="little"), counts
        return found
