"""The models by name. Each is imported only when it is asked for."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pipeline.errors import RecmillError, unknown

if TYPE_CHECKING:
    from pipeline.models.base import Model

BLEND = "blend"
RANKERS = {
    "popularity": "pipeline.models.popularity:Popularity",
    "buy-again": "pipeline.models.buy_again:BuyAgain",
    "genre": "pipeline.models.genre:Genre",
    "naive-bayes": "pipeline.models.naive_bayes:NaiveBayes",
    "item-knn": "pipeline.models.item_knn:ItemKnn",
    "user-knn": "pipeline.models.user_knn:UserKnn",
    "ease": "pipeline.models.ease:Ease",
    "gf-cf": "pipeline.models.gf_cf:GfCf",
    "als": "pipeline.models.als:Als",
    "mf": "pipeline.models.mf:MatrixFactorization",
    "lightgcn": "pipeline.models.lightgcn:LightGcn",
    "jncf": "pipeline.models.jncf:Jncf",
    "two-tower": "pipeline.models.two_tower:TwoTower",
    "fm": "pipeline.models.fm:FactorizationMachine",
    "fm-gcn": "pipeline.models.fm_gcn:GcnFactorizationMachine",
    "fm-gat": "pipeline.models.fm_gat:GatFactorizationMachine",
    "nfm": "pipeline.models.nfm:NeuralFactorizationMachine",
    "sasrec": "pipeline.models.sasrec:SasRec",
    "text": "pipeline.models.text:Text",
    BLEND: "pipeline.models.blend:Blend",
}
RATERS = {
    "random": "pipeline.models.rating.baselines:Random",
    "global-mean": "pipeline.models.rating.baselines:GlobalMean",
    "item-mean": "pipeline.models.rating.baselines:ItemMean",
    "biases": "pipeline.models.rating.baselines:UserAndItemBiases",
    "genre-rating": "pipeline.models.rating.genre:GenreRating",
    "naive-bayes-rating": "pipeline.models.rating.naive_bayes:NaiveBayesRating",
    "item-knn-rating": "pipeline.models.rating.knn:ItemKnnRating",
    "user-knn-rating": "pipeline.models.rating.knn:UserKnnRating",
    "als-rating": "pipeline.models.rating.als:AlsRating",
    "mf-rating": "pipeline.models.rating.mf:MfRating",
    "linear": "pipeline.models.rating.regressors:Linear",
    "svr": "pipeline.models.rating.regressors:Svr",
    "mlp": "pipeline.models.rating.regressors:Mlp",
    "gat-rating": "pipeline.models.rating.gat:GatRating",
    "bayesian-fm": "pipeline.models.rating.bayesian_fm:BayesianFm",
    "surprise": "pipeline.models.rating.surprise:Surprise",
}
MODELS = RANKERS | RATERS
# How those that need no one machine are fitted under `engine: spark`.
ON_SPARK = {
    "popularity": "pipeline.spark.models.counts:popularity",
    "genre": "pipeline.spark.models.counts:genre",
    "item-knn": "pipeline.spark.models.neighbours:item_knn",
    "als": "pipeline.spark.models.als:implicit",
    "global-mean": "pipeline.spark.models.ratings:biases",
    "item-mean": "pipeline.spark.models.ratings:biases",
    "biases": "pipeline.spark.models.ratings:biases",
    "genre-rating": "pipeline.spark.models.rating_means:genre",
    "item-knn-rating": "pipeline.spark.models.rating_means:item_knn",
    "als-rating": "pipeline.spark.models.als:explicit",
}


def rating_form(name: str) -> str:
    """The rating model that goes by a ranker's name, if there is one."""
    return f"{name}-rating" if f"{name}-rating" in RATERS else name


def model_class(name: str) -> "type[Model]":
    if name not in MODELS:
        raise RecmillError(unknown("model", name, MODELS))
    return imported(MODELS[name])


def imported(place: str) -> Any:
    module, _, attribute = place.partition(":")
    return getattr(import_module(module), attribute)
