"""The three fits of a recipe: on the training events, with the validation events, and on all.

Each is made by Spark if that is the engine and it can fit the model, and otherwise here.
"""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from pipeline.data.descriptions import Metadata
from pipeline.data.events import merged
from pipeline.data.stored import is_learned_from, read_parts
from pipeline.files import read_json
from pipeline.fitting import Fitter, Fitting
from pipeline.holdout import Holdout, Validator
from pipeline.models.recipe import Recipe
from pipeline.stages import paths
from pipeline.stages.exchange import on_spark, param
from pipeline.training import Training
from pipeline.tuning.outcome import Tuning

if TYPE_CHECKING:
    from pipeline.spark.holdout import SparkHoldout

BEFORE_TEST = paths.events_of("train"), paths.events_of("validation")


def metadata() -> Metadata:
    items, users = map(pd.read_parquet, (paths.ITEMS, paths.USERS))
    timezone = param("data").get("timezone", Metadata.timezone)
    return Metadata(items, users, paths.TEXT_VECTORS, timezone)


def training() -> Training:
    return Training.parse(param("training"))


def validator_for(model: str) -> Validator:
    return spark_holdout("validation") if on_spark(model) else holdout_here(model)


def fitter_for(model: str, *files: Path) -> Fitting:
    if not on_spark(model):
        return fitter_here(model, *files)
    from pipeline.spark.fitting import SparkFitter
    from pipeline.stages import cluster

    events = cluster.as_one(*files)
    return SparkFitter(events, training(), metadata(), cluster.settings().stored_events)


def holdout_here(model: str) -> Holdout:
    train, validation = tables_here(model, *BEFORE_TEST)
    return Holdout(train, validation, negatives_here(model, "validation"), training(), metadata())


def fitter_here(model: str, *files: Path) -> Fitter:
    parts = tables_here(model, *files)
    return Fitter(merged(*parts) if len(files) > 1 else parts.pop(), training(), metadata())


def tables_here(model: str, *files: Path) -> list[pd.DataFrame]:
    if not on_spark():
        return read_parts(*files, wanted=is_learned_from)
    from pipeline.stages import cluster

    return cluster.on_one_machine(model, *files)


def negatives_here(model: str, part: paths.Part) -> pd.DataFrame:
    file = paths.negatives_of(part)
    return tables_here(model, file)[0] if file.is_dir() else pd.read_parquet(file)


@cache
def spark_holdout(part: paths.Part) -> SparkHoldout:
    from pipeline.spark.holdout import SparkHoldout
    from pipeline.spark.splits import held_out
    from pipeline.stages import cluster

    parts = cluster.parts_of_the_split("train", "validation", part)
    if param("task") == "rank":
        parts |= cluster.read(negatives=paths.negatives_of(part))
    return SparkHoldout(held_out(parts, part).kept(), training(), metadata())


def tuning_of(name: str) -> Tuning:
    return Tuning.parse(read_json(paths.VariantPaths(name).tuning))


def holder_of(recipe: Recipe, names: Iterable[str]) -> str | None:
    """The first of these variants to have the recipe."""
    return next((name for name in names if tuning_of(name).recipe == recipe), None)
