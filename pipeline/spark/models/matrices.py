"""Sparse matrices between the executors and the driver, as tables with a row for each of theirs."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
from scipy import sparse

from pipeline.spark.buckets import Slice


def as_table(matrix: sparse.csr_array) -> pa.Table:
    cells = {"columns": matrix.indices.astype(np.int32), "values": matrix.data}
    offsets = matrix.indptr.astype(np.int64)
    return pa.table({n: pa.LargeListArray.from_arrays(offsets, v) for n, v in cells.items()})


def as_matrix(table: pa.Table, width: int) -> sparse.csr_array:
    columns, values = (column.combine_chunks() for column in table.columns)
    offsets = np.append(0, columns.value_lengths().to_numpy().cumsum())
    offsets = offsets.astype(sparse.get_index_dtype(maxval=offsets[-1]))
    layout = (
        each.flatten().to_numpy(writable=True, zero_copy_only=False) for each in (values, columns)
    )
    return sparse.csr_array((*layout, offsets), (len(table), width))


def stacked(slices: Iterable[Slice], width: int) -> dict[str, sparse.csr_array]:
    """Those of each name, one above another."""
    parts: dict[str, list[sparse.csr_array]] = {}
    for each in slices:
        parts.setdefault(each.name, []).append(as_matrix(each.table, width))
    return {name: sparse.vstack(own, "csr") for name, own in parts.items()}
