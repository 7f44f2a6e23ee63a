"""Every request, in the caller's ids. The command line, Python and HTTP all come through here."""

import copy
import time
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from pipeline.answering.answers import Entry, Reason, Recommendations, Suggestion
from pipeline.answering.asking import Asking, Id, check_diversity, check_k, listed
from pipeline.answering.likeness import Likeness
from pipeline.answering.reasons import support_for
from pipeline.answering.rules import Allowed, Attributes, Rules, Where
from pipeline.answering.shortcuts import (
    FEWEST_INDEXED_ITEMS,
    STORED_DEPTH,
    Best,
    Index,
    StoredLists,
)
from pipeline.answering.withheld import Withheld
from pipeline.data.frames import pairs_from_table
from pipeline.data.interactions import Queries
from pipeline.data.ragged import Ragged
from pipeline.data.reading.ids import as_id
from pipeline.data.sorting import places_within
from pipeline.errors import RecmillError
from pipeline.models.memory import within_memory
from pipeline.models.scorers.base import Products, Route
from pipeline.models.tables import Table
from pipeline.models.topk import block_height, top_k
from pipeline.saved import Contents, read_folder, write_folder
from pipeline.scoring import ROUND_ROWS, Scoring

if TYPE_CHECKING:
    from pipeline.answering.titles import Titles

# The `source` of a list of similar items.
AUDIENCE = "audience"

_LABELS = ("name", "version", "variant", "data_hash")
_CALIBRATING_USERS, _STORED_BLOCK = 64, 128
# How many more than `k` items `diversity` chooses among.
_SPARE = 40

Ids = Iterable[Id]


