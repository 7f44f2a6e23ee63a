"""A caller's ids as codes, with a note of those that the model does not know."""

from collections.abc import Iterable, Mapping
from numbers import Integral, Real

import numpy as np

from pipeline.data.interactions import Queries
from pipeline.data.ragged import Ragged
from pipeline.data.reading.ids import as_id
from pipeline.data.vocabulary import UNKNOWN
from pipeline.errors import RecmillError, unknown
from pipeline.models.scorers.content import Genres
from pipeline.saved import Contents

Id = str | int

_NO_CODES = np.empty(0, np.int64)


class Asking:
    """One request. `unknown` fills up, by argument, as it is read."""

    def __init__(self, contents: Contents) -> None:
        self._contents = contents
        self.unknown: dict[str, list[str]] = {}

    def query(
        self,
        user: Id | None,
        history: Iterable[Id] = (),
        context: Mapping[str, Id] | None = None,
        genres: Iterable[str] = (),
    ) -> Queries:
        contents, name = self._contents, None if user is None else as_id(user)
        users = contents.users.encode([name])
        if name is not None and users[0] == UNKNOWN:
            self.unknown["user"] = [name]
        had, newer = contents.histories.lookup(users), self.items("history", history)
        # What a user's last stored event tells holds only until they have had a newer one.
        is_current = users[0] != UNKNOWN and not len(newer)
        values = {field: codes[users] for field, codes in contents.latest.items() if is_current}
        for field, code in contents.encode_current_clock().items():
            values[field] = np.array([code])
        if not isinstance(context or {}, dict | Mapping):
            raise RecmillError(f"`context` takes fields with their values, not {context!r}")
        for field, value in (context or {}).items():
            if field not in contents.context:
                raise RecmillError(unknown("context field", field, contents.context))
            values[field] = contents.context[field].encode([as_id(value)])
            if values[field][0] == UNKNOWN:
                self.unknown.setdefault("context", []).append(field)
        had = had.followed_by(Ragged.single(newer)) if len(newer) else had
        return Queries(users, had, values, genres=self._genres(listed("genres", genres)))

    def items(self, argument: str, ids: Iterable[Id]) -> np.ndarray:
        if not (names := listed(argument, ids)):
            return _NO_CODES
        codes = self._contents.items.encode(names)
        if len(missing := np.flatnonzero(codes == UNKNOWN)):
            self.unknown[argument] = [names[position] for position in missing]
        return codes[codes != UNKNOWN]

    def _genres(self, names: list[str]) -> Ragged | None:
        if not names:
            return None
        known = [r.scorer.names for r in self._contents.routes if isinstance(r.scorer, Genres)]
        folded = [name.strip().casefold() for name in names]
        pairs = zip(names, folded, strict=True)
        if strange := [name for name, key in pairs if not any(key in each for each in known)]:
            self.unknown["genres"] = strange
        return Ragged.single(np.array(folded, dtype=object))


def listed(argument: str, ids: Iterable[Id]) -> list[str]:
    if isinstance(ids, str) or not hasattr(ids, "__iter__"):
        raise RecmillError(f"`{argument}` takes a list of ids, not the single id {ids!r}")
    return [as_id(name) for name in ids]


def check_k(k: object) -> None:
    if not isinstance(k, int | Integral) or int(k) < 1:
        raise RecmillError(f"`k` must be a whole number of at least 1, not {k!r}")


def check_diversity(diversity: object) -> None:
    if not isinstance(diversity, float | int | Real) or not 0 <= float(diversity) <= 1:
        raise RecmillError(f"`diversity` must be a number from 0 to 1, not {diversity!r}")
