"""Writing lists and ratings to a file, a block at a time."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from pipeline.errors import RecmillError
from pipeline.files import replacing

LISTS = pa.schema({"user": "string", "item": "string", "rank": "int64", "score": "float32"})
TITLED_LISTS = LISTS.append(pa.field("title", "string"))
RATINGS = pa.schema({"user": "string", "item": "string", "rating": "float32", "fallback": "bool"})
# What a spreadsheet would run. A signed number, such as the id -1, is no formula.
_FORMULA_START, _SIGNED_NUMBER = r"\s*[=+\-@]|[\t\r]", r"[+-]\d+"


def write_blocks(blocks: Iterable[pd.DataFrame], schema: pa.Schema, target: Path) -> int:
    """Returns the number of rows. In CSV, text that looks like a formula gets a leading `'`."""
    if target.suffix.lower() not in (".csv", ".parquet"):
        raise RecmillError(f"{target.name} must end in .csv or .parquet")
    rows = 0
    with replacing(target) as draft:
        if target.suffix.lower() == ".parquet":
            with parquet.ParquetWriter(draft, schema) as writer:
                for block in blocks:
                    writer.write_table(pa.Table.from_pandas(block, schema))
                    rows += len(block)
        else:
            texts = [field.name for field in schema if field.type == "string"]
            pd.DataFrame(columns=schema.names).to_csv(draft, index=False)
            for block in blocks:
                safe = block.assign(**{name: inert(block[name]) for name in texts})
                safe.to_csv(draft, mode="a", header=False, index=False)
                rows += len(block)
    return rows


def inert(cells: pd.Series) -> pd.Series:
    """Text that a spreadsheet will not run."""
    cells = cells.astype("str")
    formulas = cells.str.match(_FORMULA_START) & ~cells.str.fullmatch(_SIGNED_NUMBER)
    return cells.mask(formulas, "'" + cells)
