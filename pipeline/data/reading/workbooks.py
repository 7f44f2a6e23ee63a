"""The sheets of an xlsx workbook, with the values that a spreadsheet program displays."""

import io
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

from pipeline.data.limits import check_size
from pipeline.data.memory import check_memory
from pipeline.data.reading.records import as_cells
from pipeline.errors import RecmillError

_BYTES_PER_CELL = 32

_CellRange = tuple[tuple[int, int], tuple[int, int]]


def read_visible_sheets(
    content: bytes, on_hidden_sheet: Callable[[str], None]
) -> Iterator[tuple[str, Iterator[pd.DataFrame]]]:
    """Yield the name and the batches of each visible sheet that is not empty."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    check_size("it", len(content), "bytes of xlsx")
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for metadata in workbook.sheets_metadata:
            if metadata.visible != SheetVisibleEnum.Visible:
                on_hidden_sheet(metadata.name)
                continue
            sheet = workbook.get_sheet_by_name(metadata.name, load_merged_cells=True)
            # One far cell makes the whole rectangle dense, however small the file is.
            last_row, last_column = sheet.end or (0, 0)
            check_size("it", last_column + 1, "columns")
            check_memory((last_row + 1) * (last_column + 1) * _BYTES_PER_CELL)
            if rows := sheet.to_python(skip_empty_area=False):
                _fill_merged_cells(rows, sheet.merged_cell_ranges)
                yield metadata.name, iter([as_cells(rows)])
    except CalamineError as error:
        raise RecmillError(f"it is not a workbook: {error}") from None


def _fill_merged_cells(rows: list[list[Any]], merged_ranges: list[_CellRange]) -> None:
    """Copy each range's value down its first column.

    The other columns stay empty, since a title merged across them is not a value of each.
    """
    for (first_row, column), (last_row, _) in merged_ranges:
        if column < len(rows[0]):
            for row in rows[first_row + 1 : last_row + 1]:
                row[column] = rows[first_row][column]
