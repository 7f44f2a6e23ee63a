"""Text files as batches of cells, whatever their encoding, separator and quoting."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from pipeline.data.limits import check_size
from pipeline.data.reading.names import hits

# In order of preference: a file split by semicolons has commas too, in its numbers.
SEPARATORS = ("::", "\t", ";", ",", "|", " ")

# Stands in for `::` and for runs of spaces, since Arrow splits on one character.
_UNIT = "\x1f"
_SAMPLE_LINES, _SAMPLE_BYTES, _BATCH_BYTES = 200, 1 << 17, 1 << 25


def batches(text: bytes, separator: str | None, wanted: Collection[str]) -> Iterator[pd.DataFrame]:
    """Cells by position, indexed by row number. `wanted` names help to choose the separator."""
    sample = text[:_SAMPLE_BYTES].decode(errors="ignore").split("\n")
    lines = [line for line in sample if line.strip()][:_SAMPLE_LINES]
    lines = lines or [""]
    separator = separator or _likeliest_separator(lines, wanted)
    widths = Counter(map(len, _rows(lines, separator)))
    check_size("it", max(widths), "columns")
    usual_width = widths.most_common(1)[0][0]
    # Where most cells of a column hold a line break, the usual line is only part of a row.
    header_width = next(width for width in widths if width >= usual_width)
    text, character = _one_character(text, separator)
    text = _mend_quotes(text, character.encode(), header_width) if b'"' in text else text

    start, first_row = 0, 1
    while start < len(text):
        end = _end_of_row(text, start, min(start + _BATCH_BYTES, len(text) - 1))
        cells = _parse(text[start:end], character, usual_width, max(widths))
        if character != separator:
            cells = cells.apply(lambda column: column.str.replace(_UNIT, separator))
        yield cells.set_axis(cells.index + first_row)
        start, first_row = end, first_row + len(cells)


def listed_pairs(text: bytes) -> Iterator[pd.DataFrame]:
    """Lines of `user item item ...` as a table of two columns, under a header."""
    lines = pc.split_pattern(pa.array([text], pa.large_string()), "\n").flatten()
    words = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(lines))
    items = pc.list_slice(words, 1)
    owners = pc.list_parent_indices(items)
    # NCF's files of negatives begin each line with `(user,item)`.
    users = pc.replace_substring_regex(pc.list_element(words, 0), r"^\((.*),.*\)$", r"\1")
    yield pd.DataFrame([["user", "item"]], dtype="str")
    pairs = pa.table([users.take(owners), pc.list_flatten(items)], ["0", "1"]).to_pandas()
    yield pairs.set_axis([0, 1], axis=1).set_axis(owners.to_numpy() + 1)


def _likeliest_separator(lines: list[str], wanted: Collection[str]) -> str:
    """The first that gives a header of wanted names, and rows of one width."""
    named, regular = {}, {}
    for separator in SEPARATORS:
        rows = _rows(lines, separator)
        widths = Counter(len(row) for row in rows if len(row) > 1)
        regular[separator] = max(widths.values(), default=0)
        named[separator] = max(hits(row, wanted) for row in rows)
    best = max(regular.values())
    plausible = [each for each in SEPARATORS if regular[each] >= 0.5 * best]
    return max(plausible, key=lambda each: (named[each] > 1, regular[each] >= 0.8 * best))


def _rows(lines: list[str], separator: str) -> list[list[str]]:
    text, character = _one_character("\n".join(lines).encode(), separator)
    each_alone = (
        csv.reader([line], delimiter=character, skipinitialspace=True)
        for line in text.decode().split("\n")
    )
    return [next(row) for row in each_alone]


def _one_character(text: bytes, separator: str) -> tuple[bytes, str]:
    if separator == " ":
        return re.sub(rb"(?m)^ +| +$| (?= )", b"", text).replace(b" ", _UNIT.encode()), _UNIT
    if len(separator.encode()) > 1:
        return text.replace(separator.encode(), _UNIT.encode()), _UNIT
    return text, separator


def _mend_quotes(text: bytes, separator: bytes, width: int) -> bytes:
    """Make every quote a proper one, so that a stray one cannot swallow the rows after it."""
    edge = re.escape(separator) + rb"\n"
    quoted = rb'"(?:[^"]++|"")*+"'
    on_one_line = rb'"(?:[^"\n]++|"")*+"'
    sound = re.compile(rb'(?:[^"]++|(?<![^%b])%b(?=[%b]))*+' % (edge, on_one_line, edge))
    padded, backslashed = rb" *(%b) *" % quoted, rb'"((?:[^"\\\n]|\\.)*+)"'
    bare = re.compile(rb"(?P<bare>[^%b]*)" % edge)
    doubtful = re.compile(rb"(?:%b|%b|%b)(?=[%b])" % (padded, backslashed, bare.pattern, edge))
    parts, start = [], 0
    while (stretch := sound.match(text, start)) and (stop := stretch.end()) < len(text):
        cell_start = max(start - 1, *(text.rfind(end, start, stop) for end in (separator, b"\n")))
        cell = doubtful.match(text, cell_start + 1)
        if cell and b"\n" in cell[0] and _row_follows(text, stop, separator, width):
            cell = bare.match(text, cell_start + 1)
        assert cell is not None
        parts += [text[start : cell.start()], _well_quoted(cell)]
        start = cell.end()
    return b"".join([*parts, text[start:]])


def _row_follows(text: bytes, place: int, separator: bytes, width: int) -> bool:
    """Whether this line and the next are both whole rows, with a number in the same form."""
    begin, middle = text.rfind(b"\n", 0, place) + 1, text.index(b"\n", place) + 1
    lines = text[begin : middle - 1], text[middle : text.index(b"\n", middle)]
    this, following = (re.sub(rb"\d+", b"0", line).split(separator) for line in lines)
    return len(this) == len(following) == width and any(
        one == other and b"0" in one for one, other in zip(this, following, strict=True)
    )


def _well_quoted(cell: re.Match[bytes]) -> bytes:
    if cell["bare"] is None and cell[1]:
        return cell[1]
    content = cell[2].replace(b'\\"', b'"') if cell["bare"] is None else cell["bare"]
    return b'"%b"' % content.replace(b'"', b'""')


def _end_of_row(text: bytes, start: int, near: int) -> int:
    end = text.index(b"\n", near)
    if text.count(b'"', start, end) % 2:
        rest_of_row = re.compile(rb'[^"]*"(?:[^"\n]++|"[^"]*")*+').match(text, end)
        assert rest_of_row is not None
        end = rest_of_row.end()
    return end + 1


def _parse(text: bytes, separator: str, usual_width: int, widest: int) -> pd.DataFrame:
    odd: dict[int, list[str]] = {}

    def keep_aside(row: pyarrow.csv.InvalidRow) -> str:
        cells = next(csv.reader([row.text], delimiter=separator))
        odd[row.number - 1] = [*(cells + [""] * widest)[:widest], "".join(cells[widest:])]
        return "skip"

    names = list(map(str, range(usual_width)))
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    table = pyarrow.csv.read_csv(
        pa.BufferReader(text),
        # With threads, Arrow would not say which row was odd.
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 1),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=keep_aside,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
    )
    cells = table.to_pandas().set_axis(range(usual_width), axis=1)
    if not odd:
        return cells
    cells.index = np.delete(np.arange(len(cells) + len(odd)), list(odd))
    others = pd.DataFrame(odd.values(), index=list(odd), dtype="str")
    return pd.concat([cells, others]).sort_index().astype("str")
