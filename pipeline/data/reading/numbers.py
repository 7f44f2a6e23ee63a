"""Numbers, with a decimal point or a decimal comma."""

from typing import Literal

import numpy as np
import pandas as pd

from pipeline.errors import RecmillError

Decimal = Literal[".", ","]

NO_VALUE = ("na", "n/a", "#n/a", "nan", "null", "none", "\\n", "-")

_WITH_POINT = r"[+-]?(\d{1,3}(,\d{3})+|\d*)(\.\d*)?([eE][+-]?\d+)?"
_WITH_COMMA = r"[+-]?(\d{1,3}(\.\d{3})+|\d*)(,\d*)?([eE][+-]?\d+)?"


def plain_numbers(column: pd.Series) -> pd.Series:
    """Finite floats, as programs write them; anything else is missing."""
    if not pd.api.types.is_numeric_dtype(column):
        column = column.astype("str")
        try:
            column = column.astype("float64[pyarrow]")
        except ValueError:
            readable = column.str.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
            column = column.where(readable).astype("float64[pyarrow]")
    numbers = column.astype("float64")
    return numbers.where(np.isfinite(numbers))


def has_value(cells: pd.Series) -> pd.Series:
    if not pd.api.types.is_string_dtype(cells.dtype):
        return cells.notna()
    return cells.notna() & ~cells.astype("str").str.lower().isin(["", *NO_VALUE])


def as_numbers(
    column: pd.Series, decimal: Decimal | None = None, shown: set[Decimal] | None = None
) -> pd.Series:
    """Finite floats, as people write them; anything else is missing.

    If the cells show which mark is the decimal one, it is added to `shown`.
    """
    if not pd.api.types.is_string_dtype(column):
        return plain_numbers(column)
    codes, distinct = column.factorize(use_na_sentinel=False)
    text = (
        pd.Series(distinct, dtype="str")
        .str.normalize("NFKC")
        .str.replace("[ '$€£¥]", "", regex=True)
    )
    text = text.str.replace("\u2212", "-").str.replace(r"^\((.*)\)$", r"-\1", regex=True)
    as_point = plain_numbers(text.where(text.str.fullmatch(_WITH_POINT)).str.replace(",", ""))
    as_comma = text.where(text.str.fullmatch(_WITH_COMMA)).str.replace(".", "")
    as_comma = plain_numbers(as_comma.str.replace(",", "."))

    shows_point = (as_point.notna() & as_comma.isna()).any()
    shows_comma = (as_comma.notna() & as_point.isna()).any()
    either = text[as_point.notna() & as_comma.notna() & (as_point != as_comma)]
    # With nothing else to go by, 1.234 is what a program wrote.
    unclear = either if shows_point else either[either.str.contains(",", regex=False)]
    if decimal is None and shows_point == shows_comma and len(unclear):
        raise RecmillError(
            f"{column.name} has {unclear.iloc[0]!r}, whose separator may mark decimals or "
            "thousands; say which with `--set data.decimal=,` or `--set data.decimal=.`"
        )
    if shown is not None and shows_point != shows_comma:
        shown.add("," if shows_comma else ".")
    by_comma = decimal == "," if decimal else shows_comma
    numbers = as_comma.fillna(as_point) if by_comma else as_point.fillna(as_comma)
    return pd.Series(numbers.to_numpy()[codes], column.index, name=column.name)
