"""Alternating least squares by MLlib, which is given whole-number codes for ids of any text.

MLlib multiplies its penalty by each user's or item's number of events. Its `regParam` is therefore
the one that gives, for typical numbers, the penalty that the settings give on one machine.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.ml.recommendation import ALS, ALSModel
from pyspark.sql import DataFrame
from scipy import sparse

from pipeline.data.corpus import Corpus
from pipeline.models.als import Als
from pipeline.models.rating.als import AlsRating
from pipeline.models.rating.base import biased, residuals
from pipeline.models.scorers.rated import Rated
from pipeline.models.scorers.vectors import Confidence, FoldIn
from pipeline.spark.buckets import Tables
from pipeline.spark.corpus import SpreadCorpus
from pipeline.spark.models.ratings import SpreadRatings
from pipeline.spark.session import explained

_CELLS = pa.schema({"user": "int32", "item": "int32", "rating": "float32"})
# By the data and not by the cluster, since the blocks seed the vectors.
_FEWEST_BLOCKS, _BUCKETS_FOR_A_BLOCK = 4, 4


def implicit(model: Als, corpus: SpreadCorpus) -> FoldIn:
    """Users' vectors stay on the executors: the scorer solves the same one from a history."""
    penalty = model.l2 / _typical(corpus.total("pairs"), corpus.n_users, corpus.n_items)
    confidence = Confidence(model.alpha, l2=0, l2_scaling=0, l2_per_item=penalty)

    def cells_of(own: Corpus) -> sparse.csr_array:
        return confidence.extra(own.interactions.histories, own.interactions.n_items)

    fitted = _fitted(model, corpus, cells_of, penalty, is_implicit=True)
    items = _vectors(fitted.itemFactors, corpus.n_items, model.factors)
    return FoldIn(items[:0], np.empty(0, np.int64), items, confidence)


def explicit(model: AlsRating, corpus: SpreadCorpus) -> Rated:
    """MLlib has no biases, so it learns what the baseline leaves unexplained."""
    baseline = (ratings := SpreadRatings.of(model, corpus)).baseline
    typical = _typical(ratings.user_counts.sum(), corpus.n_users, corpus.n_items)

    def cells_of(own: Corpus) -> sparse.csr_array:
        given, biases = baseline.in_bucket(own)
        return given.by_user(residuals(given, biases))

    penalty = model.l2 * (1 + typical) ** model.l2_scaling / typical
    fitted = _fitted(model, corpus, cells_of, penalty, is_implicit=False)
    users = _vectors(fitted.userFactors, corpus.n_users, model.factors)
    items = _vectors(fitted.itemFactors, corpus.n_items, model.factors)
    return ratings.around(biased(users, items, ratings.biases))


def _typical(n_cells: int, n_users: int, n_items: int) -> float:
    """Only the product of a user's penalty and an item's matters, so this is a geometric mean."""
    return float(n_cells / (n_users * n_items) ** 0.5)


def _fitted(
    model: Als | AlsRating,
    corpus: SpreadCorpus,
    cells_of: Callable[[Corpus], sparse.csr_array],
    penalty: float,
    is_implicit: bool,
) -> ALSModel:
    first_users = corpus.first_users

    def listed(bucket: int, own: Corpus) -> Tables:
        cells = cells_of(own).tocoo()
        columns = first_users[bucket] + cells.row, cells.col, cells.data
        return {"cells": pd.DataFrame(dict(zip(_CELLS.names, columns, strict=True)))}

    blocks = max(_FEWEST_BLOCKS, corpus.events.count // _BUCKETS_FOR_A_BLOCK)
    learner = ALS(
        rank=model.factors,
        maxIter=model.epochs,
        regParam=penalty,
        implicitPrefs=is_implicit,
        alpha=1,
        numUserBlocks=blocks,
        numItemBlocks=blocks,
        checkpointInterval=5,
        seed=corpus.training.seed,
    )
    with explained():
        return learner.fit(corpus.each(listed).rows(_CELLS))


def _vectors(factors: DataFrame, count: int, width: int) -> np.ndarray:
    """Zeros for a code that had no cell."""
    with explained():
        table = factors.toArrow()
    vectors = np.zeros((count, width), np.float32)
    flat = table["features"].combine_chunks().flatten().to_numpy()
    vectors[table["id"].to_numpy()] = flat.reshape(-1, width)
    return vectors
