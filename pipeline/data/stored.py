"""Event tables on disk. Ids are plain text there, and in memory each distinct one is held once."""

from collections.abc import Callable
from itertools import accumulate, pairwise
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from pipeline.data.context import PREVIOUS_ITEM
from pipeline.data.events import coded
from pipeline.files import replacing

_GROUP_ROWS = 1 << 20


def write_events(path: Path, events: pd.DataFrame) -> None:
    """The bytes depend on these rows alone, and not on ids that other rows had."""
    table = pa.Table.from_pandas(events, preserve_index=False)
    schema = with_plain_text(table.schema)
    # A dictionary would not pay for times or row numbers, and nothing reads the statistics.
    repetitive = [name for name in schema.names if name not in ("time", "row")]
    with (
        replacing(path) as draft,
        parquet.ParquetWriter(
            draft, schema, use_dictionary=repetitive, write_statistics=False
        ) as writer,
    ):
        for start in range(0, len(table), _GROUP_ROWS):
            writer.write_table(table.slice(start, _GROUP_ROWS).cast(schema).combine_chunks())


def with_plain_text(schema: pa.Schema) -> pa.Schema:
    return pa.schema(
        field.with_type(pa.large_string()) if pa.types.is_dictionary(field.type) else field
        for field in schema
    )


def read_events(*paths: Path, wanted: Callable[[str], bool] = bool) -> pd.DataFrame:
    """The `wanted` columns of the files, one file after another."""
    names = filter(wanted, parquet.read_schema(paths[0]).names)
    return pd.DataFrame({name: _column(paths, name) for name in names}, copy=False)


def is_learned_from(column: str) -> bool:
    # The previous item may be a held-out one, so each fit derives its own.
    return column not in (PREVIOUS_ITEM, "file", "row")


def read_parts(*paths: Path, wanted: Callable[[str], bool] = bool) -> list[pd.DataFrame]:
    """A table for each file. They share their categories, and so stay coded when joined."""
    events, ends = read_events(*paths, wanted=wanted), accumulate(map(count_events, paths))
    return [events[start:end].reset_index(drop=True) for start, end in pairwise([0, *ends])]


def count_events(path: Path) -> int:
    return parquet.read_metadata(path).num_rows


def _column(paths: tuple[Path, ...], name: str) -> pd.Series:
    parts = [pd.read_parquet(path, columns=[name])[name] for path in paths]
    values = pd.concat(parts, ignore_index=True)
    return coded(values) if name in ("user", "item") else values
