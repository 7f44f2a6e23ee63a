"""The body of `pipeline.fit` and `add_items`: DataFrames and settings in, with no project."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from pipeline.cores import usable_cores
from pipeline.data.descriptions import Metadata, filterable
from pipeline.data.events import Ties
from pipeline.data.feedback import with_every_rating
from pipeline.data.frames import from_table, metadata_from_table
from pipeline.data.leakage import check_leakage, count_context_values, measure_item_dependence
from pipeline.data.text import phrases
from pipeline.data.vocabulary import UNKNOWN
from pipeline.errors import RecmillError, unknown
from pipeline.fitting import Fitter
from pipeline.models.encoder import Encoder
from pipeline.models.recipe import Recipe
from pipeline.models.registry import model_class
from pipeline.models.scorers.content import TextMatch
from pipeline.recommender import Recommender
from pipeline.training import Training


class _CallOptions(Training):
    ties: Ties = "basket"
    min_rating: float | None = None
    trusted_context: list[str] = Field(default_factory=list)


def fit_table(
    table: pd.DataFrame,
    model: str,
    items: pd.DataFrame | None,
    users: pd.DataFrame | None,
    settings: dict[str, Any],
) -> Recommender:
    own, shared = model_class(model).model_fields, _CallOptions.model_fields.keys() - {"patience"}
    for name in settings.keys() - own.keys() - shared:
        raise RecmillError(unknown(f"setting of {model}", name, [*own, *sorted(shared)]))
    given = {name: settings[name] for name in settings.keys() & shared}
    recipe = Recipe.of(model, {name: settings[name] for name in settings.keys() - shared})
    usual = {"threads": usable_cores(), "repeats": "repeats" in recipe.build().wants()}
    options = _CallOptions.parse(usual | given)
    parts = [part.settings for part in recipe.with_parts]
    context = list(dict.fromkeys(name for part in parts for name in part.get("context") or ()))
    events = from_table(table, options.ties, context, options.min_rating)
    dependence = measure_item_dependence(count_context_values(events))
    check_leakage(dependence, options.trusted_context, "trusted_context")
    if recipe.build().rates() and options.min_rating is None:
        events = with_every_rating(events)
    tables = {"item": items, "user": users}
    described = {
        f"{side}s": metadata_from_table(t, side) for side, t in tables.items() if t is not None
    }
    return Fitter(events, options, Metadata(**described)).fit(recipe)


def with_items(recommender: Recommender, items: pd.DataFrame) -> Recommender:
    contents, own = recommender.contents, recommender.contents.own_route
    if not isinstance(own.scorer, TextMatch):
        raise RecmillError(f"only a text model takes new items; fit {own.source} again")
    table = metadata_from_table(items, "item")
    table = table[contents.items.encode_column(table["item"]) == UNKNOWN]
    if table.empty:
        return recommender
    encoder = Encoder(own.scorer.space.encoder, Training(threads=usable_cores()).runtime())
    scorer = own.scorer.extended(encoder(phrases(table)))
    more = replace(
        contents,
        routes=[replace(own, scorer=scorer) if each is own else each for each in contents.routes],
        items=contents.items.extended(table["item"]),
        titles=np.append(contents.titles, table["title"].to_numpy(object, na_value=None)),
        attributes=pd.concat(
            [contents.attributes, filterable(table).reindex(columns=contents.attributes.columns)],
            ignore_index=True,
        ).astype(contents.attributes.dtypes),
    )
    return Recommender(more)
