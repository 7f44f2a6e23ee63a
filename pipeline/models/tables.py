"""A block of queries' scores for every item: what lists for many users, and evaluation, read."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np

from pipeline.cores import usable_cores
from pipeline.data.interactions import Queries
from pipeline.data.ragged import Ragged
from pipeline.data.sorting import sorted_order
from pipeline.models.scorers.base import Products, Scorer
from pipeline.models.topk import Cells, best_of, block_height, peaks, reaching, top_k, top_values

# A tile's scores, for a block of queries, stay in the processor's cache.
_TILE_ITEMS, _TILE_ROWS = 1024, 512
# Rounding may take a product past the bound that its vectors' lengths set.
_SLACK = 1.001


class Table(ABC):
    """An item that a query has seen, or that is not allowed, scores -inf."""

    @abstractmethod
    def best(self, depth: int) -> Cells:
        """Each row's best items, row by row and best first. Ties go to the lower code."""

    @abstractmethod
    def at(self, rows: np.ndarray, items: np.ndarray) -> np.ndarray: ...


class Tabulator(ABC):
    """Makes one scorer's tables, for up to `height` queries at a time."""

    height: int

    @abstractmethod
    def table(self, queries: Queries) -> Table: ...


@dataclass(frozen=True)
class Machine:
    threads: int = field(default_factory=usable_cores)

    def tabulator(self, scorer: Scorer, n_items: int, allowed: np.ndarray | None) -> Tabulator:
        """`allowed` marks the items that may be shown, if not all may."""
        if isinstance(scorer, Products) and scorer.is_only_products:
            return Tiles(scorer, n_items, allowed)
        return Whole(scorer, n_items, allowed)


def dense_scores(scorer: Scorer, queries: Queries, n_items: int) -> np.ndarray:
    scores = scorer.padded_scores(queries, n_items)
    if queries.seen is not None:
        scores[queries.seen.pairs()] = -np.inf
    return scores


@dataclass(frozen=True)
class Matrix(Table):
    scores: np.ndarray

    def best(self, depth: int) -> Cells:
        rows, items, _ = top_k(self.scores, depth)
        return rows, items, self.scores[rows, items]

    def at(self, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self.scores[rows, items]


class Whole(Tabulator):
    def __init__(self, scorer: Scorer, n_items: int, allowed: np.ndarray | None) -> None:
        self._scorer, self._n_items, self._allowed = scorer, n_items, allowed
        self.height = block_height(n_items, _TILE_ROWS)

    def table(self, queries: Queries) -> Table:
        scores = dense_scores(self._scorer, queries, self._n_items)
        if self._allowed is not None:
            np.copyto(scores, -np.inf, where=~self._allowed)
        return Matrix(scores)


class Tiles(Tabulator):
    """Items from the longest vector down, in tiles that a query scores only if one could lead.

    The lists are exact. Teflioudi et al., "LEMP: Fast Retrieval of Large Entries in a Matrix
    Product", SIGMOD 2015.
    """

    def __init__(self, scorer: Products, n_items: int, allowed: np.ndarray | None) -> None:
        self.height = _TILE_ROWS
        self.scorer, vectors, bias = scorer, scorer.item_vectors, scorer.item_bias
        self.bias = np.zeros(len(vectors), np.float32) if bias is None else bias
        lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
        order = np.lexsort((-self.bias, -lengths))
        order = order if allowed is None else order[allowed[order]]
        # In the order of their codes, so that a tile's ties go to the lower one.
        self.items = [
            np.sort(order[n : n + _TILE_ITEMS]) for n in range(0, len(order), _TILE_ITEMS)
        ]
        self.vectors = [np.ascontiguousarray(vectors[items].T) for items in self.items]
        self.longest = [lengths[items].max() * _SLACK for items in self.items]
        self.highest = [self.bias[items].max() for items in self.items]
        # An item that is never shown lies in a tile past the last.
        self.tile_of = np.full(n_items, len(self.items), np.min_scalar_type(len(self.items)))
        self.column_of = np.zeros(n_items, np.int16)
        for number, items in enumerate(self.items):
            self.tile_of[items], self.column_of[items] = number, np.arange(len(items))

    def table(self, queries: Queries) -> Table:
        seen = queries.seen or Ragged.empty(len(queries))
        return _Tiled(self, self.scorer.query_vectors(queries), seen)


@dataclass(frozen=True)
class _Tiled(Table):
    tiles: Tiles
    vectors: np.ndarray
    seen: Ragged

    def best(self, depth: int) -> Cells:
        tiles, n_rows = self.tiles, len(self.vectors)
        depth = min(depth, tiles.scorer.n_items)
        lengths = np.sqrt(np.einsum("ij,ij->i", self.vectors, self.vectors))
        leaders = np.full((n_rows, depth), -np.inf, np.float32)
        floors = leaders[:, 0].copy()
        found: list[Cells] = [(np.empty(0, np.int64), np.empty(0, np.int64), floors[:0])]
        for number, (items, hidden) in enumerate(
            zip(tiles.items, self._seen_by_tile(), strict=True)
        ):
            could_lead = lengths * tiles.longest[number] + tiles.highest[number] >= floors
            if not len(active := could_lead.nonzero()[0]):
                continue
            scores = self.vectors[active] @ tiles.vectors[number]
            if tiles.scorer.item_bias is not None:
                scores += tiles.bias[items]
            rows, seen = (part[could_lead[hidden[0]]] for part in hidden)
            scores[(could_lead.cumsum() - 1)[rows], tiles.column_of[seen]] = -np.inf

            highest = peaks(scores, depth)
            leaders[active] = top_values(np.hstack([leaders[active], highest]), depth)
            floors = leaders.min(axis=1)
            rows, columns, values = reaching(scores, floors[active], depth)
            found.append((active[rows], items[columns], values))
        rows, items, values = map(np.concatenate, zip(*found, strict=True))
        kept = np.flatnonzero(values >= floors[rows])
        kept = kept[sorted_order(rows[kept], items[kept])]
        return best_of((rows[kept], items[kept], values[kept]), depth)

    def at(self, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        tiles, n_items = self.tiles, len(self.tiles.tile_of)
        seen_rows, seen_items = self.seen.pairs()
        shown = tiles.tile_of[items] < len(tiles.items)
        shown &= ~np.isin(rows * n_items + items, seen_rows * n_items + seen_items)
        scores = np.full(len(rows), -np.inf, np.float32)
        scores[shown] = tiles.scorer.products(self.vectors[rows[shown]], items[shown])
        return scores

    def _seen_by_tile(self) -> list[tuple[np.ndarray, np.ndarray]]:
        rows, items = self.seen.pairs()
        numbers = self.tiles.tile_of[items]
        order = numbers.argsort(kind="stable")
        ends = np.searchsorted(numbers[order], np.arange(len(self.tiles.items)), side="right")
        return [(rows[own], items[own]) for own in np.split(order, ends)[:-1]]
