"""A blend on the current split, from the variants' files wherever they have its retrievers."""

from importlib import import_module

from pipeline.blending import BlendHoldout, blended, ranker_of
from pipeline.fitting import Fitter
from pipeline.hiding import hidden
from pipeline.holdout import Holdout
from pipeline.models.recipe import Recipe
from pipeline.models.registry import BLEND
from pipeline.models.scorers.base import Route
from pipeline.recommender import Recommender
from pipeline.stages import paths
from pipeline.stages.exchange import on_spark, param
from pipeline.stages.fits import BEFORE_TEST, fitter_here, holder_of, holdout_here, tuning_of
from pipeline.stages.tune import tuned
from pipeline.tuning.outcome import Settled, Tuning
from pipeline.tuning.variant import Variant


def learned(variant: Variant) -> tuple[Tuning, Recommender]:
    """What validation settled, and the model to score on the test events."""
    _load_lightgbm()
    holdout, fitter = holdout_here(BLEND), fitter_here(BLEND, *BEFORE_TEST)
    fits = [_both_fits(part, holdout, fitter) for part in variant.recipe().parts]
    epochs, first, refitted = map(list, zip(*fits, strict=True))
    tuning, validated = tuned(BLEND, variant, BlendHoldout(holdout, first))
    settled = Settled(epochs=epochs, ranker=(ranker := ranker_of(validated)))
    tuning = tuning.model_copy(update={"settled": settled})
    return tuning, blended(fitter, tuning.recipe, refitted, ranker)


def refitted_blend(fitter: Fitter, recipe: Recipe, settled: Settled) -> Recommender:
    """The retrievers are fitted anew, and the ranker stays as it is."""
    assert settled.ranker
    _load_lightgbm()
    parts = zip(recipe.parts, settled.epochs, strict=True)
    routes = [fitter.fit(part, epochs).contents.own_route for part, epochs in parts]
    return blended(fitter, recipe, routes, settled.ranker)


def _load_lightgbm() -> None:
    """Only a stage may load it so: in a user's process, it would then lack its estimators."""
    with hidden("sklearn"):
        import_module("lightgbm")


def _both_fits(recipe: Recipe, holdout: Holdout, fitter: Fitter) -> tuple[int, Route, Route]:
    # The blend is refitted on one machine, so it must learn from what one machine fits.
    if not on_spark(recipe.model) and (name := holder_of(recipe, param("variants"))):
        files, tuning = paths.VariantPaths(name), tuning_of(name)
        first, second = map(Recommender.load, (files.first_fit, files.model))
    else:
        tuning, first = tuned(recipe.model, Variant.parse(recipe.model_dump()), holdout)
        second = fitter.fit(recipe, *tuning.settled.epochs)
    return tuning.settled.epochs[0], first.contents.own_route, second.contents.own_route
