"""Fit and save every model on generated data, and record its results in `expected.json`."""

import json
from contextlib import chdir
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import pipeline
from pipeline.models.registry import MODELS, RATERS, model_class

from .calls import record_call

USER_COUNT = 24
ITEM_COUNT = 18
GENRES = ["Tea", "Tools", "Toys"]
START_TIME = 1_700_000_000
# Relative, because a saved model stores its encoder's path.
ENCODER_PATH = "encoder"

FAST_SETTINGS = {"epochs": 3, "batches_per_epoch": 2, "factors": 4, "hidden": [4], "rank": 4}
REQUEST_CONTEXT = {"device": "phone", "time.hour": "9", "time.weekday": "friday"}
ALL_CONTEXT_FIELDS = [
    *REQUEST_CONTEXT,
    "previous_event.device",
    "previous_item",
    "previous_item_2",
    "previous_item.genre",
    "play_count",
]
RETRIEVERS = [
    {"model": "ease", "settings": {"recency": 1}},
    {"model": "als", "settings": {"factors": 4}},
    {"model": "fm", "settings": {"factors": 4, "epochs": 3, "context": ["time.hour"]}},
]
# By fixture name: the model, and the settings that store fields which its defaults do not.
VARIANTS = {name: (name, {}) for name in MODELS} | {
    "text": ("text", {"encoder": ENCODER_PATH}),
    "sasrec": ("sasrec", {"length": 6, "blocks": 1}),
    "blend": ("blend", {"retrievers": RETRIEVERS, "trees": 8, "leaf_size": 5}),
    "blend-no-trees": ("blend", {"trees": 0}),
    "fm-context": ("fm", {"context": ALL_CONTEXT_FIELDS, "features": True}),
    "fm-no-user": ("fm", {"user": False}),
    "fm-gcn-context": ("fm-gcn", {"context": list(REQUEST_CONTEXT)}),
    "two-tower-text": ("two-tower", {"encoder": ENCODER_PATH}),
    "als-repeats": ("als", {"repeats": True}),
    "ease-filtered": ("ease", {"min_rating": 3, "min_user_events": 5, "recency": 1}),
    "popularity-half-life": ("popularity", {"half_life": 2}),
    "gat-rating-cosine": ("gat-rating", {"decoder": "cosine"}),
    "surprise": ("surprise", {"options": {"n_factors": 4}}),
    "surprise-knn": ("surprise", {"algorithm": "knn-means"}),
    "surprise-ranker": ("surprise", {"algorithm": "baseline", "negatives": 2}),
}


def freeze_models(output_directory):
    calls = {}
    with TemporaryDirectory() as working_directory, chdir(working_directory):
        save_encoder()
        for name, (model_name, settings) in VARIANTS.items():
            fit_model(model_name, settings).save(output_directory / name)
            model = pipeline.load(output_directory / name)
            calls[name] = record_lists(model)
            if model_name in RATERS and not settings.get("negatives"):
                calls[name].append(record_ratings(model))
    (output_directory / "expected.json").write_text(json.dumps(calls))


def fit_model(model_name, settings):
    field_names = model_class(model_name).model_fields
    defaults = {key: value for key, value in FAST_SETTINGS.items() if key in field_names}
    metadata = {"items": make_items(), "users": make_users()}
    return pipeline.fit(make_events(), model_name, threads=1, **metadata, **defaults | settings)


def make_events():
    """Return rated events with repeats, baskets and guests. A user prefers one genre."""
    rng = np.random.default_rng(0)
    rows = []
    for user in range(USER_COUNT):
        is_preferred = np.arange(ITEM_COUNT) % len(GENRES) == user % len(GENRES)
        weights = np.where(is_preferred, 5, 1)
        items = rng.choice(ITEM_COUNT, rng.integers(6, 14), p=weights / weights.sum())
        hours = rng.choice([0, 11, 24, 35], len(items)).cumsum()
        ratings = 1 + 2 * is_preferred[items] + rng.integers(3, size=len(items))
        for item, hour, rating in zip(items, hours, ratings, strict=True):
            rows.append((f"u{user}", f"i{item}", START_TIME + 3600 * hour, rating))
    rows += [(None, "i0", START_TIME, 5), (None, "i4", START_TIME, 4)]
    events = pd.DataFrame(rows, columns=["user", "item", "time", "rating"])
    return events.assign(
        weight=rng.integers(1, 4, len(events)), device=rng.choice(["phone", "tv"], len(events))
    )


def make_items():
    """The last item has no events."""
    indices = range(ITEM_COUNT + 1)
    genres = [GENRES[index % len(GENRES)] for index in indices]
    return pd.DataFrame(
        {
            "item": [f"i{index}" for index in indices],
            "title": [f"{genre} {index}" for index, genre in enumerate(genres)],
            "genre": genres,
            "price": [5.0 + index for index in indices],
        }
    )


def make_users():
    indices = range(USER_COUNT)
    return pd.DataFrame(
        {"user": [f"u{index}" for index in indices], "plan": ["free", "paid"] * (USER_COUNT // 2)}
    )


def save_encoder():
    """Save a sentence-transformers model with a random vector for each word of the titles."""
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding
    from tokenizers import Tokenizer, models, pre_tokenizers

    words = ["[UNK]", *GENRES, *map(str, range(ITEM_COUNT + 1))]
    tokenizer = Tokenizer(models.WordLevel({word: n for n, word in enumerate(words)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    vectors = np.random.default_rng(0).normal(size=(len(words), 6)).astype(np.float32)
    SentenceTransformer(modules=[StaticEmbedding(tokenizer, vectors)]).save(ENCODER_PATH)


def record_lists(model):
    """Each list is complete, so that items which tie cannot fall on either side of `k`."""
    k = ITEM_COUNT + 1
    # Time fields are always passed: their default depends on when the request is made.
    context = {
        key: REQUEST_CONTEXT[key] for key in REQUEST_CONTEXT if key in model.contents.context
    }
    requests = [
        {"user": "u1"},
        {"user": "u2", "history": ["i7"]},
        {"history": ["i3", "i6", "i5"]},
        {"genres": ["Toys"]},
        {"user": "unknown"},
        {"user": "u3", "exclude": ["i1"], "where": {"genre": "Tools", "price": {"min": 7}}},
    ]
    calls = [record_call(model, "recommend", k=k, context=context, **row) for row in requests]
    candidates = ["i1", "i2", "i3", "i17"]
    calls.append(record_call(model, "rank", candidates=candidates, user="u4", context=context))
    if "time.hour" not in context:
        calls.append(record_call(model, "similar", item="i2", k=k))
        calls.append(record_call(model, "recommend_all", k=k, where={"price": {"max": 6}}))
    return calls


def record_ratings(model):
    pairs = [
        {"user": user, "item": item, "time": START_TIME + 86_400}
        for user in ("u1", "u2", "unknown")
        for item in ("i1", "i5", f"i{ITEM_COUNT}", "unknown")
    ]
    return record_call(model, "predict", pairs=pairs)
