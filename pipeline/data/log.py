"""The rows of the event files, as they were read: typed, with unusable ones set aside."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pipeline.data.context import columns_for
from pipeline.data.events import CONTEXT, GIVEN_TEST, OUTCOME, coded, codes_of, described_by
from pipeline.data.feedback import looked_up
from pipeline.data.limits import MAX_ID_LENGTH, check_size
from pipeline.data.members import Member, members
from pipeline.data.overlap import is_earlier, repeated_across, replaced, version
from pipeline.data.reading.ids import (
    find_invalid_ids,
    format_length_reason,
    truncate_text,
    without_nulls,
    without_point_zero,
)
from pipeline.data.reading.names import UnknownColumnError
from pipeline.data.reading.numbers import NO_VALUE, Decimal, as_numbers
from pipeline.data.reading.renames import find_former_names
from pipeline.data.reading.tables import (
    SURPLUS,
    Layout,
    check_files_fit,
    contains_table,
    read_sheets,
)
from pipeline.data.reading.times import TimeReader
from pipeline.data.settings import DataSettings
from pipeline.data.sorting import changes
from pipeline.data.table_formats import is_partition_file
from pipeline.errors import RecmillError

# Where a row came from, for reports to point at.
FILE, ROW = ORIGIN = ("file", "row")

TOO_LONG = "it has more cells than the header, or is no record"
_MEASURES = ("time", "position", "rating", "weight")
_SHEET = ", sheet "
# Other outcomes, such as an event's type, tell two rows apart.
_STATUS = re.compile(r"(?i)status|state|return|refund|cancel")


@dataclass(frozen=True)
class Log:
    """`set_aside` has each unusable row's origin, its `reason`, and its cells as they were."""

    rows: pd.DataFrame
    set_aside: pd.DataFrame
    # Rows that another file holds too, or that a re-sent file replaced.
    overlapping: int
    # What the cells showed, if they showed it.
    day_first: bool | None
    decimal: Decimal | None
    # About sheets and files that were not read.
    notes: list[str]


def read_log(data: DataSettings) -> Log:
    tests = [Path(data.test_events)] if data.test_events else []
    log = read_rows(data, [Path(data.events)], tests, TimeReader(data.day_first, data.timezone))
    if len(log.rows[FILE].cat.categories) <= 1 + len(tests):
        return log
    rows = without_repeats(log.rows, data, newest_in_files(log.rows))
    return replace(log, rows=rows, overlapping=log.overlapping + len(log.rows) - len(rows))


def read_rows(data: DataSettings, paths: list[Path], tests: list[Path], times: TimeReader) -> Log:
    """Rows that several files share are still there."""
    columns = data.columns.model_dump(exclude_none=True) | columns_for(data.context)
    columns |= {OUTCOME + name: name for name in data.outcomes}
    notes: list[str] = []
    cells = read_files([*paths, *tests], columns, data, notes.append, section="data")
    cells["item"] = without_nulls(cells["item"])
    if "basket" in cells:
        # A placeholder would make one order of a user's rows from many days.
        cells["basket"] = without_nulls(cells["basket"], *NO_VALUE, "NA", "N/A", "None", "0", "-1")
        for name in described_by(cells, OUTCOME):
            cells[name] = _on_every_line(cells[name], cells["basket"], cells[FILE])
    for side in ("user", "item"):
        cells[side] = coded(cells[side])
    if data.test_events:
        test_files = [str(file) for path in tests for file in files_at(path)]
        cells[GIVEN_TEST] = (
            cells[FILE].map(lambda name: name.partition(_SHEET)[0] in test_files).astype(bool)
        )
    if "clock" in cells:
        day = cells["time"].str.replace(r"[ T]00:00:00(\.0*)?$", "", regex=True)
        cells["time"] = (day + " " + cells.pop("clock")).fillna(day)

    marks: set[Decimal] = set()
    measures = {
        name: times(cells[name]) if name == "time" else as_numbers(cells[name], data.decimal, marks)
        for name in cells.filter(_MEASURES)
    }
    if data.decimal is None and marks == {","}:
        # Beside a rating of `4,5`, a quantity of `1.200` has a thousands separator.
        measures |= {name: as_numbers(cells[name], ",") for name in measures if name != "time"}
    reasons = _reasons(cells, measures)
    rows = cells.drop(columns=SURPLUS).assign(**measures)
    overlapping = replaced(rows, rows[FILE])
    unusable = rows.index.isin(reasons.index) & ~overlapping
    set_aside = cells[unusable].drop(columns=[SURPLUS, GIVEN_TEST], errors="ignore")
    set_aside = set_aside.astype(dict.fromkeys([FILE, "user", "item"], "str"))
    for name in set_aside.columns.difference(ORIGIN):
        set_aside[name] = truncate_text(set_aside[name], MAX_ID_LENGTH)
    set_aside.insert(len(ORIGIN), "reason", reasons)
    del cells
    # Arrow would keep the text's memory for itself, and NumPy does the work from here on.
    pa.default_memory_pool().release_unused()

    kept = ~(unusable | overlapping)
    rows = rows if kept.all() else rows[kept].reset_index(drop=True)
    decimal = marks.pop() if len(marks) == 1 else None
    return Log(rows, set_aside, int(overlapping.sum()), times.day_first, decimal, notes)


