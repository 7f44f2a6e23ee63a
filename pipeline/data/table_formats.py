"""Directory layouts of data lakes: transactional table formats and Hive partitions."""

import re
from collections.abc import Iterable
from pathlib import Path, PurePath, PurePosixPath
from urllib.parse import unquote

from pipeline.errors import RecmillError

_DELTA = "Delta Lake"
# By format, a glob that matches in a table's root directory.
_MARKERS = {
    _DELTA: "_delta_log/*",
    "Iceberg": "metadata/[v0-9]*.metadata.json*",
    "Hudi": ".hoodie/*",
    "Paimon": "snapshot/LATEST",
}
_PARTITION = re.compile(r"([^=]+)=(.*)")
# The names that Spark, pyarrow, Dask, DuckDB and Polars give to a dataset's files.
_PART_FILE = re.compile(
    r"(?!.*\.earlier-)(part[-.]|data_\d+\.|0{4}\d+\.|[0-9a-f]{32}\b).*(?<=parquet)"
)
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def is_delta_table(path: Path) -> bool:
    return _has_marker(path, _MARKERS[_DELTA])


def check_plain_files(files: Iterable[Path]) -> None:
    """Refuse files of a transactional table: without its log, they include deleted rows."""
    parents = {file.parent for file in files}
    ancestors = {ancestor for path in parents for ancestor in (path.resolve() / "_").parents}
    for directory in sorted(ancestors):
        for table_format, marker in _MARKERS.items():
            if _has_marker(directory, marker):
                raise _make_error(str(directory), table_format)


def check_plain_archive(archive: Path, names: list[str], selected_names: list[str]) -> None:
    """Like `check_plain_files`, for the `selected_names` among the `names` in a zip."""
    directories = {parent for name in selected_names for parent in PurePosixPath(name).parents}
    for path in map(PurePosixPath, names):
        for table_format, marker in _MARKERS.items():
            if path.parent.parent in directories and path.match(marker):
                raise _make_error(str(archive / path.parent.parent), table_format)


def parse_partition_values(name: PurePosixPath) -> dict[str, str | None]:
    """Return the columns that the Hive-style `key=value` directories of `name` define."""
    matches = filter(None, map(_PARTITION.fullmatch, name.parent.parts))
    return {
        unquote(match[1]): None if match[2] in ("", _NULL_PARTITION) else unquote(match[2])
        for match in matches
    }


def is_partition_file(path: PurePath) -> bool:
    """Return whether `path` is a part file of a Hive partition, whose files form one table."""
    return bool(_PARTITION.fullmatch(path.parent.name) and _PART_FILE.fullmatch(path.name))


def _has_marker(directory: Path, marker: str) -> bool:
    subdirectory, pattern = marker.split("/")
    return any((directory / subdirectory).glob(pattern))


def _make_error(directory: str, table_format: str) -> RecmillError:
    remedy = "export its current rows to Parquet or CSV"
    if table_format == _DELTA:
        remedy = "give exactly that directory, unzipped, as the source (`--data`)"
    return RecmillError(
        f"{directory} is a table in the {table_format} format, whose files also contain deleted "
        f"rows; {remedy}"
    )
