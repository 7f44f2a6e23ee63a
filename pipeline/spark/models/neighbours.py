"""Cosines between items. A task has a block of items, and is sent the users who had any of them."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from pipeline.data.corpus import Corpus
from pipeline.models.base import Runtime
from pipeline.models.item_knn import ItemKnn
from pipeline.models.scorers.linear import ItemWeights
from pipeline.models.voting import Boost, build_capped_matrix, strongest_cells
from pipeline.spark.buckets import Slice
from pipeline.spark.corpus import SpreadCorpus
from pipeline.spark.models.matrices import as_matrix, as_table, stacked

# Of the products that a task adds up.
_BLOCK_CELLS = 1 << 26


def item_knn(model: ItemKnn, corpus: SpreadCorpus, tail: int | None = None) -> ItemWeights:
    def matrix_of(own: Corpus) -> sparse.csr_array:
        events = own.interactions
        if tail is None:
            return build_capped_matrix(events)
        return events.histories.tail(tail).indicator(events.n_items)

    runtime, boost = corpus.training.runtime(), model.boost(corpus.about_items)
    links = strongest_links(corpus, matrix_of, model.neighbors, runtime, model.shrink, boost)
    return ItemWeights(model.recency if corpus.total("ordered") else 0.0, links)


def strongest_links(
    corpus: SpreadCorpus,
    matrix_of: Callable[[Corpus], sparse.csr_array],
    count: int,
    runtime: Runtime,
    shrink: float,
    boost: Boost | None = None,
) -> sparse.csr_array:
    """What one machine's makes of all the buckets' matrices, one above another."""
    n_items = corpus.n_items
    squares = corpus.by_item(lambda _, own: {"sums": (matrix_of(own) ** 2).sum(axis=0)})["sums"]
    norms = np.sqrt(squares[:n_items], dtype=np.float32)
    height = max(1, _BLOCK_CELLS // n_items)
    blocks = [range(start, min(start + height, n_items)) for start in range(0, n_items, height)]

    def sent(bucket: int, own: Corpus) -> Iterator[Slice]:
        by_item = (matrix := matrix_of(own)).T.tocsr()
        for number, block in enumerate(blocks):
            users = np.unique(by_item[block.start : block.stop].indices)
            yield Slice(number, "users", bucket, as_table(matrix[users]))

    def linked(number: int, slices: Iterator[Slice]) -> Iterator[Slice]:
        from pipeline.models.kernels.neighbours import add_products, layout

        block = blocks[number]
        totals = np.zeros((len(block), n_items), np.float32)
        for each in slices:
            matrix = as_matrix(each.table, n_items)
            by_item = matrix[:, block.start : block.stop].T.tocsr()
            add_products(totals, 0, layout(by_item), layout(matrix), False)
        # Times this, the totals stand in the block's rows.
        placed = sparse.eye_array(n_items, len(block), k=-block.start, format="csr")
        alone = replace(runtime, threads=1)
        links = strongest_cells(
            placed, sparse.csr_array(totals), block, norms, count, alone, shrink, boost
        )
        yield Slice(number, "links", 0, as_table(links))

    users = corpus.sliced(sent, len(blocks))
    return stacked(users.by_bucket(linked, len(blocks)).streamed(), n_items)["links"]