def newest_in_files(rows: pd.DataFrame) -> pd.Series:
    """Each file's newest time, by its name and in the order of reading."""
    newest = np.zeros(len(rows[FILE].cat.categories))
    np.fmax.at(newest, rows[FILE].cat.codes.to_numpy(), rows.get("time", 0))
    return pd.Series(newest, rows[FILE].cat.categories)


def without_repeats(rows: pd.DataFrame, data: DataSettings, newest: pd.Series) -> pd.DataFrame:
    """Of a row that files share, the copy stays whose file is the `newest`, or else the last."""
    codes, files = codes_of(rows[FILE])
    # The part files of a Hive partition get one rank, so that they count as one file.
    groups = [
        str(path.parent if is_partition_file(path) else path) for path in map(Path, newest.index)
    ]
    ranks = newest.rank(method="first").groupby(np.array(groups)).transform("max")
    recency = ranks.astype(np.int64)[files].to_numpy()[codes]
    repeated = repeated_across(_identities(rows, data), recency)
    return rows[~repeated].reset_index(drop=True) if repeated.any() else rows


def files_at(path: Path) -> list[Member]:
    if not (files := members(path, "*")):
        raise RecmillError(f"{path} holds no files")
    return sorted(files, key=lambda file: version(str(file.name)))


def read_files(
    paths: list[Path],
    columns: dict[str, str],
    layout: Layout,
    notice: Callable[[str], None] = lambda _: None,
    section: str | None = None,
) -> pd.DataFrame:
    """Each row's origin, then the text of `columns`, from all the files at `paths`.

    `section` is the key of `layout` in `params.yaml`, for error messages.
    """
    tables, count = {}, 0
    input_files = [file for path in paths for file in files_at(path)]
    check_files_fit(input_files, len(columns), layout)
    latest_versions = {version(str(file))[0]: file for file in input_files}
    for file in input_files:
        try:
            latest_version = latest_versions[version(str(file))[0]]
            sheets = _read_version(file, latest_version, columns, layout, notice)
        except RecmillError as error:
            if is_earlier(str(file)) and not contains_table(file):
                notice(f"skipped {file}, which holds no table and was replaced")
                continue
            error.args = (f"{error}{_format_remedy(error, file, section)}",)
            raise
        for sheet, table in sheets.items():
            check_size(paths[0], count := count + len(table), "rows")
            for name in table.columns.difference([*_MEASURES, SURPLUS]):
                table[name] = without_point_zero(table[name])
            tables[f"{file}{_SHEET}{sheet}" if len(sheets) > 1 else str(file)] = table
    cells = pd.concat(tables.values())
    files = np.repeat(np.arange(len(tables), dtype=np.int32), list(map(len, tables.values())))
    cells.insert(0, ROW, cells.index.to_numpy(np.int32))
    cells.insert(0, FILE, pd.Categorical.from_codes(files, list(tables)))
    return cells.reset_index(drop=True)


