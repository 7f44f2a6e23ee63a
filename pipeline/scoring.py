"""The one path from coded queries to scores: routing, and what has been seen."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from typing import Self, TypeVar

import numpy as np

from pipeline.data.events import VISITOR
from pipeline.data.interactions import Queries
from pipeline.errors import RecmillError
from pipeline.models.scorers.base import Route
from pipeline.models.scorers.rated import Rated
from pipeline.models.tables import Machine, Table, Tabulator, dense_scores
from pipeline.models.threads import Workers
from pipeline.models.topk import blocks
from pipeline.saved import Contents

T = TypeVar("T")

ROUND_ROWS = 16_384


class Scoring:
    def __init__(self, contents: Contents) -> None:
        self.contents, self._machine = contents, Machine()

    def on(self, machine: Machine) -> Self:
        """A copy that scores many queries at once there."""
        other = copy.copy(self)
        other._machine = machine
        return other

    def score(self, query: Queries) -> tuple[np.ndarray, Route]:
        """One query's row of scores, -inf where an item may not be shown, and what gave them."""
        number, _, asked = next(self._routed(self.with_seen(query)))
        route = self.contents.routes[number]
        return dense_scores(route.scorer, asked, len(self.contents.items)), route

    def in_rounds(
        self,
        queries: Queries,
        work: Callable[[np.ndarray, int, Table], T],
        allowed: np.ndarray | None = None,
        most_rows: int = ROUND_ROWS,
    ) -> Iterator[list[T]]:
        """What `work` makes of each block's rows, route number and scores.

        A round covers the next `most_rows` queries, route by route. Its blocks share the threads.
        """
        routes, n_items = self.contents.routes, len(self.contents.items)

        @cache
        def tabulator(number: int) -> Tabulator:
            return self._machine.tabulator(routes[number].scorer, n_items, allowed)

        def worked(task: tuple[np.ndarray, int, Queries]) -> T:
            rows, number, asked = task
            return work(rows, number, tabulator(number).table(asked))

        for start in range(0, len(queries), most_rows):
            in_round = self.with_seen(queries[start : start + most_rows])
            tasks = [
                (start + rows[block], number, asked[block])
                for number, rows, asked in self._routed(in_round)
                for block in blocks(len(rows), 1, tabulator(number).height)
            ]
            with Workers(self._machine.threads) as each:
                results = each(worked, tasks)
            yield results

    def _routed(self, queries: Queries) -> Iterator[tuple[int, np.ndarray, Queries]]:
        """Each route's number, with the rows that it is the first to answer and their queries."""
        waiting = np.arange(len(queries))
        for number, route in enumerate(self.contents.routes):
            asked = route.in_its_terms(queries, len(self.contents.items))
            if (able := route.scorer.can_answer(asked)).all():
                yield number, waiting, asked
                return
            if able.any():
                yield number, waiting[able], asked[able]
                queries, waiting = queries[~able], waiting[~able]

    def with_seen(self, queries: Queries) -> Queries:
        """The queries, with all that may not be shown again as `seen`.

        Where that is not given, a known user's history holds what is stored for them.
        """
        passed, seen = self.contents.passed, queries.seen
        if self.contents.repeats:
            seen = None
        elif seen is None:
            seen = replace(queries.history, details={})
            if len(passed.values):
                seen = seen.followed_by(passed.lookup(queries.users))
        return Queries(queries.users, queries.history, queries.context, seen, queries.genres)

    def returning_users(self) -> Queries:
        """Each as they stand, at the current time."""
        users, contents = self.contents.users, self.contents
        clock = contents.encode_current_clock()
        context = {field: np.full(len(users), code) for field, code in clock.items()}
        everyone = Queries(np.arange(len(users)), contents.histories, contents.latest | context)
        return everyone[np.flatnonzero(~users.ids.str.startswith(VISITOR))]

    def is_fitted_user(self, codes: np.ndarray) -> np.ndarray:
        return (codes >= 0) & (codes < self.contents.n_fitted_users)

    @property
    def rates(self) -> bool:
        return isinstance(self.contents.own_route.scorer, Rated)

    @property
    def rater(self) -> Rated:
        if not isinstance((own := self.contents.own_route).scorer, Rated):
            raise RecmillError(
                f"{own.source} ranks items, and predicts no ratings; that takes a rating model, "
                "such as a project with `task: rate` makes"
            )
        return own.scorer
