"""One machine's tables as a cluster's, and back."""

import pandas as pd

from pipeline.data.hashing import shares_of
from pipeline.spark.buckets import SLICES, Buckets, Slice, as_bytes


def spread(spark, count=3, **tables):
    slices = [
        Slice.of(bucket, name, 0, rows[shares_of(rows["user"], count) == bucket])
        for name, rows in tables.items()
        for bucket in range(count)
    ]
    frame = spark.createDataFrame([(*each[:3], as_bytes(each.table)) for each in slices], SLICES)
    return Buckets(frame, count).together().kept()


def assert_same_rows(one, other):
    def plain(rows):
        texts = dict.fromkeys(rows.select_dtypes("category"), "str")
        return rows.astype(texts).sort_values(list(rows), ignore_index=True)

    pd.testing.assert_frame_equal(plain(one), plain(other), check_dtype=False)
