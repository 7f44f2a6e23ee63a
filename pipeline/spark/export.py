"""Every user's list, made by the executors from the whole of that user's history."""

from collections.abc import Iterator

import pandas as pd
import pyarrow as pa

from pipeline.answering.rules import Rules, Where
from pipeline.data.events import merged
from pipeline.recommender import Recommender
from pipeline.spark.buckets import Buckets, Tables
from pipeline.spark.corpus import Coding
from pipeline.spark.session import explained
from pipeline.spark.shipping import Shipped


def lists_of(
    model: Recommender, events: Buckets, k: int, where: Where | None, titles: bool
) -> Buckets:
    """`events` may have several tables, which are parts of one."""
    items, allowed = model.contents.items, model.rules.strict_mask(where)
    shipped = Shipped.of(model, Coding(items, items.ids[:0], min_user_events=0))

    def listed(_: int, tables: Tables) -> Tables:
        own = shipped.for_bucket(merged(*tables.values()))
        own.rules = Rules(own.rules.attributes, allowed)
        lists = own.recommend_all(k, titles=titles)
        return {"lists": lists} if len(lists) else {}

    return events.each(listed)


def as_blocks(lists: Buckets) -> Iterator[pd.DataFrame]:
    return (each.table.to_pandas() for each in lists.streamed())


def write_lists(lists: Buckets, schema: pa.Schema, uri: str) -> int:
    """As a new folder of Parquet files. Returns the number of rows."""
    rows = lists.rows(schema).drop("bucket")
    with explained():
        rows.write.parquet(uri)
        return rows.sparkSession.read.schema(rows.schema).parquet(uri).count()
