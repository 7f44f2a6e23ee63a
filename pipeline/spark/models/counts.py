"""The models that need only how often each item occurs."""

import numpy as np
import pandas as pd

from pipeline.data.corpus import Corpus
from pipeline.data.timeline import newest_plausible
from pipeline.models.genre import Genre
from pipeline.models.popularity import Popularity, ages, dated, faded_counts, foresees_best
from pipeline.models.scorers.content import Genres
from pipeline.models.scorers.counts import ItemScores
from pipeline.spark.buckets import Tables
from pipeline.spark.corpus import SpreadCorpus
from pipeline.spark.timeline import STRETCH, newest_in, stretches


def genre(model: Genre, corpus: SpreadCorpus) -> Genres:
    return model.scorer(corpus.about_items, popularity(Popularity(), corpus).scores)


def popularity(model: Popularity, corpus: SpreadCorpus) -> ItemScores:
    repeats = corpus.training.repeats
    newest, half_life = _fading(model, corpus) if model.half_life else (0, None)

    def counted(_: int, own: Corpus) -> dict[str, np.ndarray]:
        events = own.interactions
        if half_life is None or events.times is None:
            return {"counts": Popularity().counts(events, repeats)}
        items, times = dated(events, repeats)
        days = ages(times, newest) if len(times) else times
        return {"counts": faded_counts(items, days, half_life, events.n_items)}

    return ItemScores(corpus.by_item(counted)["counts"][: corpus.n_items].astype(np.float32))


def _fading(model: Popularity, corpus: SpreadCorpus) -> tuple[float, float | None]:
    """The newest time, and the half-life. For `auto`, that is the one that most buckets find."""
    repeats, is_auto = corpus.training.repeats, model.half_life == "auto"

    def timed(_: int, own: Corpus) -> Tables:
        if own.interactions.times is None:
            return {}
        items, times = dated(own.interactions, repeats)
        told = {"times": stretches(times)}
        if is_auto and len(times):
            best = foresees_best(items, ages(times, newest_plausible(times)))
            told["votes"] = pd.DataFrame({"half_life": [best or 0], "events": len(times)})
        return told

    found = corpus.each(timed).totals(STRETCH, "half_life")
    if not found:
        return 0, None
    if isinstance(model.half_life, float):
        return newest_in(found["times"]), model.half_life
    return newest_in(found["times"]), found["votes"].set_index("half_life")[
        "events"
    ].idxmax() or None
