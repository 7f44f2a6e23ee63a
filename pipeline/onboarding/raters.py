"""The rating models that suit a log's size, so that a first run takes minutes."""

from typing import Any

from pipeline.models.registry import model_class, rating_form
from pipeline.onboarding.shape import SECONDS, Shape, trials_within

# Rough seconds on one core for each rating: of one Gibbs sweep, and of one epoch of the graph.
_SWEEP, _GRAPH_EPOCH = 2e-7, 5e-6
_FEWEST_EPOCHS = 8


def rating_variants(shape: Shape, models: list[str]) -> dict[str, dict[str, Any]]:
    """A ranker's name stands for its rating form. With no `models`, those that suit are chosen."""
    suits = {
        "bayesian-fm": _SWEEP * shape.events * 10 * _FEWEST_EPOCHS <= 3 * SECONDS,
        "als": True,
        "item-knn": _fit_seconds("item-knn-rating", shape) <= SECONDS,
        "biases": True,
        "item-mean": True,
    }
    forms = {name: rating_form(name) for name in models or filter(suits.get, suits)}
    return {name: {"model": form, **sized_rater(form, shape)} for name, form in forms.items()}


def sized_rater(name: str, shape: Shape) -> dict[str, Any]:
    model = model_class(name)
    if name in ("bayesian-fm", "gat-rating"):
        usual = {key: field.default for key, field in model.model_fields.items()}
        epoch = shape.events * (_SWEEP * usual["sweeps"] if "sweeps" in usual else _GRAPH_EPOCH)
        if epoch * usual["epochs"] * usual.get("chains", 1) <= SECONDS:
            return {}
        epochs = min(usual["epochs"], max(_FEWEST_EPOCHS, int(SECONDS / epoch)))
        return {"settings": {"epochs": epochs} | ({"chains": 1} if "chains" in usual else {})}
    # The gate's baseline is the plain item mean.
    if not model.search_space or name == "item-mean":
        return {}
    return trials_within(_fit_seconds(name, shape))


def _fit_seconds(name: str, shape: Shape) -> float:
    return {
        "biases": 3e-7 * shape.events,
        "item-knn-rating": 4e-8 * shape.pairs,
        "user-knn-rating": 4e-8 * shape.user_pairs,
        "naive-bayes-rating": 8e-8 * shape.pairs + 15 * shape.scoring,
        "svr": 1e-5 * shape.events,
        "mlp": 2e-5 * shape.events,
    }.get(name, 4e-6 * shape.events)
