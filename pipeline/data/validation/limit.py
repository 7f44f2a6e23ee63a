"""The result type of the checks that `--accept-data` can waive."""

from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class Limit:
    """No value in the last column of `table` may be above `most`. The others say what it is of."""

    meaning: str
    table: pd.DataFrame
    most: float
