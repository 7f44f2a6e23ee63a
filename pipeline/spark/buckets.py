"""Tables shared out among buckets, so that a task runs one machine's code on one bucket.

A row of the DataFrame holds a whole slice of a table, as Arrow's or Parquet's bytes. Spark moves
and keeps those without ever taking them apart into rows.
"""

import gc
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet
from pyspark import StorageLevel
from pyspark.sql import DataFrame, functions
from pyspark.sql.pandas.types import from_arrow_schema

from pipeline.data.events import coded
from pipeline.data.sorting import sorted_order
from pipeline.data.stored import with_plain_text
from pipeline.spark.session import explained

Tables = dict[str, pd.DataFrame]

SLICES = "bucket int, name string, part long, content binary"

_SLICES = pa.schema({"bucket": "int32", "name": "string", "part": "int64", "content": "binary"})
# The driver adds up no more tables than this at once.
_FAN_IN = 64


class Slice(NamedTuple):
    """Some of the rows that a bucket has of the table `name`. `part` gives their order."""

    bucket: int
    name: str
    part: int
    table: pa.Table

    @classmethod
    def of(cls, bucket: int, name: str, part: int, rows: pd.DataFrame) -> Self:
        table = pa.Table.from_pandas(rows, preserve_index=False)
        return cls(bucket, name, part, table.cast(with_plain_text(table.schema)))

    def as_batch(self) -> pa.RecordBatch:
        cells = *self[:3], as_bytes(self.table)
        return pa.record_batch([[cell] for cell in cells], schema=_SLICES)


