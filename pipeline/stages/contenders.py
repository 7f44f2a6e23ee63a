"""Test results on the current split for the recipes that the gate compares."""

import pandas as pd

from pipeline.files import digest, read_json, write_json
from pipeline.imports import fingerprint, recipe_fingerprints
from pipeline.models.recipe import Recipe
from pipeline.release.gate import Contender
from pipeline.stages import paths
from pipeline.stages.blend_fits import learned
from pipeline.stages.evaluate import on_test_events
from pipeline.stages.exchange import contestants, param, say
from pipeline.stages.fits import BEFORE_TEST, fitter_for, holder_of, validator_for
from pipeline.stages.tune import tuned
from pipeline.tuning.variant import Variant


def of_variant(name: str) -> Contender:
    files = paths.VariantPaths(name)
    result = read_json(files.result)
    return Contender(
        name=name,
        recipe=result["recipe"],
        settled=read_json(files.tuning)["settled"],
        scores={metric: score["value"] for metric, score in result["metrics"].items()},
        per_user=pd.read_parquet(files.per_user)[param("gate", "metric")].tolist(),
    )


def of_recipe(name: str, recipe: Recipe) -> Contender:
    """From a variant with this recipe, or from the last gate on this split, or by fitting it."""
    if variant := holder_of(recipe, sorted(contestants(), key=lambda variant: variant != name)):
        return of_variant(variant)
    remembered = read_json(paths.CONTENDERS) if paths.CONTENDERS.exists() else {}
    if found := remembered.get(_key(recipe)):
        return Contender.parse(found)
    say(f"fitting the recipe of {name} on this split")
    if recipe.parts:
        tuning, recommender = learned(Variant.parse(recipe.model_dump()))
    else:
        tuning = tuned(name, Variant.parse(recipe.model_dump()), validator_for(recipe.model))[0]
        recommender = fitter_for(recipe.model, *BEFORE_TEST).fit(recipe, *tuning.settled.epochs)
    report = on_test_events(recommender)
    return Contender(
        name=name,
        recipe=recipe,
        settled=tuning.settled,
        scores=report.scores,
        per_user=report.per_user[param("gate", "metric")].tolist(),
    )


def remember(*contenders: Contender) -> None:
    """So that the next gate on this split need not fit a recipe whose variant is gone."""
    write_json(
        paths.CONTENDERS, {_key(each.recipe): each.model_dump(mode="json") for each in contenders}
    )


def _key(recipe: Recipe) -> str:
    return digest(
        recipe.model_dump(),
        [param("training"), param("evaluation"), param("gate", "metric")],
        read_json(paths.CODE)["engine"]["models"],
        paths.PROTOCOL,
        [fingerprint(__name__), *recipe_fingerprints(recipe)],
    )
