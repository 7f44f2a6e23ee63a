"""A table between two stages: Parquet partitioned by bucket, and a description of it.

The description lies in the stage's output, a folder. So do the rows, unless there is a `storage`.
"""

import shutil
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from uuid import uuid4

import pandas as pd
import pyarrow as pa
from pyarrow import parquet
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession, functions

from pipeline.errors import MachineError, RecmillError
from pipeline.files import read_json, replacing, write_json
from pipeline.spark.buckets import Buckets, Slice, Tables, as_bytes, joined
from pipeline.spark.session import explained, literal
from pipeline.strict import Strict

# Spark and Arrow pass over a name that begins so.
_DESCRIPTION = "_table.json"


class Stored(Strict):
    buckets: int
    rows: int
    files: int
    columns: dict[str, str]
    location: str | None

    @classmethod
    def at(cls, folder: Path) -> Stored:
        return cls.parse(read_json(folder / _DESCRIPTION))

    @property
    def blank(self) -> pa.Table:
        return pa.schema(self.columns).empty_table()


def write_tables(buckets: Buckets, folders: dict[str, Path], storage: str | None) -> None:
    """`buckets` should be kept, since each table takes a pass over them."""

    def described(_: int, tables: Tables) -> Tables:
        sizes = pd.DataFrame([{name: len(tables[name]) for name in folders}])
        return {"sizes": sizes, **{name: tables[name][:0] for name in folders}}

    found = buckets.each(described).collected()
    for name, folder in folders.items():
        schema = Slice.of(0, name, 0, found[name]).table.schema
        stored = Stored(
            buckets=buckets.count,
            rows=int(found["sizes"][name].sum()),
            files=int(found["sizes"][name].gt(0).sum()),
            columns={field.name: str(field.type).removeprefix("large_") for field in schema},
            location=storage and f"{storage}/{folder.parent.name}-{folder.stem}-{uuid4().hex}",
        )
        writer = buckets.only(name).together().rows(stored.blank.schema).write
        with replacing(folder) as draft, explained():
            writer.partitionBy("bucket").parquet(stored.location or f"file://{draft.resolve()}")
            if not stored.location:
                _tidy(draft, stored.rows)
            write_json(draft / _DESCRIPTION, stored.model_dump())


def read_tables(spark: SparkSession, folders: dict[str, Path]) -> Buckets:
    """A task gets its bucket's files as they are, through whichever file system Hadoop has."""
    frames = []
    for name, folder in folders.items():
        stored, named = Stored.at(folder), functions.lit(name).alias("name")
        # A bucket with no rows has no file.
        blanks = spark.range(stored.buckets, numPartitions=1).select(
            functions.col("id").cast("int").alias("bucket"),
            named,
            functions.lit(-1).cast("long").alias("part"),
            functions.lit(as_bytes(stored.blank)).alias("content"),
        )
        frames.append(blanks)
        if stored.rows:
            files = _loaded(spark, folder, "binaryFile")
            frames.append(files.select("bucket", named, functions.lit(0), "content"))
    return Buckets(reduce(lambda one, other: one.union(other), frames), stored.buckets)


def read_rows(spark: SparkSession, folder: Path) -> DataFrame:
    if (stored := Stored.at(folder)).rows:
        return _loaded(spark, folder, "parquet").drop("bucket")
    return spark.createDataFrame(stored.blank)


def read_here(spark: Callable[[], SparkSession], folder: Path) -> pd.DataFrame:
    """All of it, on the driver. Spark is started only if the rows are elsewhere."""
    if (stored := Stored.at(folder)).location:
        slices = list(read_tables(spark(), {"": folder}).streamed())
    else:
        _check_whole(folder, len(_files(folder)))
        tables = [stored.blank, *(parquet.ParquetFile(file).read() for file in _files(folder))]
        slices = [Slice(0, "", 0, table) for table in tables]
    return joined(slices)[""]


def _loaded(spark: SparkSession, folder: Path, kind: str) -> DataFrame:
    with explained():
        try:
            frame = spark.read.format(kind).load(literal(Stored.at(folder).location or folder))
        except AnalysisException:  # There is no such folder, or no file to take a schema from.
            _check_whole(folder, 0)
        _check_whole(folder, len(frame.inputFiles()))
    return frame


def _check_whole(folder: Path, n_files: int) -> None:
    """A lost file would pass for a bucket with no rows."""
    if n_files < (stored := Stored.at(folder)).files:
        raise MachineError(
            f"{stored.files - n_files:,} of the files of {stored.location or folder} are lost; "
            "`dvc repro --force` makes them again"
        )


def _files(folder: Path) -> list[Path]:
    return sorted(folder.glob("bucket=*/*.parquet"))


def _tidy(folder: Path, n_rows: int) -> None:
    """Plain names, and none of the files that Hadoop leaves beside them."""
    if sum(parquet.read_metadata(file).num_rows for file in _files(folder)) != n_rows:
        raise RecmillError("the executors do not share the project's folder; set `spark.storage`")
    for file in _files(folder):
        file.rename(file.with_name("rows.parquet"))
    for leftover in [*folder.rglob(".*.crc"), *folder.glob("_SUCCESS")]:
        leftover.unlink()
    shutil.rmtree(folder / "_temporary", ignore_errors=True)
