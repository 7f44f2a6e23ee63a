"""The one reader: named columns of text from any file, with its header found and blanks dropped."""

import codecs
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import reduce
from itertools import chain, islice
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import ConfigDict, Field, field_validator

from pipeline.data.limits import REMEDY, check_size
from pipeline.data.members import JSON_SUFFIXES, SQLITE, Member
from pipeline.data.memory import check_memory
from pipeline.data.reading import delimited, records, workbooks
from pipeline.data.reading.decoding import as_utf8, encoding_of
from pipeline.data.reading.footprint import MemoryBudget
from pipeline.data.reading.names import (
    find_column_indices,
    get_column_names,
    hits,
    plain,
)
from pipeline.errors import MachineError, RecmillError
from pipeline.strict import Strict

# Marks a row with cells past the header's end, which show that its others may have slipped.
SURPLUS = "surplus"

_HEADER_WITHIN_ROWS = 50
_PEEKED_ROWS = 20_000
_MIN_TABLE_ROW_FRACTION = 0.9

Sheet = Iterator[pd.DataFrame]


class Layout(Strict):
    """How files are written. An encoding or separator that is not given is found in each file."""

    # YAML makes a number of a column that is named 2024.
    model_config = ConfigDict(coerce_numbers_to_str=True)

    layout: Literal["table", "lists"] = "table"
    names: list[str] | None = None
    # Other names of a column, for files that were written before or after it was renamed.
    aliases: dict[str, list[str]] = Field(default_factory=dict)
    separator: str | None = Field(None, pattern=r'^[^"\r\n]+$')
    encoding: str | None = None

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            return name and codecs.lookup(name).name
        except LookupError as error:
            raise ValueError(str(error)) from None


def check_files_fit(files: list[Member], column_count: int, layout: Layout) -> None:
    """Raise if `files` have too long a line, or need more memory than is available."""
    budget = MemoryBudget(column_count)
    for file in files:
        with _naming(file):
            budget.add_file(file, layout.layout == "lists")


def read_sheets(
    file: Member, columns: dict[str, str], layout: Layout, notice: Callable[[str], None]
) -> dict[str, pd.DataFrame]:
    """`columns` under their keys, and `SURPLUS`, indexed by row number. Empty cells are missing.

    A workbook gives a table for each sheet that has the columns. Other files give one, named "".
    """
    names = {role: get_column_names(name, layout.aliases) for role, name in columns.items()}
    wanted = set(map(plain, chain.from_iterable(names.values())))
    column_count = len(set(map(plain, columns.values())))
    tables, refusals = {}, {}
    hidden_sheets: list[str] = []
    with _naming(file):
        for name, sheet in _sheets(file, layout, wanted, hidden_sheets.append):
            header, batches = _under_header(sheet, wanted, column_count, layout.names)
            constants = _select_partition_values(file, names, header)
            roles = [role for role in columns if role not in constants]
            try:
                indices = {role: find_column_indices(names[role], header) for role in roles}
            except RecmillError as refusal:
                refusals[name] = refusal
                continue
            table = pd.concat([_chosen(batch, indices, names, header) for batch in batches])
            for role, value in constants.items():
                table[role] = pd.Series(value, table.index, dtype="str")
            tables[name] = table[[*columns, SURPLUS]]
        if refusals and not tables:
            raise next(iter(refusals.values()))
    for name, cause in (refusals | dict.fromkeys(hidden_sheets, "it is hidden")).items():
        notice(f"sheet {name!r} of {file.path.name} is not read: {cause}")
    empty = pd.DataFrame(columns=list(columns), dtype="str", index=pd.RangeIndex(0))
    return tables or {"": empty.assign(**{SURPLUS: False})}


def _select_partition_values(
    file: Member, names: dict[str, list[str]], header: list[str]
) -> dict[str, str | None]:
    """Return, by role, the value of each column that only a Hive partition directory has."""
    return {
        role: value
        for key, value in file.partition_values.items()
        for role, role_names in names.items()
        if plain(key) in (plain_names := set(map(plain, role_names)))
        and not hits(header, plain_names)
    }


def peek(file: Member, layout: Layout, usual_names: Collection[str]) -> tuple[pd.DataFrame, bool]:
    """The first rows of a file whose columns are not known yet, and whether it has a header."""
    check_files_fit([file], 0, layout)
    with _naming(file):
        tops = [
            _stripped(_top(sheet, _PEEKED_ROWS)[0].head(_PEEKED_ROWS)).dropna(how="all")
            for _, sheet in _sheets(file, layout, usual_names, peeking=True)
        ]
    if not any(len(top) for top in tops):
        return pd.DataFrame(), False
    cells = max(tops, key=lambda top: (_best_row(top, usual_names)[1], len(top)))
    row, named = _best_row(cells, usual_names)
    if named < 2:
        filled = cells.count(axis=1)
        row = int((filled >= min(filled.mode()[0], max(2, filled.mode()[0] - 1))).argmax())
        if not _looks_like_header(cells.iloc[row], cells.iloc[row + 1 :]):
            cells = cells.iloc[row:, : max(np.flatnonzero(cells.count())) + 1]
            return cells.set_axis([unnamed(place) for place in cells], axis=1), False
    header = _header(cells.iloc[row])
    return cells.iloc[row + 1 :, : len(header)].set_axis(header, axis=1), True


