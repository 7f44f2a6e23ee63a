"""Settings for a file about items or users, from its columns' names and content."""

import re
from typing import Any

import pandas as pd

from pipeline.data.reading.numbers import as_numbers
from pipeline.data.reading.tables import unnamed
from pipeline.onboarding.headers import AVAILABILITY, ROLES, TITLES, named_like, usual

_CATEGORICAL = re.compile(r"categor|genre|class|tag|brand|type|gender|countr|author|zip|post")
_OF_NO_USE = re.compile(r"url|image|link|path|mail|phone|address|password|date|name$|[a-z]id$|^id$")


def describe(cells: pd.DataFrame, side: str, event_column: str, known: pd.Series) -> dict[str, Any]:
    """`known` are the ids that the events have, in their column `event_column`."""
    cells = cells.loc[:, ~cells.columns.duplicated(keep=False)]
    tiers = [[usual(event_column)], ["id"], *ROLES[side]]
    likely = [name for tier in named_like(tiers, list(cells)) for name in tier]
    matches = {
        name: known.isin(cells[name].str.removesuffix(".0")).sum() + known.isin(cells[name]).sum()
        for name in [*likely, *cells]
    }
    key = next((name for name in likely if matches[name]), max(matches, key=lambda n: matches[n]))
    # What changes by the hour must stay out of the model, or each change would retrain it.
    passing = [name for tier in named_like(AVAILABILITY, list(cells)) for name in tier]
    others = [name for name in cells if name not in (key, *passing)]

    settings: dict[str, Any] = {"id": key}
    titles = named_like(TITLES, others) or [[name] for name in others if name == unnamed(1)]
    if side == "item" and titles:
        settings["title"] = others.pop(others.index(titles[0][0]))
    for name in others:
        if kind := _kind(name, cells[name].dropna()):
            settings.setdefault(kind, []).append(name)
    if any(name.endswith(":token_seq") for name in settings.get("categories", ())):
        settings["category_separator"] = " "
    return settings


def _kind(name: str, values: pd.Series) -> str | None:
    if values.empty:
        return None
    if _CATEGORICAL.search(usual(name)):
        return "categories"
    if _OF_NO_USE.search(usual(name)):
        return None
    if as_numbers(values, ".").count() > 0.8 * len(values):
        return "numbers"
    if values.nunique() <= 0.2 * len(values) or values.str.contains("|", regex=False).mean() > 0.2:
        return "categories"
    return "text" if values.str.contains(" ").mean() > 0.5 else None
