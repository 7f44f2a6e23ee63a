"""The users of a saved model, with as much of their histories as its budget holds."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pipeline.data.corpus import Corpus
from pipeline.data.ragged import Ragged
from pipeline.data.vocabulary import Vocabulary
from pipeline.spark.buckets import Tables
from pipeline.spark.corpus import SpreadCorpus

_LISTS = ("histories", "passed")


@dataclass(frozen=True)
class Users:
    """`tail` is how many items of each list a user keeps, if not all."""

    ids: Vocabulary
    histories: Ragged
    passed: Ragged
    tail: int | None


def users_of(corpus: SpreadCorpus, n_items: int, details: Collection[str], budget: int) -> Users:
    """The driver is sent item codes alone, and no more than `budget` of them."""

    def lists_of(own: Corpus) -> dict[str, Ragged]:
        return {name: getattr(own, name).below(n_items) for name in _LISTS}

    def listed(_: int, own: Corpus) -> Tables:
        lengths = {name: lists.lengths for name, lists in lists_of(own).items()}
        is_other = np.arange(len(own.users)) >= own.interactions.n_users
        return {"users": pd.DataFrame({"id": own.users.ids, "is_other": is_other, **lengths})}

    users = corpus.each(listed).collected()["users"]
    tail = longest_tail(users[list(_LISTS)].to_numpy().ravel(), budget)

    def tails(_: int, own: Corpus) -> Tables:
        tables = {}
        for name, whole in lists_of(own).items():
            lists = whole if tail is None else whole.tail(tail)
            kept = [each for each in lists.details if each in details and name == "histories"]
            columns = {"code": lists.pairs()[1].astype(np.int32)}
            tables[name] = pd.DataFrame(columns | {each: lists.detail(each) for each in kept})
        return tables

    parts: dict[str, dict[str, list[np.ndarray]]] = {
        name: {"code": [np.empty(0, np.int32)]} for name in _LISTS
    }
    for each in corpus.each(tails).streamed() if tail != 0 else ():
        for column in each.table.column_names:
            parts[each.name].setdefault(column, []).append(each.table[column].to_numpy())

    order = users["is_other"].to_numpy().argsort(kind="stable")

    def ragged(name: str) -> Ragged:
        columns = {column: np.concatenate(arrays) for column, arrays in parts.pop(name).items()}
        lengths = users[name].clip(upper=tail).to_numpy()
        ends = lengths.cumsum()
        return Ragged(columns.pop("code"), ends - lengths, ends, columns)[order]

    return Users(Vocabulary(users["id"].take(order)), ragged("histories"), ragged("passed"), tail)


def longest_tail(lengths: np.ndarray, budget: int) -> int | None:
    """The most that each list may keep for all to fit the budget, or None if they fit whole."""
    if lengths.sum() <= budget:
        return None
    reaching = len(lengths) - np.bincount(lengths).cumsum()
    return int(np.searchsorted(reaching.cumsum(), budget, side="right"))
