"""The smoke test that a model passes before it is registered, and again before it is served."""

from functools import partial

import numpy as np
import pandas as pd

from pipeline.data.context import CLOCK_FIELDS
from pipeline.errors import RecmillError
from pipeline.recommender import Recommender

_USERS = 20


def smoke_test(model: Recommender) -> np.ndarray:
    """Ask it a few things on each path. Gives its answers' numbers, to compare two copies by."""
    users, item = model.contents.users.ids[:_USERS], model.contents.items.ids[0]
    # A fixed value, so that two copies agree even if the hour changes between their tests.
    clock = {field: "" for field in CLOCK_FIELDS if field in model.contents.context}
    recommend = partial(model.recommend, context=clock)
    try:
        answers = [*map(recommend, users), recommend(history=[item]), recommend()]
        numbers = [suggestion.score for answer in answers for suggestion in answer]
        if model.rates:
            numbers += model.predict(pd.DataFrame({"user": [*users, None], "item": item}))[
                "rating"
            ].tolist()
        # A score that is no number would only be missing from the lists.
        first = model.returning_users()[:_USERS]
        has_gaps = any(np.isnan(model.score(first[n : n + 1])[0]).any() for n in range(len(first)))
    except (LookupError, TypeError, ValueError) as error:
        raise RecmillError(f"the model failed its smoke test: {error!r}") from None
    if has_gaps or not np.isfinite(numbers).all():
        raise RecmillError("the model failed its smoke test: some of its scores are not numbers")
    if not answers[-1]:
        raise RecmillError("the model failed its smoke test: it recommends nothing")
    return np.array(numbers)
