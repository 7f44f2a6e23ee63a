"""A file of pairs to predict: under the usual names, the project's own, or no header."""

from pathlib import Path

import pandas as pd

from pipeline.data.log import FILE, ROW, TOO_LONG, files_at, read_files
from pipeline.data.reading.names import plain
from pipeline.data.reading.numbers import has_value
from pipeline.data.reading.tables import SURPLUS, Layout, peek
from pipeline.data.reading.times import TimeReader
from pipeline.data.settings import DataSettings
from pipeline.errors import RecmillError
from pipeline.onboarding import headers

_IDS = ["user", "item"]


def read_pairs(path: Path, data: DataSettings, with_times: bool) -> pd.DataFrame:
    """`user` and `item` in the file's order, and `time` if it is wanted and there."""
    own = data.columns.model_dump(include={*_IDS, *["time"] * with_times}, exclude_none=True)
    cells, has_header = peek(
        files_at(path)[0], Layout(), headers.USUAL | set(map(plain, own.values()))
    )
    if has_header:
        columns, layout = _by_name(path, list(cells), own), Layout()
    elif data.names and len(data.names) == cells.shape[1]:
        columns, layout = own, Layout(names=data.names)
    elif cells.shape[1] == len(_IDS):
        columns, layout = dict(zip(_IDS, _IDS, strict=True)), Layout(names=_IDS)
    else:
        what = f"has {cells.shape[1]} columns and no header" if len(cells) else "is empty"
        raise RecmillError(f"{path.name} {what}; it needs the columns `user` and `item`")

    pairs = read_files([path], columns, layout)
    faults = {TOO_LONG: pairs[SURPLUS]}
    if "time" in pairs:
        spelled, pairs["time"] = (
            pairs["time"],
            TimeReader(data.day_first, data.timezone)(pairs["time"]),
        )
        faults["its time is not a date"] = has_value(spelled) & pairs["time"].isna()
    for why, marks in faults.items():
        if marks.any():
            file, row = pairs.loc[marks.idxmax(), [FILE, ROW]]
            raise RecmillError(f"{Path(file).name}, row {row}: {why}")
    return pairs[list(columns)]


def _by_name(path: Path, header: list[str], own: dict[str, str]) -> dict[str, str]:
    columns = {}
    for role, name in own.items():
        tiers = [[headers.usual(name)], [role], *headers.ROLES[role]]
        found = next(iter(headers.named_like(tiers, header)), [])
        if len(found) == 1:
            columns[role] = found[0]
        elif found or role in _IDS:
            raise RecmillError(
                f"cannot tell which column of {path.name} is the {role}; call it `{role}`. "
                f"Its header is: {', '.join(header)}"
            )
    return columns
