"""Parquet and JSON as batches of cells: by position, as text, with the header as a row."""

import io
import json
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from pipeline.data.limits import check_size
from pipeline.data.reading.names import plain
from pipeline.data.reading.typed import format_column, format_json_number, format_value
from pipeline.errors import RecmillError

_BATCH_ROWS = 100_000
_PARQUET_BATCH_ROWS = 1_000_000
_PARQUET_BATCH_BYTES = 2**27
_PARQUET_SAMPLE_ROWS = 16

_Record = dict[str, Any] | str


def as_cells(rows: Iterable[Sequence[Any]], first_row: int = 1) -> pd.DataFrame:
    cells = pd.DataFrame([list(map(format_value, row)) for row in rows], dtype="str")
    return cells.set_axis(cells.index + first_row)


def parquet_batches(content: bytes) -> Iterator[pd.DataFrame]:
    try:
        file = parquet.ParquetFile(pa.BufferReader(content))
        check_size("it", file.metadata.num_rows, "rows")
        yield as_cells([file.schema_arrow.names], first_row=0)
        first_row = 1
        for batch in file.iter_batches(_choose_batch_size(file)):
            cells = pd.DataFrame(dict(enumerate(map(format_column, batch.columns))))
            yield cells.set_axis(cells.index + first_row)
            first_row += len(cells)
    except MemoryError:
        raise
    except (pa.ArrowException, OSError) as error:
        raise RecmillError(f"it is not whole Parquet: {error}") from None


def _choose_batch_size(file: parquet.ParquetFile) -> int:
    """Return a row count that bounds a batch's bytes, however far the values were compressed."""
    sample = next(file.iter_batches(_PARQUET_SAMPLE_ROWS), None)
    row_bytes = sample.nbytes / len(sample) if sample else 0
    return max(1, min(_PARQUET_BATCH_ROWS, int(_PARQUET_BATCH_BYTES / max(1, row_bytes))))


def json_lines_batches(text: bytes, required_keys: Collection[str]) -> Iterator[pd.DataFrame]:
    return _json_batches(lambda: map(_record, io.BytesIO(text)), required_keys)


def json_batches(text: bytes, required_keys: Collection[str]) -> Iterator[pd.DataFrame]:
    """A list of records, bare or in an object; an object of `{key: value}`; or else JSON Lines."""
    try:
        document = _DECODER.decode(text.decode())
    except (ValueError, RecursionError) as error:
        first_lines = islice(io.BytesIO(text), _BATCH_ROWS)
        if not any(isinstance(_record(line), dict) for line in first_lines):
            raise RecmillError(f"it is not valid JSON: {error}") from None
        document = None
    match _unwrapped(document):
        case list(records):
            records = [each if isinstance(each, dict) else str(each) for each in records]
            return _json_batches(lambda: iter(records), required_keys)
        case dict(pairs):
            return iter([as_cells([("key", "value"), *pairs.items()], first_row=0)])
    return json_lines_batches(text, required_keys)


def _json_batches(
    iterate_records: Callable[[], Iterator[_Record]], required_keys: Collection[str]
) -> Iterator[pd.DataFrame]:
    """Text in place of a record goes past the last column, which sets its row aside."""
    keys: list[Any] = []
    first_row = 1
    records = iterate_records()
    while batch := list(islice(records, _BATCH_ROWS)):
        flat = [_flat(record) if isinstance(record, dict) else {None: record} for record in batch]
        if first_row == 1:
            keys = [key for key in {key: 0 for record in flat for key in record} if key]
            missing_keys = set(required_keys).difference(map(plain, keys))
            if missing_keys and len(batch) == _BATCH_ROWS:
                keys += _find_keys(iterate_records(), missing_keys)
            check_size("it", len(keys), "columns")
            yield as_cells([keys], first_row=0)
        yield as_cells(([record.get(key) for key in (*keys, None)] for record in flat), first_row)
        first_row += len(batch)


def _find_keys(records: Iterator[_Record], normalized_names: set[str]) -> list[str]:
    """Return the keys of `records` that match `normalized_names`."""
    keys = {key for record in records if isinstance(record, dict) for key in _flat(record)}
    return sorted(key for key in keys if plain(key) in normalized_names)


def _unwrapped(parsed: Any) -> Any:
    """As in `{"orders": [...], "count": 2}`."""
    values = parsed.values() if isinstance(parsed, dict) else ()
    lists = [each for each in values if isinstance(each, list) and each]
    return lists[0] if len(lists) == 1 and isinstance(lists[0][0], dict) else parsed


def _record(line: bytes) -> _Record:
    record = _parsed(line)
    return record if isinstance(record, dict) else line.decode()


def _parsed(text: bytes) -> Any:
    with suppress(ValueError, RecursionError):
        return _DECODER.decode(text.decode())


# Integers stay as they were written, so that long ids keep their digits.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=format_json_number)


def _flat(record: dict[str, Any]) -> dict[Any, Any]:
    """One level of nesting becomes `outer.inner`."""
    flat: dict[str, Any] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{inner}": each for inner, each in value.items()}
        else:
            flat[key] = value
    return flat