def contains_table(file: Member) -> bool:
    """Whether `file` has rows of several columns, unlike a corrupt file or an error page."""
    try:
        rows, _ = peek(file, Layout(), ())
    except MachineError:
        raise
    except RecmillError:
        return False
    return bool((rows.count(axis=1) > 1).mean() > _MIN_TABLE_ROW_FRACTION)


def unnamed(place: int) -> str:
    return f"column {place + 1}"


@contextmanager
def _naming(file: Member) -> Iterator[None]:
    try:
        yield
    except RecmillError as error:
        error.args = (f"cannot read {file}: {error}",)
        raise
    except MemoryError:
        raise MachineError(f"cannot read {file}: out of memory; {REMEDY}") from None


def _sheets(
    file: Member,
    layout: Layout,
    wanted: Collection[str],
    on_hidden_sheet: Callable[[str], None] = lambda _: None,
    peeking: bool = False,
) -> Iterator[tuple[str, Sheet]]:
    if file.suffix in SQLITE:
        raise RecmillError("a database is read through `source`, with a `query`")
    if file.suffix == ".xlsx":
        yield from workbooks.read_visible_sheets(b"".join(file.blocks()), on_hidden_sheet)
    elif file.suffix == ".parquet":
        yield "", records.parquet_batches(b"".join(file.blocks()))
    else:
        required_keys = () if peeking else wanted
        blocks = 1 if peeking and file.suffix != ".json" else None
        encoding = layout.encoding or encoding_of(islice(file.blocks(), blocks))
        if (text := as_utf8(islice(file.blocks(), blocks), encoding)).isspace():
            return
        if file.suffix in (".jsonl", ".ndjson") and not text.startswith(b"["):
            yield "", records.json_lines_batches(text, required_keys)
        elif file.suffix in JSON_SUFFIXES:
            batches = records.json_batches(text, required_keys)
            if (header := next(batches, None)) is not None:  # An empty list has none.
                yield "", chain([header], batches)
        elif layout.layout == "lists":
            yield "", delimited.listed_pairs(text)
        else:
            yield "", delimited.batches(text, layout.separator, wanted)


def _top(sheet: Sheet, rows: int) -> tuple[pd.DataFrame, Sheet]:
    """The first batches as one, holding `rows` or more if there are so many, and the rest."""
    taken = []
    for batch in sheet:
        taken.append(batch)
        if sum(map(len, taken)) >= rows:
            break
    top = pd.concat(taken).astype("str")
    check_size("it", top.shape[1], "columns")
    return top, sheet


def _under_header(
    sheet: Sheet, wanted: set[str], column_count: int, names: list[str] | None
) -> tuple[list[str], Sheet]:
    """The header is the early row with the most wanted names, so titles above do no harm."""
    top, rest = _top(sheet, _HEADER_WITHIN_ROWS)
    early = _stripped(top.head(_HEADER_WITHIN_ROWS))
    row, named = _best_row(early, wanted)
    if names and named < column_count:
        return names, chain([top], rest)
    return _header(early.iloc[row]), chain([top.iloc[row + 1 :]], rest)


def _best_row(cells: pd.DataFrame, wanted: Collection[str]) -> tuple[int, int]:
    rows = [row.dropna() for _, row in cells.head(_HEADER_WITHIN_ROWS).iterrows()]
    merits = [(hits(row, wanted), len(row)) for row in rows] or [(0, 0)]
    return merits.index(max(merits)), max(merits)[0]


def _header(row: pd.Series) -> list[str]:
    names = row.loc[: row.last_valid_index()].fillna("")
    return [name or unnamed(place) for place, name in enumerate(names)]


def _looks_like_header(row: pd.Series, below: pd.DataFrame) -> bool:
    numeric = row.dropna().str.fullmatch(r"[\d\W]*\d[\d\WTZ]*").any()
    return not (numeric or (below == row).any(axis=None))


def _chosen(
    batch: pd.DataFrame,
    indices: dict[str, list[int]],
    names: dict[str, list[str]],
    header: list[str],
) -> pd.DataFrame:
    # The estimate before reading assumes short values, so make sure that the next batch fits.
    check_memory(batch.memory_usage().sum())
    cells = pd.DataFrame({role: _coalesce_columns(batch, indices[role]) for role in indices})
    blank = cells.isna().to_numpy().all(axis=1)
    blank[blank] = _stripped(batch[blank]).isna().to_numpy().all(axis=1)
    past_the_end = _stripped(batch.iloc[:, len(header) :])
    cells[SURPLUS] = past_the_end.notna().to_numpy(bool).any(axis=1)
    # Exports that were joined into one file repeat their header.
    repeated = pd.DataFrame(
        {role: cells[role].isin([header[indices[role][0]], *names[role]]) for role in indices}
    )
    dropped = blank | repeated.to_numpy().all(axis=1)
    return cells[~dropped] if dropped.any() else cells


def _coalesce_columns(batch: pd.DataFrame, indices: list[int]) -> pd.Series:
    """Return each row's first value: JSON records may change a key in the middle of a file."""
    missing = pd.Series(index=batch.index, dtype="str")
    columns = _stripped(pd.DataFrame({index: batch.get(index, missing) for index in indices}))
    return reduce(pd.Series.fillna, (columns[index] for index in indices))


def _stripped(cells: pd.DataFrame) -> pd.DataFrame:
    def filled(text: pd.Series) -> pd.Series:
        return text.mask(empty) if (empty := text == "").any() else text

    return pd.DataFrame({name: filled(cells[name].str.strip()) for name in cells}, cells.index)
