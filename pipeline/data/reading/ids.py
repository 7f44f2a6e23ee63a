"""Ids, which are opaque text, and what spreadsheets do to them."""

from decimal import Decimal

import numpy as np
import pandas as pd

from pipeline.data.events import coded
from pipeline.data.limits import MAX_ID_LENGTH
from pipeline.data.reading.numbers import NO_VALUE
from pipeline.data.reading.typed import format_number, is_inexact_integer
from pipeline.errors import RecmillError

_PROBED = 100
_WITH_FLOATS = ("floating", "decimal", "mixed", "mixed-integer", "mixed-integer-float")
# How databases, spreadsheets and pandas write a missing value. `NA` and `null` may be ids.
_NULLS = ("NULL", "\\N", "(null)", "#N/A", "NaN", "<NA>")
# Spreadsheets write `E` and few digits. Programs write `e` and every digit that the float has.
_ROUNDED = r"-?\d([.,]\d+)?(E\+\d+|e\+(1[6-9]|[2-9]\d))"


def as_id(name: object) -> str:
    return _format_id(name) or str(name)


def _format_id(name: object) -> str | None:
    return format_number(name) if isinstance(name, float | np.floating | Decimal) else str(name)


def as_text(column: pd.Series) -> pd.Series:
    """Whole numbers lose the `.0` that a float column gave them."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = pd.Series(column.to_numpy(), index=column.index, name=column.name)
    if pd.api.types.infer_dtype(column) in _WITH_FLOATS:
        codes, distinct = column.factorize()
        _check_float_precision(distinct, column.name)
        names = pd.array([_format_id(name) for name in distinct.tolist()], "str")
        column = pd.Series(names.take(codes, allow_fill=True), column.index, name=column.name)
    if pd.api.types.is_integer_dtype(column):
        column = column.convert_dtypes(dtype_backend="pyarrow")
    try:
        text = column.astype("str")
    except UnicodeError:
        raise RecmillError(
            f"{column.name} holds bytes that are not text; write it as hex"
        ) from None
    return text.mask(text == "")


def _check_float_precision(values: pd.Index, column_name: object) -> None:
    value = next(filter(is_inexact_integer, values.to_numpy()), None)
    if value is not None:
        raise RecmillError(
            f"{column_name!r} holds the float {value}, which is too large to keep all its digits, "
            "so distinct ids may have merged; load the column as text or as `Int64`"
        )


def as_coded_text(column: pd.Series) -> pd.Series:
    """`as_text`, as categories in the order of their text. Each distinct id is converted once."""
    places, distinct = column.factorize(use_na_sentinel=False)
    names = coded(as_text(pd.Series(distinct, name=column.name)))
    return pd.Series(names.array.take(places), column.index, name=column.name)


def without_point_zero(ids: pd.Series) -> pd.Series:
    """Where every id looks like `123.0`, a spreadsheet wrote `123` so."""
    for tried in (ids.head(_PROBED), ids):
        others = tried[~tried.str.fullmatch(r"-?\d+[.,]0+")].dropna()
        if not others.str.lower().isin(NO_VALUE).all():
            return ids
    return ids.str.replace(r"[.,]0+$", "", regex=True)


def without_nulls(ids: pd.Series, *placeholders: str) -> pd.Series:
    return ids.mask(nulls) if (nulls := ids.isin([*_NULLS, *placeholders])).any() else ids


def find_invalid_ids(ids: pd.Index, column_name: str) -> dict[str, np.ndarray]:
    """Return a boolean mask of `ids`, none of which is missing, for each reason to reject one."""
    return {
        f"a spreadsheet rounded its {column_name}, or a float column did": is_rounded(ids),
        format_length_reason(column_name): ids.str.len() > MAX_ID_LENGTH,
    }


def format_length_reason(column_name: str) -> str:
    return f"its {column_name} is longer than {MAX_ID_LENGTH:,} characters"


def truncate_text(text: pd.Series, max_length: int) -> pd.Series:
    """Return `text` with an ellipsis in place of what exceeds `max_length` characters."""
    too_long = text.str.len() > max_length
    return text.mask(too_long, text.str.slice(0, max_length - 1) + "…") if too_long.any() else text


def truncate_categories(categories: pd.Series) -> pd.Series:
    """Cut each `|`-separated value to the length that a request's filter accepts."""
    too_long = categories.str.len() > MAX_ID_LENGTH
    values = categories[too_long].str.split("|").explode().astype("str")
    truncated = truncate_text(values, MAX_ID_LENGTH).groupby(level=0).agg("|".join)
    return categories.mask(too_long, truncated)


def is_rounded(ids: pd.Index) -> np.ndarray:
    """`9.78E+12` stands for any of a great many ids."""
    rounded = ids.str.contains("+", regex=False)
    rounded[rounded] = ids[rounded].str.fullmatch(_ROUNDED)
    return rounded
