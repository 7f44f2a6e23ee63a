"""recmill: from an interaction log to a validated, tuned, gated and served recommender."""

# Every command and stage passes through this file, so it imports nothing until it is called.
from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pipeline.errors import RecmillError

if TYPE_CHECKING:
    from os import PathLike

    import pandas as pd

    from pipeline.recommender import Recommender

__all__ = ["RecmillError", "add_items", "champion", "fit", "load"]


def fit(
    events: pd.DataFrame,
    model: str,
    *,
    items: pd.DataFrame | None = None,
    users: pd.DataFrame | None = None,
    **settings: Any,
) -> Recommender:
    """Fit `model` on a table of `user`, `item` and, optionally, `time`, `rating` and `weight`.

    `items` and `users` are metadata, with ids in the columns `item` and `user`.
    `settings` are the model's own, plus `seed`, `threads`, `device`, `repeats`, `ties`,
    `min_rating`, `min_user_events`, `min_item_events` and `trusted_context`.
    """
    from pipeline.notebook import fit_table

    return fit_table(events, model, items, users, settings)


def add_items(model: Recommender, items: pd.DataFrame) -> Recommender:
    """A copy of a `text` model that can also recommend these items. Nothing is trained."""
    from pipeline.notebook import with_items

    return with_items(model, items)


def load(path: str | PathLike[str], device: str = "cpu") -> Recommender:
    """Open a model folder that `save` or a run wrote. `recommend_all` works on `device`."""
    from pipeline.recommender import Recommender

    if device == "cpu":
        return Recommender.load(path)
    # A Bento holds this file, and not that one.
    from pipeline.models.machines import machine_for

    return Recommender.load(path).on(machine_for(device))


def champion(project: str | PathLike[str] = ".") -> Recommender:
    """A project's champion, less the items that are now blocked or unavailable."""
    from pathlib import Path

    from pipeline.deployed import champion_with_rules
    from pipeline.project import root_of
    from pipeline.release.sync import synchronize_or_warn

    synchronize_or_warn(root_of(Path(project)))
    return champion_with_rules(project)
