"""The raw files, as pieces that one machine's reader can take.

A large file of lines or of Parquet is cut up. Any other is one piece.
"""

import gzip
import io
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import groupby
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet
from pyspark.sql import DataFrame, SparkSession, functions

from pipeline.data.members import loose_files, may_be_data
from pipeline.data.overlap import version
from pipeline.errors import RecmillError
from pipeline.spark.buckets import SLICES, Slice
from pipeline.spark.session import explained, literal

_NOT_LINES = (".parquet", ".json", ".xlsx", ".zip")
# Bytes of a file for each row that a piece should have. A gzip holds more, and is only one task.
_ROW_BYTES = 64
# Every piece begins with so many of its file's lines, among which the header is.
_HEAD_LINES = 60


@dataclass(frozen=True)
class RawFile:
    uri: str
    # Relative, and for a file of the project as one machine names it.
    name: str
    is_test: bool
    size: int
    modified: int

    @property
    def sent_as(self) -> str:
        return version(self.name.removesuffix(".gz"))[0]

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name.lower().removesuffix(".gz")).suffix


@dataclass(frozen=True)
class Piece:
    """A file with those that it was sent before as, or a part of one file.

    The rows up to `head` are another piece's. The others come `shift` rows later in the file.
    """

    number: int
    contents: dict[RawFile, bytes]
    head: int = 0
    shift: int = 0


Read = Callable[[Piece], Iterable[Slice]]


def raw_files(spark: SparkSession, place: Path | str, is_test: bool = False) -> list[RawFile]:
    """In the order in which one machine reads them."""
    ours = loose_files(place) if isinstance(place, Path) else []
    names = {str(file.resolve()): str(file) for file in ours}
    patterns = list(map(literal, ours)) if isinstance(place, Path) else [place]
    with explained():
        reader = spark.read.format("binaryFile").option("recursiveFileLookup", "true")
        columns = "_metadata.file_path", "path", "length", "unix_millis(modificationTime)"
        listed = reader.load(patterns).selectExpr(*columns).collect() if patterns else []
    files = []
    for encoded, uri, size, modified in listed:
        parts = urlsplit(encoded)
        name = names.pop(path := unquote(parts.path), f"{parts.netloc}{path}".strip("/"))
        if ours or may_be_data(PurePosixPath(PurePosixPath(name).name)):
            files.append(RawFile(uri, name, is_test, size, modified))
    for name in filter(os.path.getsize, names.values()):
        raise RecmillError(f"Spark passes over {name}, as its name begins with _; rename it")
    if not files:
        raise RecmillError(f"{place} holds no files, or only empty ones")
    return sorted(files, key=lambda file: version(file.name.removesuffix(".gz")))


def each_piece(
    spark: SparkSession, files: list[RawFile], rows: int, may_cut: bool, read: Read
) -> DataFrame:
    """The slices that `read` makes of each piece, which has about so many `rows` if it was cut."""
    sendings = Counter(file.sent_as for file in files)
    large = [file for file in files if file.size > rows * _ROW_BYTES and sendings[file.sent_as] < 2]
    numbers = {file: place << 40 for place, file in enumerate(files)}
    frames, whole = [], dict.fromkeys(files)
    for file in large if may_cut else ():
        if file.suffix not in _NOT_LINES and (cut := _cut(spark, file, numbers[file], rows, read)):
            frames.append(cut)
            del whole[file]
    by_uri = {file.uri: file for file in whole}
    cut_rows = rows if may_cut else None

    def of_whole_files(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        found = ((by_uri[row["path"]], row["content"]) for b in batches for row in b.to_pylist())
        for _, sent in groupby(found, lambda each: each[0].sent_as):
            contents = dict(sorted(sent, key=lambda each: numbers[each[0]]))
            for piece in _pieces(Piece(numbers[next(iter(contents))], contents), cut_rows):
                yield from map(Slice.as_batch, read(piece))

    if whole:
        frame = spark.read.format("binaryFile").load([literal(file.uri) for file in whole])
        if max(sendings.values()) > 1:
            pairs = [functions.lit(cell) for file in whole for cell in (file.uri, file.sent_as)]
            sent_as = functions.create_map(*pairs)[functions.col("path")]
            frame = frame.repartition(len(sendings), sent_as).sortWithinPartitions(sent_as)
        frames.append(frame.select("path", "content").mapInArrow(of_whole_files, SLICES))
    return reduce(lambda one, other: one.union(other), frames)


def _pieces(whole: Piece, rows: int | None) -> Iterator[Piece]:
    """Parquet is cut where it is read, so that only a part of it is ever text."""
    (file, content), *earlier = whole.contents.items()
    if earlier or not rows or not (content.startswith(b"PAR1") and content.endswith(b"PAR1")):
        yield whole
        return
    shift, source = 0, parquet.ParquetFile(pa.BufferReader(content))
    for batch in source.iter_batches(rows) if source.metadata.num_rows > rows else ():
        parquet.write_table(pa.table(batch), part := io.BytesIO(), compression="none")
        yield Piece(whole.number + shift, {file: part.getvalue()}, 0, shift)
        shift += len(batch)
    if not shift:
        yield whole


def _cut(
    spark: SparkSession, file: RawFile, number: int, rows: int, read: Read
) -> DataFrame | None:
    """None unless every line is a whole row, as is not so in UTF-16 or with a break in a cell."""
    text, block = functions.col("value"), functions.col("_metadata.file_block_start").alias("block")
    lines = spark.read.text(literal(file.uri))
    quotes = functions.length(text) - functions.length(functions.replace(text, functions.lit('"')))
    broken = functions.max((quotes % 2 == 1) | text.contains("\0"))
    with explained():
        blocks = sorted(lines.groupBy(block).agg(functions.count("*"), broken).collect())
        if any(is_broken for _, _, is_broken in blocks):
            return None
        first = lines.where(block == 0).select(text.cast("binary")).head(_HEAD_LINES)
    head = [bytes(line) + b"\n" for (line,) in first]
    sizes = [size for _, size, _ in blocks]
    starts = dict(zip([each[0] for each in blocks], np.cumsum([0, *sizes]).tolist(), strict=False))
    is_packed = file.name.lower().endswith(".gz")

    def of_lines(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        before = dict(starts)
        for batch in batches:
            for key in batch["block"].unique().to_pylist():
                own = batch["value"].filter(pc.equal(batch["block"], key))
                for at in range(0, len(own), rows):
                    top, body = head[: before[key]], _as_text(own[at : at + rows])
                    content = b"".join([*top, body])
                    contents = {file: gzip.compress(content, 0) if is_packed else content}
                    piece = Piece(number + before[key], contents, len(top), before[key] - len(top))
                    before[key] += len(own[at : at + rows])
                    yield from map(Slice.as_batch, read(piece))

    return lines.select(block, text.cast("binary").alias("value")).mapInArrow(of_lines, SLICES)


def _as_text(lines: pa.Array) -> bytes:
    return pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), b"\n")[0].as_py()
