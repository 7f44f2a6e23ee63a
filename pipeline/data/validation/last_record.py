"""Whether the last record of a text file that has no final newline is complete.

Every test requires the last record to be more extreme than all other sampled records, so an
irregular format weakens detection instead of causing false alarms.
"""

import csv
import json
import string
from collections import Counter
from itertools import dropwhile
from typing import Literal

from pipeline.data.reading.delimited import SEPARATORS

# `ambiguous` is both a valid record and a possible prefix of one.
RecordState = Literal["complete", "ambiguous", "partial"]

_MIN_REFERENCE_VALUES = 20
_SEPARATOR_SAMPLE_LINES = 100
_UNIT_SEPARATOR = "\x1f"
_END_MARKER = "\x1e"


def classify_json_lines(text: str) -> RecordState:
    """A JSON document that is not JSON Lines counts as complete: its parser detects truncation."""
    *lines, last_line = text.rstrip().split("\n")
    is_json_lines = bool(lines) and _is_json_object(lines[-1]) and last_line.startswith("{")
    return "partial" if is_json_lines and not _is_json_object(last_line) else "complete"


def classify_delimited(text: str, reference_text: str, separator: str | None) -> RecordState:
    """`reference_text` is the tail of another file of the source, or empty."""
    lines = text.splitlines(keepends=True)
    if len(lines) < 2:
        return "ambiguous"
    separator = separator or _detect_separator(lines[:-1][-_SEPARATOR_SAMPLE_LINES:])
    *records, last_record = _parse_records(lines, separator)
    if not records:
        return "ambiguous"
    width = Counter(map(len, reversed(records))).most_common(1)[0][0]
    # Parsed alone, the last line is unaffected by a stray quote above it.
    last_line, *end_marker = _parse_records([lines[-1], _END_MARKER], separator)
    if len(last_line) == width:
        last_record = [*last_line[:-1], last_line[-1].removesuffix(_END_MARKER)]
    records = list(dropwhile(lambda record: len(record) != width, records))
    is_short = len(last_record) < min(map(len, records))

    references = _parse_records(reference_text.splitlines(keepends=True), separator)[1:-1]
    # The first record is the header, or is cut by the start of the sample.
    rows = [record for record in (*records[1:], *references) if len(record) == width]
    if is_short:
        return "ambiguous" if _is_footer(last_record, rows) else "partial"
    if not end_marker and len(last_line) == width:
        return "partial"
    if lines[-1].endswith('"') or len(last_record) > width:
        return "complete"
    return _classify_value(last_record[-1], [row[-1] for row in rows])


def _classify_value(value: str, references: list[str]) -> RecordState:
    lengths = set(map(len, references))
    is_prefix = any(other != value and other.startswith(value) for other in references)
    is_shortest = len(references) >= _MIN_REFERENCE_VALUES and len(value) < min(lengths)
    if is_shortest and (is_prefix or len(lengths) == 1):
        return "partial"
    is_longest = bool(lengths) and len(value) >= max(lengths)
    return "complete" if is_longest or (value in references and not is_prefix) else "ambiguous"


def _is_footer(record: list[str], rows: list[list[str]]) -> bool:
    """A line such as `(12 rows)` has characters that the first column never has."""
    alphabet = set(string.digits).union(*(row[0] for row in rows))
    return bool(rows) and not alphabet.issuperset(record[0])


def _detect_separator(lines: list[str]) -> str:
    def count_regular_records(separator: str) -> int:
        widths = Counter(len(record) for record in _parse_records(lines, separator))
        return max((count for width, count in widths.items() if width > 1), default=0)

    return max(SEPARATORS, key=count_regular_records)


def _parse_records(lines: list[str], separator: str) -> list[list[str]]:
    reader = csv.reader(
        (line.replace(separator, _UNIT_SEPARATOR) for line in lines),
        delimiter=_UNIT_SEPARATOR,
        skipinitialspace=True,
    )
    return [record for record in reader if record]


def _is_json_object(line: str) -> bool:
    try:
        return isinstance(json.loads(line), dict)
    except (ValueError, RecursionError):
        return False
