"""Matching column names however they are spelled: `User-ID`, `user_id` and `userId` are one."""

import re
from collections.abc import Collection, Iterable, Mapping

from pipeline.errors import RecmillError, unknown


class UnknownColumnError(RecmillError):
    """A header has none of a column's names."""

    name: str


def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold() or name


def untyped(name: str) -> str:
    """Less any type that RecBole's files append."""
    return re.sub(r":(token|float)(_seq)?$", "", name)


def hits(cells: Iterable[str], wanted: Collection[str]) -> int:
    """How many of the `wanted` plain names a row holds."""
    return len({name for name in map(plain, cells) if name in wanted})


def place_of(name: str, header: list[str]) -> int:
    exact = [place for place, cell in enumerate(header) if cell == name]
    alike = exact or [place for place, cell in enumerate(header) if plain(cell) == plain(name)]
    if not alike:
        error = UnknownColumnError(unknown("column", name, header))
        error.name = name
        raise error
    if len(alike) > 1:
        raise RecmillError(f"more than one column is called {name!r}")
    return alike[0]


def get_column_names(name: str, aliases: Mapping[str, list[str]]) -> list[str]:
    """Return `name`, then the other names of each entry of `aliases` that includes it."""
    groups = [[key, *others] for key, others in aliases.items()]
    matching_groups = [group for group in groups if plain(name) in map(plain, group)]
    return list(dict.fromkeys([name, *(alias for group in matching_groups for alias in group)]))


def find_column_indices(names: list[str], header: list[str]) -> list[int]:
    """Return the index in `header` of each of one column's `names` that is present."""
    normalized_header = set(map(plain, header))
    present_names = [name for name in names if plain(name) in normalized_header]
    return list(dict.fromkeys(place_of(name, header) for name in present_names or names[:1]))
