"""The groups of targets whose results are also given apart."""

import numpy as np

from pipeline.data.ragged import Ragged
from pipeline.evaluation.cases import Cases
from pipeline.recommender import Recommender
from pipeline.saved import Contents

BY_HISTORY = ("known_users", "history_only_users", "users_without_history")
BY_ACTIVITY = ("light_users", "medium_users", "heavy_users")
BY_POPULARITY = ("head_items", "middle_items", "tail_items", "new_items")
BY_REPEAT = ("repeats", "first_times")
BY_KNOWLEDGE = ("known_pairs", "only_user_known", "only_item_known", "neither_known")


def events_by_item(contents: Contents) -> np.ndarray:
    return np.bincount(contents.histories.values, minlength=len(contents.items))


def segments_of(
    recommender: Recommender, cases: Cases, item_events: np.ndarray
) -> dict[str, np.ndarray]:
    """Which targets belong to each."""
    contents, history = recommender.contents, cases.queries.history
    queries, items = cases.targets.pairs()
    known = recommender.is_fitted_user(cases.queries.users)[queries]
    lengths = history.lengths[queries]
    kinds = known, ~known & (lengths > 0), ~known & (lengths == 0)
    segments = dict(zip(BY_HISTORY, kinds, strict=True))
    segments |= _by_activity(history.lengths, lengths) | _by_popularity(item_events, items)

    if contents.repeats:
        is_repeat = _find_in_rows(history[queries], items)
        segments |= dict(zip(BY_REPEAT, (is_repeat, ~is_repeat), strict=True))
    return segments


def rating_segments(
    recommender: Recommender, users: np.ndarray, items: np.ndarray, item_events: np.ndarray
) -> dict[str, np.ndarray]:
    """Which pairs belong to each. Here, to be known is to have fitted events."""
    lengths = recommender.contents.histories.lookup(users).lengths
    by_popularity = _by_popularity(item_events, items)
    unknown = 2 * ~recommender.is_fitted_user(users) + by_popularity[BY_POPULARITY[-1]]
    segments = {name: unknown == number for number, name in enumerate(BY_KNOWLEDGE)}
    return segments | _by_activity(lengths, lengths) | by_popularity


def _find_in_rows(rows: Ragged, items: np.ndarray) -> np.ndarray:
    """Return whether each row holds its element of `items`, without expanding shared prefixes."""
    keys = np.sort((rows.values.astype(np.int64) << 32) + np.arange(len(rows.values)))
    offsets = items.astype(np.int64) << 32
    return keys.searchsorted(offsets + rows.starts) < keys.searchsorted(offsets + rows.ends)


def _by_activity(of_queries: np.ndarray, of_targets: np.ndarray) -> dict[str, np.ndarray]:
    """Thirds of the queries, by the length of their history."""
    activity = np.searchsorted(np.quantile(of_queries, [1 / 3, 2 / 3]), of_targets)
    return {name: activity == third for third, name in enumerate(BY_ACTIVITY)}


def _by_popularity(item_events: np.ndarray, items: np.ndarray) -> dict[str, np.ndarray]:
    """Thirds of the fitted events, from the commonest items down. Code -1 takes the last place."""
    counts = np.append(item_events, 0)
    order = np.argsort(-counts, kind="stable")
    thirds = np.empty_like(counts)
    thirds[order] = 3 * (np.cumsum(counts[order]) - counts[order]) // counts.sum()
    return {name: thirds[items] == third for third, name in enumerate(BY_POPULARITY)}
