"""Typed values as text, so that a number is the same id in every type that holds it.

A float that is too large to hold every integer is written as `9.007199254740992E+15`. That still
parses as a number or a time, and `ids.is_rounded` rejects it as an id.
"""

import math
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_FLOAT64_INTEGER_LIMIT = 2**53


def is_inexact_integer(value: object) -> bool:
    """Whether `value` is a float to which several integers round."""
    if not isinstance(value, float | np.floating):
        return False
    limit = _FLOAT64_INTEGER_LIMIT if isinstance(value, float) else _get_integer_limit(value.dtype)
    return limit <= abs(float(value)) < math.inf


def format_number(value: float | np.floating[Any] | Decimal) -> str | None:
    """Return `value` without trailing zeros, or None for NaN."""
    if value != value:
        return None
    if isinstance(value, Decimal):
        text = f"{value:f}"
        return text.rstrip("0").rstrip(".") if "." in text else text
    if is_inexact_integer(value):
        return f"{float(value):.16E}"
    return str(int(value)) if value.is_integer() else str(value)


def format_json_number(literal: str) -> str:
    """Return a JSON number that has a fraction or an exponent, as an integer if it is one."""
    value = float(literal)
    return (value.is_integer() and format_number(value)) or literal


def format_value(value: Any) -> str | None:
    match value:
        case None | str():
            return value
        case float() | Decimal():
            return format_number(value)
        case bytes():
            return value.hex()
        case list():
            return "|".join(filter(None, map(format_value, value)))
    return str(value)


def format_column(column: pa.Array) -> pd.Series:
    data_type = column.type
    if pa.types.is_floating(data_type):
        return _format_floats(column)
    if pa.types.is_decimal(data_type):
        return _format_decimals(column)
    if pa.types.is_timestamp(data_type) and data_type.tz:
        return format_column(column.cast(pa.timestamp(data_type.unit))) + "Z"
    try:
        return column.cast(pa.large_string()).to_pandas()
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return pd.Series(map(format_value, column.to_pylist()), dtype="str")


def _get_integer_limit(dtype: np.dtype[Any]) -> int:
    return 2 ** (np.finfo(dtype).nmant + 1)


def _format_floats(column: pa.Array) -> pd.Series:
    """`format_number`, vectorized."""
    values = column.to_numpy(zero_copy_only=False)
    is_exact = np.abs(values) < _get_integer_limit(values.dtype)
    is_integer = is_exact & (np.trunc(values) == values)
    integers = pa.array(np.where(is_integer, values, 0).astype(np.int64), mask=~is_integer)
    others = pa.array(values, mask=is_integer | np.isnan(values))
    text = pc.coalesce(integers.cast(pa.large_string()), others.cast(pa.large_string())).to_pandas()
    is_inexact = ~is_exact & np.isfinite(values)
    if is_inexact.any():
        text[is_inexact] = list(map(format_number, values[is_inexact]))
    return text


def _format_decimals(column: pa.Array) -> pd.Series:
    """`format_number`, vectorized. Arrow writes an exponent for zero and for tiny values."""
    text = column.cast(pa.large_string()).to_pandas().str.replace(r"^0E.*", "0", regex=True)
    return text.str.replace(r"(?:\.0+|(\.\d*[1-9])0+)$", r"\1", regex=True)
