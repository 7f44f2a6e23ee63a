"""A small fitted shop, with titles that would do harm as markup or formulas."""

from dataclasses import replace
from functools import cache

import pipeline
from pipeline.recommender import Recommender
from tests.logs import shop_items, shop_log

HOSTILE = '<img src=x onerror="document.title=1"> Tea & <b>biscuits</b>'
TITLES = {
    "i0": HOSTILE,
    "i1": "=1+1",
    "i20": "Amélie",
    "i21": "Matrix, The (1999)",
    "i22": "Star Wars (1977)",
}


def items():
    table = shop_items().assign(price=lambda items: items.index)
    return table.assign(title=table["item"].map(TITLES).fillna(table["title"]))


@cache
def shop(model="ease", version="1", **settings):
    contents = pipeline.fit(shop_log(), model, items=items(), threads=1, **settings).contents
    label = {"name": "shop", "version": version, "variant": model, "data_hash": "abc"}
    return Recommender(replace(contents, about=contents.about | label))