def _read_version(
    file: Member,
    latest_version: Member,
    columns: dict[str, str],
    layout: Layout,
    on_message: Callable[[str], None],
) -> dict[str, pd.DataFrame]:
    """`read_sheets`, with the former names of columns that were renamed in `latest_version`."""
    try:
        return read_sheets(file, columns, layout, on_message)
    except UnknownColumnError:
        if file is latest_version:
            raise
        former_names = find_former_names(file, latest_version, columns.values(), layout)
    former_columns = {role: former_names.get(name, name) for role, name in columns.items()}
    sheets = read_sheets(file, former_columns, layout, on_message)
    for name, former_name in former_names.items():
        on_message(f"read column {former_name!r} of {file} as {name!r}")
    return sheets


def _format_remedy(error: RecmillError, file: Member, section: str | None) -> str:
    remedy = ""
    if isinstance(error, UnknownColumnError) and section:
        aliases = f"{{{json.dumps(error.name, ensure_ascii=False)}: [OTHER_NAME]}}"
        remedy += f". If the column was renamed, set `{section}.aliases` to `{aliases}`"
    if is_earlier(str(file)):
        remedy += f". This is a stored version of {version(file.name.name)[0]}; deleting it "
        remedy += "discards the rows that no other file has"
    return remedy


def _reasons(cells: pd.DataFrame, measures: dict[str, pd.Series]) -> pd.Series:
    """For each unusable row, the first thing that is wrong with it."""
    faults = {TOO_LONG: cells[SURPLUS], "it has no item": cells["item"].isna()}
    for name in ("user", "item"):
        ids, codes = cells[name].cat.categories, cells[name].cat.codes
        for reason, invalid_mask in find_invalid_ids(ids, name).items():
            faults[reason] = np.append(invalid_mask, False)[codes]
        if len(broken := ids[ids.str.contains("\n", regex=False)]):
            file, row = cells.loc[(cells[name] == broken[0]).idxmax(), list(ORIGIN)]
            raise RecmillError(f"{file}: the {name} in row {row} spans lines; is a quote stray?")
    for name in described_by(cells, CONTEXT):
        faults[format_length_reason(name)] = cells[name].str.len() > MAX_ID_LENGTH
    for name, values in measures.items():
        lost = values.isna()
        if name in ("time", "position"):
            faults[f"it has no {name}"] = cells[name].isna()
        else:
            lost[lost] = ~cells[name][lost].fillna("-").str.lower().isin(NO_VALUE)
        what = "a date from 1900 to 9999" if name == "time" else "a number"
        faults[f"its {name} is not {what}"] = lost
    return get_first_reasons(faults, cells.index)


def get_first_reasons(masks: dict[str, Any], index: pd.Index) -> pd.Series:
    """Return, for each row of `index` that any of `masks` selects, the first such mask's key."""
    reasons = pd.concat(
        [pd.Series(reason, index[mask], dtype="str") for reason, mask in masks.items()]
    )
    return reasons[~reasons.index.duplicated()]


def _on_every_line(outcomes: pd.Series, orders: pd.Series, files: pd.Series) -> pd.Series:
    """Some shops write an order's status on its first line only."""
    first = changes(orders.factorize()[0], files.cat.codes.to_numpy()) | orders.isna()
    given = outcomes.notna()
    if given[~first].any() or given[first].mean() <= 0.5:
        return outcomes
    return outcomes.groupby(first.cumsum()).ffill()


def _identities(rows: pd.DataFrame, data: DataSettings) -> pd.DataFrame:
    """A rating or a status may change between two exports of one row. A return is another row."""
    is_return = np.zeros(len(rows), dtype=bool)
    for name, effect_of in data.outcomes.items():
        codes, found = looked_up(rows[OUTCOME + name], effect_of)
        is_return |= (found == "return").to_numpy()[codes]
    changing = [*ORIGIN, "rating", *filter(_STATUS.search, described_by(rows, OUTCOME))]
    return rows.drop(columns=changing, errors="ignore").assign(is_return=is_return)
