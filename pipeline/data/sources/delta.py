"""The current rows of a Delta table, as one Parquet file."""

from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from pipeline.data.limits import check_size
from pipeline.errors import RecmillError

# One partition keeps the row order, and so the file's hash, stable between refreshes.
_SESSION_CONFIG = {"datafusion.execution.target_partitions": "1"}


def export_delta_table(directory: Path, target: Path) -> None:
    try:
        from deltalake import DeltaTable
        from deltalake.exceptions import DeltaError
    except ImportError:
        raise RecmillError(
            f"{directory} is a Delta table; install recmill's extra `delta` to read it"
        ) from None
    try:
        table = DeltaTable(directory.resolve().as_uri())
        batches = pa.RecordBatchReader.from_stream(table.scan(session_config=_SESSION_CONFIG))
        row_count = 0
        with parquet.ParquetWriter(target, batches.schema) as writer:
            for batch in batches:
                check_size(directory, row_count := row_count + len(batch), "rows")
                writer.write_batch(batch)
    except (DeltaError, pa.ArrowException) as error:
        cause = str(error).partition("\n")[0]
        raise RecmillError(f"cannot read the Delta table {directory}: {cause}") from None
