"""The variants that suit a log's size and columns, so that a first run takes minutes."""

import math
from typing import Any

from pipeline.evaluation.names import HEADLINE, Task
from pipeline.models.registry import BLEND, RATERS, model_class
from pipeline.onboarding.habits import Finding
from pipeline.onboarding.raters import rating_variants, sized_rater
from pipeline.onboarding.shape import SECONDS, Shape, trials_within

_FEWEST_EPOCHS = 5
_EASE_MOST_ITEMS, _SOFTMAX_MOST_ITEMS, _GF_CF_MOST_ITEMS = 12_000, 12_000, 500_000
_NETWORK_MOST_EVENTS, _BLEND_MOST_CELLS = 2_000_000, 2e9
_BATCH_EVENTS = 4096
# The blend knows popularity without it, and item-kNN adds little to the others.
_NO_RETRIEVERS = ("popularity", "item-knn")


def choose_variants(
    shape: Shape, task: Task, models: list[str] | None, repeats: bool, has_context: bool
) -> Finding:
    """`models` are those that the user asked for, which are only sized to the data."""
    names = [name for name in models or () if name != BLEND and model_class(name)]
    if task == "rate":
        variants = rating_variants(shape, names)
        # Negatives are for ranking.
        settings = {"gate.metric": HEADLINE[task], "evaluation.negatives": 0}
        refused = {"retrievers": list(variants)} if BLEND in (models or ()) else {}
        return Finding(
            "variants", _listed(variants), {"variants": variants, BLEND: refused, **settings}
        )
    names = names or _suitable(shape, repeats, has_context)
    variants = {name: {"model": name, **_sized(name, shape)} for name in names}

    retrievers = names if models else []
    if models in (None, [BLEND]):
        retrievers = [name for name in names if name not in _NO_RETRIEVERS]
    is_quick = shape.users * shape.items <= _BLEND_MOST_CELLS and len(retrievers) > 1
    blend = {"retrievers": retrievers} if (BLEND in models if models else is_quick) else {}
    text = _listed(variants) + (f"; a blend of {', '.join(retrievers)}" if blend else "")
    return Finding("variants", text, {"variants": variants, BLEND: blend})


def _listed(variants: dict[str, dict[str, Any]]) -> str:
    return ", ".join(
        name + (f" ({variant['trials']} trials)" if "trials" in variant else "")
        for name, variant in variants.items()
    )


def _suitable(shape: Shape, repeats: bool, has_context: bool) -> list[str]:
    is_small = shape.events <= _NETWORK_MOST_EVENTS
    suits = {
        "sasrec": is_small and shape.has_order,
        # No other model reads context.
        "fm": is_small and has_context,
        "ease": shape.items <= _EASE_MOST_ITEMS,
        "gf-cf": shape.items <= _GF_CF_MOST_ITEMS,
        "als": True,
        "buy-again": repeats,
        "item-knn": True,
        "popularity": True,
    }
    return [name for name in suits if suits[name]]


def _sized(name: str, shape: Shape) -> dict[str, Any]:
    fields = model_class(name).model_fields
    if name == "surprise" and not shape.has_ratings:
        return {"settings": {"negatives": 1}}
    if name in RATERS:
        return sized_rater(name, shape)
    if "loss" in fields:
        return {"settings": settings} if (settings := _network_settings(name, shape)) else {}
    fit = {
        "ease": 1.2e-11 * shape.items**3 + 2e-9 * shape.pairs + 4e-10 * shape.events * shape.items,
        "gf-cf": 3e-9 * shape.pairs + 2e-6 * shape.events + 1.5e-4 * shape.items + shape.scoring,
        "als": 15 * (3e-7 * shape.events + shape.scoring),
        "mf": 40 * (2e-7 * shape.events + shape.scoring),
        "item-knn": 2e-9 * shape.pairs + 1e-6 * shape.events,
        "popularity": 0 if shape.has_dates else math.inf,
    }.get(name, 3e-8 * shape.pairs)
    sized: dict[str, Any] = trials_within(fit + shape.scoring)
    # Without an order, recency does nothing, and is fixed so that no trial is spent on it.
    if "recency" in fields and name not in ("buy-again", "mf") and not (shape.has_order and sized):
        sized = {"settings": {"recency": int(shape.has_order)}, **sized}
    return sized


def _network_settings(name: str, shape: Shape) -> dict[str, Any]:
    fields, settings = model_class(name).model_fields, dict[str, Any]()
    columns = shape.items
    if shape.items > _SOFTMAX_MOST_ITEMS and fields["loss"].default == "softmax":
        settings["loss"], columns = "in-batch", _BATCH_EVENTS
    if "batches_per_epoch" in fields and shape.events > 64 * _BATCH_EVENTS:
        settings["batches_per_epoch"] = math.ceil(shape.events / _BATCH_EVENTS / 2)
    epoch = shape.events * (1e-5 * (name == "sasrec") + 2.5e-9 * columns) + shape.scoring
    if (epochs := max(_FEWEST_EPOCHS, int(1.5 * SECONDS / epoch))) < fields["epochs"].default:
        settings["epochs"] = epochs
    return settings
