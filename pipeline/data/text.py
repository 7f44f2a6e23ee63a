"""Metadata as phrases, for a text encoder."""

import pandas as pd

from pipeline.data.events import CATEGORY, NUMBER, TEXT, described_by


def phrases(table: pd.DataFrame) -> pd.DataFrame:
    """Each cell as text, such as `Horror, Sci-Fi` or `year 1979`; empty where it says nothing."""
    said = table[["title", *described_by(table, CATEGORY, NUMBER, TEXT)]].astype("str")
    for column in described_by(table, CATEGORY):
        said[column] = said[column].str.replace("|", ", ")
    for column in described_by(table, NUMBER):
        said[column] = column.split(":")[1] + " " + said[column].str.removesuffix(".0")
    return said.fillna("")
