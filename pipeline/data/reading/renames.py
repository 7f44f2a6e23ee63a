"""Columns that an export renamed, found by comparing the headers of two of its versions."""

from collections.abc import Collection

from pipeline.data.members import Member
from pipeline.data.reading.names import plain
from pipeline.data.reading.tables import Layout, peek


def find_former_names(
    old_file: Member, new_file: Member, names: Collection[str], layout: Layout
) -> dict[str, str]:
    """Map each of `names` that `old_file` lacks to its column at the same index there.

    The result is empty unless the headers have equal lengths, a common name, and no moved column.
    """
    normalized_names = set(map(plain, names))
    old_header, new_header = (
        list(peek(file, layout, normalized_names)[0].columns) for file in (old_file, new_file)
    )
    if len(old_header) != len(new_header):
        return {}
    pairs = zip(old_header, new_header, strict=True)
    renamed = {plain(new): old for old, new in pairs if plain(old) != plain(new)}
    common_names = set(map(plain, old_header)) & set(map(plain, new_header))
    if not common_names or not common_names.isdisjoint(renamed):
        return {}
    return {name: renamed[plain(name)] for name in names if plain(name) in renamed}
