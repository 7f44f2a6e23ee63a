"""The rating models that average what a user's other ratings leave unexplained."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from scipy import sparse

from pipeline.data.corpus import Corpus
from pipeline.data.ratings import Ratings
from pipeline.errors import RecmillError
from pipeline.models.rating.base import residuals
from pipeline.models.rating.genre import GenreRating, by_genre
from pipeline.models.rating.knn import ItemKnnRating
from pipeline.models.scorers.estimates import NeighbourMeans
from pipeline.models.scorers.rated import Biases, Rated
from pipeline.spark.buckets import Slice
from pipeline.spark.corpus import SpreadCorpus
from pipeline.spark.models.matrices import as_table, stacked
from pipeline.spark.models.neighbours import strongest_links
from pipeline.spark.models.ratings import Baseline, SpreadRatings

Matrices = tuple[sparse.csr_array, sparse.csr_array]

# `item-knn-rating` holds every one, and each task that scores it has a copy.
_MOST_RATINGS = 50_000_000


def genre(model: GenreRating, corpus: SpreadCorpus) -> Rated:
    ratings = SpreadRatings.of(model, corpus)
    shares, links = model.shares_and_links(corpus.about_items, corpus.n_items)
    sums, counts = _of_all_users(
        corpus, ratings.baseline, partial(by_genre, shares=shares), shares.shape[1]
    )
    return ratings.around(NeighbourMeans(ratings.biases, sums, counts, links, False, model.damping))


def item_knn(model: ItemKnnRating, corpus: SpreadCorpus) -> Rated:
    if corpus.total("events") > _MOST_RATINGS:
        raise RecmillError(
            f"item-knn-rating holds every rating, and takes {_MOST_RATINGS:,} at most; "
            "als-rating has no such limit"
        )
    baseline = (ratings := SpreadRatings.of(model, corpus)).baseline
    runtime = replace(corpus.training.runtime(), repeats=False)
    links = strongest_links(
        corpus,
        lambda own: _by_item(*baseline.in_bucket(own))[0],
        model.neighbors,
        runtime,
        model.shrink,
    )
    left, counts = _of_all_users(corpus, baseline, _by_item, corpus.n_items)
    return ratings.around(model.scorer(ratings.biases, left, counts, links))


def _by_item(ratings: Ratings, biases: Biases) -> Matrices:
    return ratings.by_user(residuals(ratings, biases)), ratings.by_user()


def _of_all_users(
    corpus: SpreadCorpus,
    baseline: Baseline,
    matrices_of: Callable[[Ratings, Biases], Matrices],
    width: int,
) -> Matrices:
    def sliced(bucket: int, own: Corpus) -> Iterator[Slice]:
        for name, matrix in zip(
            ("sums", "counts"), matrices_of(*baseline.in_bucket(own)), strict=True
        ):
            yield Slice(bucket, name, 0, as_table(matrix))

    found = stacked(corpus.sliced(sliced, corpus.events.count).streamed(), width)
    return found["sums"], found["counts"]
