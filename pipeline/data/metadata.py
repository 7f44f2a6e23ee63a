"""What is known about items or users, as one row for each id.

Besides the id and `title`, the table has `category:NAME` (values joined by `|`), `text:NAME` and
`number:NAME` columns.
"""

import re
from collections.abc import Callable

import pandas as pd

from pipeline.data.events import CATEGORY, NUMBER, TEXT
from pipeline.data.limits import MAX_ID_LENGTH, MAX_TITLE_LENGTH
from pipeline.data.log import ORIGIN, TOO_LONG, get_first_reasons, read_files
from pipeline.data.reading.ids import find_invalid_ids, truncate_categories, truncate_text
from pipeline.data.reading.numbers import Decimal, as_numbers
from pipeline.data.reading.tables import SURPLUS, Layout
from pipeline.data.settings import MetadataFile

_FLAG = "flag:"
# In a cell that holds a Python or JSON list, of records or of text.
_NAMED = re.compile(r"""["']name["']: *(?:"([^"]*)"|'([^']*)')""")
_QUOTED = re.compile(r""""([^"]*)"|'([^']*)'""")


def read_metadata(
    file: MetadataFile | None,
    side: str,
    known: pd.Series,
    decimal: Decimal | None = None,
    on_message: Callable[[str], None] = print,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table, with ids under `side`, and the rows set aside. Of two for one id, the last holds.

    `known` are the distinct ids that the events have. `on_message` reports skipped input.
    """
    if file is None:
        return pd.DataFrame(columns=[side, "title"], dtype="str"), pd.DataFrame()
    flags = [flag for flags in file.flags.values() for flag in flags]
    kinds = {CATEGORY: file.categories, TEXT: file.text, NUMBER: file.numbers, _FLAG: flags}
    columns = {side: file.id} | ({"title": file.title} if file.title else {})
    columns |= {kind + name: name for kind, names in kinds.items() for name in names}
    cells = read_files([file.path], columns, file, on_message, f"data.{side}s")

    faults = {TOO_LONG: cells[SURPLUS], f"it has no {side}": cells[side].isna()}
    faults |= find_invalid_ids(pd.Index(cells[side].fillna("")), side)
    reasons = get_first_reasons(faults, cells.index)
    set_aside = cells.loc[reasons.index, [*ORIGIN, side]].assign(reason=reasons).sort_index()
    set_aside[side] = truncate_text(set_aside[side], MAX_ID_LENGTH)
    cells = cells.drop(index=reasons.index).drop_duplicates(side, keep="last")

    table = cells.reindex(columns=[side, "title", *(TEXT + n for n in file.text)]).astype("str")
    table["title"] = truncate_text(table["title"], MAX_TITLE_LENGTH)
    for name in file.numbers:
        table[NUMBER + name] = as_numbers(cells[NUMBER + name], decimal)
    for name in file.categories:
        values = cells[CATEGORY + name]
        joined = {cell: _joined(cell, file.category_separator) for cell in values.dropna().unique()}
        table[CATEGORY + name] = truncate_categories(values.map(joined).astype("str"))
    for name, group in file.flags.items():
        raised = (cells[_FLAG + flag].str.lower().isin(["1", "true", "yes"]) for flag in group)
        names = (
            mark.map({True: f"|{flag}", False: ""})
            for mark, flag in zip(raised, group, strict=True)
        )
        listed = sum(names, pd.Series("", cells.index)).astype("str").str.removeprefix("|")
        table[CATEGORY + name] = listed.mask(listed == "")
    return _under_event_ids(table, side, file, known, on_message), set_aside


def _joined(cell: str, separator: str) -> str | None:
    if cell.startswith("[") and cell.endswith("]"):
        quoted = _NAMED.findall(cell) or _QUOTED.findall(cell)
        values = ["".join(either) for either in quoted] or cell[1:-1].split(",")
    else:
        values = cell.split(separator)
    return "|".join(dict.fromkeys(filter(None, map(str.strip, values)))) or None


def _under_event_ids(
    table: pd.DataFrame,
    side: str,
    file: MetadataFile,
    known: pd.Series,
    on_message: Callable[[str], None],
) -> pd.DataFrame:
    def bare(ids: pd.Series) -> pd.Series:
        prefix = file.ignore_prefix.pattern if file.ignore_prefix else ""
        return ids.str.replace(f"^(?:{prefix})", "", regex=True) if prefix else ids

    if file.links:
        columns = {side: file.links.id, "key": file.links.key}
        layout = Layout(aliases=file.aliases)
        links = read_files([file.links.path], columns, layout, on_message, f"data.{side}s")
        links = links.loc[links[side].str.len() <= MAX_ID_LENGTH, list(columns)].dropna()
    elif file.ignore_prefix:
        ids = pd.concat([known, table[side][~bare(table[side]).isin(bare(known))]])
        links = pd.DataFrame({side: ids.array, "key": ids.array})
    else:
        return table.reset_index(drop=True)
    keyed = table.drop(columns=side).assign(key=bare(table[side]))
    joined = links.assign(key=bare(links["key"])).merge(keyed, on="key").drop(columns="key")
    return joined.drop_duplicates(side, keep="last").reset_index(drop=True)