@dataclass(frozen=True)
class Buckets:
    """`frame` has the columns `SLICES`. It is `aligned` if each bucket lies in one partition."""

    frame: DataFrame
    count: int
    aligned: bool = False

    def __or__(self, other: Self) -> Self:
        return type(self)(self.frame.union(other.frame), self.count)

    def only(self, *names: str) -> Self:
        return replace(self, frame=self.frame.where(functions.col("name").isin(*names)))

    def named(self, name: str) -> Self:
        """All of its tables as one, under this name."""
        return replace(self, frame=self.frame.withColumn("name", functions.lit(name)))

    def each(self, work: Callable[[int, Tables], Tables]) -> Self:
        """What `work` makes of each bucket's number and tables."""

        def worked(bucket: int, slices: Iterator[Slice]) -> Iterator[Slice]:
            for name, rows in work(bucket, joined(slices)).items():
                yield Slice.of(bucket, name, bucket, rows)

        return replace(self.by_bucket(worked, self.count), aligned=True)

    def by_bucket(
        self, work: Callable[[int, Iterator[Slice]], Iterable[Slice]], count: int
    ) -> Self:
        """`work` takes a bucket's number and slices, and gives slices for `count` buckets."""

        def worked(slices: Iterator[Slice]) -> Iterator[Slice]:
            for bucket, own in groupby(slices, attrgetter("bucket")):
                yield from work(bucket, own)

        return self.together().mapped(worked, count)

    def dealt(self, buckets_of: Callable[[pd.DataFrame], np.ndarray], count: int) -> Self:
        """Each row in the new bucket that is given for it. Every bucket gets every table."""

        def worked(slices: Iterator[Slice]) -> Iterator[Slice]:
            for each in slices:
                buckets = buckets_of(joined([each])[each.name])
                table = each.table.take(order := sorted_order(buckets))
                bounds = np.searchsorted(buckets[order], np.arange(count + 1))
                for bucket in range(count):
                    yield each._replace(bucket=bucket, table=table[slice(*bounds[bucket:][:2])])

        return self.mapped(worked, count)

    def mapped(self, work: Callable[[Iterator[Slice]], Iterable[Slice]], count: int) -> Self:
        """`work` takes a partition's slices, one at a time."""

        def worked(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            _freeze_imports()
            return map(Slice.as_batch, work(_slices_in(batches)))

        return type(self)(self.frame.mapInArrow(worked, SLICES), count)

    def together(self) -> Self:
        if self.aligned:
            return self
        frame = self.frame.repartitionById(self.count, "bucket")
        return type(self)(frame.sortWithinPartitions("name", "part"), self.count, True)

    def kept(self) -> Self:
        """Worked out now, and held on the executors' disks. A lost part is worked out again."""
        frame = self.frame.persist(StorageLevel.DISK_ONLY)
        with explained():
            frame.select("bucket").count()
        return replace(self, frame=frame)

    def forget(self) -> None:
        self.frame.unpersist()

    def collected(self) -> Tables:
        """On the driver, with the buckets in order."""
        with explained():
            batches = self.frame.toArrow().to_batches()
        return joined(sorted(_slices_in(batches), key=attrgetter("bucket", "part")))

    def streamed(self) -> Iterator[Slice]:
        """To the driver, which holds one bucket at a time."""
        kept = self.together().kept()
        with explained():
            for *place, content in kept.frame.toLocalIterator():
                yield Slice._make([*place, _table_in(pa.py_buffer(content))])
        kept.forget()

    def totals(self, *keys: str) -> Tables:
        """Each table's rows added up by the `keys` that it has, always in one order.

        Of the columns `least` and `most`, the extreme is taken instead.
        """

        def added(_: int, tables: Tables) -> Tables:
            return {name: _added(rows, keys) for name, rows in tables.items()}

        buckets = self
        while buckets.count > _FAN_IN:
            group = (functions.col("bucket") / _FAN_IN).cast("int")
            frame = buckets.frame.withColumn("bucket", group)
            buckets = type(self)(frame, -(-buckets.count // _FAN_IN)).each(added)
        return added(0, buckets.collected())

    def rows(self, schema: pa.Schema) -> DataFrame:
        """Its one table as Spark's own rows, each with its `bucket`."""
        schema = schema.append(pa.field("bucket", "int32"))

        def spread(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for each in _slices_in(batches):
                buckets = pa.repeat(each.bucket, len(each.table))
                yield from each.table.append_column("bucket", buckets).cast(schema).to_batches()

        return self.frame.mapInArrow(spread, from_arrow_schema(schema))


def joined(slices: Iterable[Slice]) -> Tables:
    """With ids as categories, as one machine holds them."""
    parts: dict[str, list[pa.Table]] = {}
    for each in slices:
        parts.setdefault(each.name, []).append(each.table)
    tables = {}
    for name, own in parts.items():
        rows = pa.concat_tables(own, promote_options="permissive").to_pandas(ignore_metadata=True)
        ids = rows.filter(["user", "item"]).select_dtypes("str")
        tables[name] = rows.assign(**{side: coded(ids[side]) for side in ids})
    return tables


def as_bytes(table: pa.Table) -> bytes:
    sink, options = (
        pa.BufferOutputStream(),
        pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False),
    )
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


@cache
def _freeze_imports() -> None:
    """Spark's worker collects garbage after every task, which can outlast a small one."""
    gc.collect()
    gc.freeze()


def _slices_in(batches: Iterable[pa.RecordBatch]) -> Iterator[Slice]:
    for batch in batches:
        for *place, content in zip(*batch.columns, strict=True):
            yield Slice._make([*(cell.as_py() for cell in place), _table_in(content.as_buffer())])


def _table_in(content: pa.Buffer) -> pa.Table:
    if content[:4].to_pybytes() == b"PAR1":
        return parquet.read_table(pa.BufferReader(content), use_threads=False)
    return pa.ipc.open_stream(content).read_all()


def _added(rows: pd.DataFrame, keys: Iterable[str]) -> pd.DataFrame:
    own = [key for key in keys if key in rows]
    ways = {n: {"least": "min", "most": "max"}.get(n, "sum") for n in rows if n not in own}
    if not ways:
        return rows.drop_duplicates(ignore_index=True)
    groups = rows.groupby(own or np.zeros(len(rows)), sort=False, observed=True)
    return groups.agg(ways).reset_index(drop=not own)