class Recommender(Scoring):
    def __init__(self, contents: Contents) -> None:
        super().__init__(contents)
        self.rules = Rules(Attributes(contents.attributes))
        self._withheld: list[Withheld] = []
        self._stored: StoredLists | None = None
        self._stored_clock: dict[str, int] = {}
        self._index: Index | None = None

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        return cls(read_folder(Path(path)))

    def save(self, path: str | PathLike[str]) -> None:
        write_folder(self.contents, Path(path))

    @property
    def label(self) -> dict[str, str | None]:
        """Which release this is, if it is one."""
        return {name: self.contents.about.get(name) for name in _LABELS}

    @property
    def has_stale_lists(self) -> bool:
        """Whether the lists that `prepared` stored are for another hour or weekday, and unused."""
        return self._stored is not None and (
            self._stored_clock != self.contents.encode_current_clock()
        )

    def without(self, items: Ids | Withheld) -> Self:
        """A copy that never shows these items, nor any that this one withholds."""
        more = items if isinstance(items, Withheld) else Withheld(frozenset(listed("items", items)))
        other = copy.copy(self)
        other.rules = self.rules.without(more.among(self.contents.items))
        other._withheld = [*self._withheld, more]
        return other

    def prepared(self, seconds: float = 3) -> Self:
        """A copy for many queries: with users' lists stored for so long, or with an index."""
        ready, scorer = copy.copy(self), self.contents.own_route.scorer
        # Whatever is made on first use is made now, so that no request waits for it.
        _ = ready._likeness, ready._titles, ready.recommend("", history=[""])
        ready.rules.attributes.prepare()
        if len(self.contents.items) < FEWEST_INDEXED_ITEMS:
            ready._stored_clock = self.contents.encode_current_clock()
            ready._stored = StoredLists(self._lists(STORED_DEPTH, None, _STORED_BLOCK), seconds)
        elif isinstance(scorer, Products) and scorer.is_only_products and scorer.is_personal:
            from pipeline.answering.index import InvertedLists

            index, n_users = InvertedLists(scorer), self.contents.n_fitted_users
            users = np.unique(np.linspace(0, n_users - 1, _CALIBRATING_USERS).astype(np.int64))
            if index.calibrated(Queries(users, self.contents.histories[users])):
                ready._index = index
        return ready

    def recommend(
        self,
        user: Id | None = None,
        k: int = 10,
        *,
        history: Ids = (),
        context: Mapping[str, Id] | None = None,
        genres: Iterable[str] = (),
        exclude: Ids = (),
        allow: Ids | None = None,
        where: Where | None = None,
        diversity: float = 0,
        explain: bool = False,
    ) -> Recommendations:
        """The best `k` items for a user, a history (oldest first), both, stated genres or nobody.

        `history` follows what is stored for `user`. Every item is in `allow`, meets `where`, and
        is not in `exclude`.
        """
        check_k(k)
        check_diversity(diversity)
        history, genres = listed("history", history), listed("genres", genres)
        asking = Asking(self.contents)
        query = asking.query(user, history, context, genres)
        allowed = self._allowed(asking, exclude, allow, where)
        is_as_stored = not (history or context or genres)
        best, route = self._best(query, k + _SPARE * bool(diversity), allowed, is_as_stored)
        items, scores = self._varied(best, k, diversity)
        answer = Recommendations(self._suggestions(items, scores), route.source, asking.unknown)
        return self._explained(answer, items, query, route) if explain else answer

    def recommend_batch(self, requests: Iterable[Mapping[str, Any]]) -> list[Recommendations]:
        """Each request holds arguments of `recommend`."""
        answers: list[Recommendations] = []
        try:
            answers.extend(self.recommend(**request) for request in requests)
        except (RecmillError, TypeError) as error:  # The second is for a key that is no argument.
            raise RecmillError(f"requests.{len(answers)}: {error}") from None
        return answers

    def rank(self, candidates: Ids, user: Id | None = None, **request: Any) -> Recommendations:
        """These items in order. `request` holds arguments of `recommend`, but `k` and `allow`."""
        names = list(dict.fromkeys(listed("candidates", candidates)))
        excluded = listed("exclude", request.pop("exclude", ()))
        answer = self.recommend(user, max(1, len(names)), allow=names, exclude=excluded, **request)
        if "allow" in answer.unknown:
            answer.unknown["candidates"] = answer.unknown.pop("allow")
        codes, mask = self.contents.items.encode(names), self.rules.mask(request.get("where"))[0]
        # Nothing shows that an unknown item meets a `where`.
        meets = np.where(codes < 0, not request.get("where"), True if mask is None else mask[codes])
        gone = {*answer.ids, *excluded}
        kept = (name for name, met in zip(names, meets, strict=True) if met)
        answer.unranked = [
            name
            for name in kept
            if name not in gone and not any(w.holds(name) for w in self._withheld)
        ]
        return answer

    def similar(
        self,
        item: Id,
        k: int = 10,
        *,
        exclude: Ids = (),
        allow: Ids | None = None,
        where: Where | None = None,
        diversity: float = 0,
    ) -> Recommendations:
        """The items that share the most of its users. Those for a history of it fill the list."""
        check_k(k)
        check_diversity(diversity)
        asking, depth = Asking(self.contents), k + _SPARE * bool(diversity)
        own = asking.items("item", [item])
        allowed = self._allowed(asking, exclude, allow, where).less(own)
        items, scores, source = own[:0], np.empty(0, np.float32), AUDIENCE
        if has_users := len(own) and self._likeness.sizes[own[0]]:
            items, scores = _top(self._likeness.around(own[0]), depth, allowed)
        if lacking := depth - len(items):
            query = Asking(self.contents).query(None, [item])
            (more, own_scores), route = self._best(query, lacking, allowed.less(items), False)
            items = np.append(items, more)
            scores = np.pad(scores, (0, len(more))) if has_users else own_scores
            source = source if has_users else route.source
        best = self._varied((items, scores), k, diversity)
        return Recommendations(self._suggestions(*best), source, asking.unknown)

    def search(self, text: str, k: int = 10, *, where: Where | None = None) -> list[Suggestion]:
        """The items whose titles are most like `text`, with scores up to 1."""
        check_k(k)
        items, scores = self._titles.matches(str(text), self.rules.mask(where)[0])
        return self._suggestions(items[:k], scores[:k])

    def history(self, user: Id, k: int = 10) -> list[Entry]:
        """A user's last `k` positive items, newest first; none for an unknown user."""
        check_k(k)
        ids, titles = self._entries
        last_items = self._get_history(user).tail(k).pairs()[1]
        return [Entry(ids[item], titles[item]) for item in last_items[::-1]]

    def get_history_length(self, user: Id) -> int:
        """Return the number of positive events stored for `user`; 0 for an unknown user."""
        return int(self._get_history(user).lengths[0])

    def predict(self, pairs: pd.DataFrame | Iterable[Mapping[str, Any]]) -> pd.DataFrame:
        """For each `user` and `item`, with an optional `time`: the `rating`, on the data's scale.

        `time` defaults to now. `fallback` marks a pair whose user or item the model does not know.
        """
        rater, pairs = self.rater, pd.DataFrame(pairs)
        asked = pairs_from_table(pairs, with_times=rater.moods is not None)
        users = self.contents.users.encode_column(asked["user"])
        items = self.contents.items.encode_column(asked["item"])
        times = asked["time"].fillna(time.time()).to_numpy()
        ratings, fell_back = rater.rate(users, items, times)
        columns = {"user": asked["user"].array, "item": asked["item"].array}
        return pd.DataFrame(columns | {"rating": ratings, "fallback": fell_back}, pairs.index)

    def recommend_all(
        self, k: int = 10, *, where: Where | None = None, titles: bool = False
    ) -> pd.DataFrame:
        """Every known user's list, as `user`, `item`, `rank` and `score`."""
        nobodys = pd.DataFrame(columns=["user", "item", "rank", "score", *["title"] * titles])
        with within_memory("`recommend_all`", "lower `k`, or use `recommend_in_blocks`"):
            lists = list(self.recommend_in_blocks(k, where=where, titles=titles))
            return pd.concat(lists or [nobodys], ignore_index=True)

    def recommend_in_blocks(
        self, k: int = 10, *, where: Where | None = None, titles: bool = False
    ) -> Iterator[pd.DataFrame]:
        """The rows of `recommend_all`, a bounded number at a time."""
        check_k(k)
        contents = self.contents
        for users, _, items, scores in self._lists(k, self.rules.strict_mask(where)):
            ids = {"user": contents.users.ids[users], "item": contents.items.ids[items]}
            block = pd.DataFrame({**ids, "rank": places_within(users), "score": scores})
            yield block.assign(title=pd.array(contents.titles[items], "str")) if titles else block

    def _get_history(self, user: Id) -> Ragged:
        return self.contents.histories.lookup(self.contents.users.encode([as_id(user)]))

    def _lists(
        self, depth: int, mask: np.ndarray | None, most_rows: int = ROUND_ROWS
    ) -> Iterator[tuple[np.ndarray, ...]]:
        """Users' lists, a round at a time. Each entry has a user, a route, an item and a score."""
        everyone = self.returning_users()

        def entries(asked: np.ndarray, route: int, table: Table) -> tuple[np.ndarray, ...]:
            rows, items, scores = table.best(depth)
            return everyone.users[asked[rows]], np.full(len(rows), route), items, scores

        height = block_height(min(depth, len(self.contents.items)), most_rows)
        for parts in self.in_rounds(everyone, entries, mask, height):
            columns = list(map(np.concatenate, zip(*parts, strict=True)))
            order = columns[0].argsort(kind="stable")
            yield tuple(column[order] for column in columns)

    def _allowed(
        self, asking: Asking, exclude: Ids, allow: Ids | None, where: Where | None
    ) -> Allowed:
        mask, strange = self.rules.mask(where)
        if strange:
            asking.unknown["where"] = list(strange)
        if allow is not None:
            items = asking.items("allow", allow)
            listed_only = np.zeros(len(self.contents.items), bool)
            listed_only[items] = True if mask is None else mask[items]
            mask = listed_only
        return Allowed(mask, asking.items("exclude", exclude))

    def _best(
        self, query: Queries, depth: int, allowed: Allowed, is_as_stored: bool
    ) -> tuple[Best, Route]:
        routes = self.contents.routes
        if (
            self._stored
            and is_as_stored
            and not self.has_stale_lists
            and (found := self._stored.best(int(query.users[0]), depth, allowed))
        ):
            return found[0], routes[found[1]]
        if self._index and routes[0].scorer.can_answer(query)[0]:
            seen = self.with_seen(query).seen
            unseen = allowed if seen is None else allowed.less(seen.pairs()[1])
            if (best := self._index.best(query, depth, unseen)) is not None:
                return best, routes[0]
        scores, route = self.score(query)
        return _top(scores, depth, allowed), route

    def _varied(self, best: Best, k: int, diversity: float) -> Best:
        if not (diversity and len(best[0])):
            return best
        places = self._likeness.diversified(*best, k, diversity)
        return best[0][places], best[1][places]

    def _suggestions(self, items: np.ndarray, scores: np.ndarray) -> list[Suggestion]:
        ids, titles = self._entries
        return list(map(Suggestion, ids[items].tolist(), scores.tolist(), titles[items].tolist()))

    def _explained(
        self, answer: Recommendations, items: np.ndarray, query: Queries, route: Route
    ) -> Recommendations:
        support: list[list[tuple[int, float]]] = [[] for _ in items]
        if query.history.lengths[0] and route.scorer.is_personal:
            query = route.in_its_terms(query, len(self.contents.items))
            support, answer.explanation = support_for(
                items, query, route.scorer, lambda *two: self._likeness.between(*two)
            )
        ids, titles = self._entries
        answer.items = [
            item._replace(because=[Reason(ids[code], titles[code], weight) for code, weight in own])
            for item, own in zip(answer.items, support, strict=True)
        ]
        return answer

    @cached_property
    def _entries(self) -> tuple[np.ndarray, np.ndarray]:
        return self.contents.items.ids.to_numpy(object), self.contents.titles

    @cached_property
    def _likeness(self) -> Likeness:
        return Likeness(self.contents)

    @cached_property
    def _titles(self) -> "Titles":
        from pipeline.answering.titles import Titles

        return Titles(self.contents.titles, self.contents.items.ids)


def _top(scores: np.ndarray, depth: int, allowed: Allowed) -> Best:
    """Of one row."""
    allowed.hide_others(scores)
    items = top_k(scores, depth)[1]
    return items, scores[0, items]
