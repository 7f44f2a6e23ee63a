"""What validation decided about a variant."""

from typing import Any

from pipeline.fitting import Point
from pipeline.models.recipe import Recipe
from pipeline.models.scorers.blended import Ranker
from pipeline.strict import Strict


class Settled(Strict):
    """What every refit of a recipe keeps: its epochs, or a blend's ranker and its retrievers'."""

    epochs: list[int]
    ranker: Ranker | None = None


class Tuning(Strict):
    recipe: Recipe
    settled: Settled
    curve: list[Point]
    trials: list[dict[str, Any]]
    importances: dict[str, float]
