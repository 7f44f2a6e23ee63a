"""A streaming estimate of the memory that files need, made before any of them is loaded.

The constants are the measured costs with short ids. Longer ones cost more, so the readers check
again between batches.
"""

import codecs
import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from pipeline.data.limits import MAX_LINE_BYTES, check_size
from pipeline.data.members import JSON_SUFFIXES, SQLITE, Member
from pipeline.data.memory import check_memory, get_available_memory
from pipeline.errors import RecmillError

# Ingestion peaks at 75 bytes a row with 2 columns, 114 with 3, 122 with 4 and 177 with 5.
_BYTES_PER_CELL = 36
_MAX_COUNTED_COLUMNS = 5
# Python's dict for a JSON object, and its str for a value.
_BYTES_PER_JSON_OBJECT = 180
_BYTES_PER_JSON_VALUE = 40
_SAMPLE_BYTES = 2**17


class _Cost(NamedTuple):
    """Of a part of a file. The buffer is freed after the file, and the rows are kept."""

    buffer_bytes: float = 0
    row_count: float = 0


class MemoryBudget:
    """Adds up the files of one table, and raises as soon as they exceed the available memory."""

    def __init__(self, column_count: int) -> None:
        self._row_bytes = _BYTES_PER_CELL * min(column_count, _MAX_COUNTED_COLUMNS)
        self._available_bytes = get_available_memory()
        self._row_count = 0.0

    def add_file(self, file: Member, is_list_layout: bool = False) -> None:
        buffer_bytes = 0.0
        for cost in _estimate_costs(file, is_list_layout):
            buffer_bytes += cost.buffer_bytes
            self._row_count += cost.row_count
            check_size("the data", int(self._row_count), "rows")
            required_bytes = max(buffer_bytes, self._row_count * self._row_bytes)
            check_memory(required_bytes, self._available_bytes)


def check_line_lengths(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield `blocks`, and raise at the first line of over `MAX_LINE_BYTES`."""
    line_start = 0  # Relative to the current block, so negative if the line began before it.
    for block in blocks:
        while line_start < len(block):
            window = max(0, line_start), line_start + MAX_LINE_BYTES + 1
            line_end = max(block.rfind(b"\n", *window), block.rfind(b"\r", *window))
            if line_end >= 0:
                line_start = line_end + 1
            elif window[1] <= len(block):
                raise RecmillError(f"it has a line of over {MAX_LINE_BYTES:,} bytes")
            else:
                break
        line_start -= len(block)
        yield block


def _estimate_costs(file: Member, is_list_layout: bool) -> Iterator[_Cost]:
    if file.suffix in (".parquet", ".xlsx"):
        yield from _estimate_binary_costs(file)
    elif file.suffix not in SQLITE:
        blocks = file.blocks()
        first_block = next(blocks, b"")
        blocks = chain([first_block], blocks)
        # Without NULs, the ASCII characters of UTF-16 look as they do in other encodings.
        sample = first_block[:_SAMPLE_BYTES].replace(b"\0", b"")
        if file.suffix in JSON_SUFFIXES and not _is_json_lines(sample, file.suffix):
            yield from map(_estimate_json_cost, blocks)
            return
        rows_per_line = _estimate_rows_per_line(sample)
        for block in check_line_lengths(blocks):
            if is_list_layout:
                row_count = _count_token_ends(block) - _count_lines(block)
            else:
                row_count = int(_count_lines(block) * rows_per_line)
            yield _Cost(len(block), max(0, row_count))


def _estimate_binary_costs(file: Member) -> Iterator[_Cost]:
    """A corrupt file costs its size only; its reader reports the cause."""
    content = io.BytesIO()
    for block in file.blocks():
        yield _Cost(len(block))
        if file.is_packed:
            content.write(block)
    source = content if file.is_packed else file.path
    with suppress(pa.ArrowException, OSError, zipfile.BadZipFile):
        if file.suffix == ".xlsx":
            with zipfile.ZipFile(source) as archive:
                yield _Cost(max((entry.file_size for entry in archive.infolist()), default=0))
        else:
            yield _estimate_parquet_cost(parquet.read_metadata(source))


def _estimate_parquet_cost(metadata: parquet.FileMetaData) -> _Cost:
    for index in range(metadata.num_row_groups):
        row_group = metadata.row_group(index)
        if row_group.total_byte_size > max(1, row_group.num_rows) * MAX_LINE_BYTES:
            raise RecmillError(f"it has a row of over {MAX_LINE_BYTES:,} bytes")
    return _Cost(row_count=metadata.num_rows)


def _estimate_json_cost(block: bytes) -> _Cost:
    """A document may be one long line. It is held as bytes, as text and as objects at once."""
    object_bytes = _count_byte(block, "{") * _BYTES_PER_JSON_OBJECT
    return _Cost(2 * len(block) + object_bytes + _count_byte(block, ",") * _BYTES_PER_JSON_VALUE)


def _is_json_lines(sample: bytes, suffix: str) -> bool:
    if suffix == ".json":
        return re.match(rb"[^{\[]*\{.*\}\s*\n\s*\{", sample) is not None
    return not sample.lstrip(codecs.BOM_UTF8 + codecs.BOM_UTF16).startswith(b"[")


def _estimate_rows_per_line(sample: bytes) -> float:
    """Blank lines, and line breaks inside quotes, begin no row."""
    lines = re.sub(rb'"[^"]*(?:"|\Z)', b"x", sample).splitlines()
    row_count = sum(bool(line.strip(b" \t,;|")) for line in lines)
    return min(1, row_count / max(1, _count_lines(sample)))


def _count_lines(block: bytes) -> int:
    return _count_byte(block, "\n") or _count_byte(block, "\r")


def _count_byte(block: bytes, character: str) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(character)))


def _count_token_ends(block: bytes) -> int:
    is_whitespace = np.isin(np.frombuffer(block, np.uint8), list(b" \t\r\n"))
    return int(np.count_nonzero(is_whitespace[1:] & ~is_whitespace[:-1]))
