"""Detects truncated text files by how they end, since a new day's row count proves nothing."""

from pathlib import Path
from statistics import median

import pandas as pd

from pipeline.data.members import JSON_SUFFIXES, loose_files
from pipeline.data.overlap import is_earlier
from pipeline.data.reading.tables import Layout
from pipeline.data.settings import DataSettings
from pipeline.data.validation.last_record import (
    RecordState,
    classify_delimited,
    classify_json_lines,
)
from pipeline.data.validation.limit import Limit
from pipeline.files import digest
from pipeline.strict import Strict

# Below the csv module's limit on the size of a field.
_TAIL_BYTES = 1 << 16
# These formats detect their own truncation.
_BINARY_SUFFIXES = (".parquet", ".xlsx", ".gz", ".zip")


class UnterminatedFile(Strict):
    """A text file with no final newline."""

    name: str
    size: int
    last_record: RecordState


class FileEndings(Strict):
    """How the text files under one path end."""

    terminated_count: int
    median_size: float
    # By a hash of the size and the tail, so that a file is reported once even if it is renamed.
    unterminated: dict[str, UnterminatedFile]

    @property
    def expects_newline(self) -> bool:
        """Tolerates one exception, such as a file that was edited by hand."""
        return len(self.unterminated) < min(2, self.terminated_count)


def profile_endings(data: DataSettings) -> dict[str, FileEndings]:
    """Return the endings of each local input, by its key in `data`."""
    inputs: dict[str, tuple[Path | str | None, Layout]] = {
        "events": (data.events, data),
        "test_events": (data.test_events, data),
    }
    for key, file in {"items": data.items, "users": data.users}.items():
        if file is not None and file.path != data.events:
            inputs[key] = file.path, file
    return {
        key: _profile_path(path, layout)
        for key, (path, layout) in inputs.items()
        if isinstance(path, Path)
    }


def check_endings(before: dict[str, FileEndings], now: dict[str, FileEndings]) -> Limit:
    """`before` is from the last accepted export, and empty if there is none."""
    failures = []
    for key, endings in now.items():
        accepted = before[key].unterminated if key in before else {}
        for fingerprint, file in endings.unterminated.items():
            if fingerprint in accepted or is_earlier(file.name):
                continue
            if reason := _explain_truncation(file, before.get(key, endings)):
                failures.append((file.name, reason, 1))
    table = pd.DataFrame(failures, columns=["file", "reason", "truncated"])
    return Limit("no file is truncated", table.astype({"truncated": int}), 0)


def _explain_truncation(file: UnterminatedFile, baseline: FileEndings) -> str | None:
    if file.last_record == "partial":
        return "it ends inside a row"
    is_small = 2 * file.size < baseline.median_size
    if baseline.expects_newline and (is_small or file.last_record == "ambiguous"):
        return "it has no final newline, unlike the source's other exports"
    return None


def _profile_path(path: Path, layout: Layout) -> FileEndings:
    # `loose_files` has no size limit, since Spark reads more than one machine can.
    sizes = {
        file: size
        for file in sorted(loose_files(path))
        if (size := file.stat().st_size) and file.suffix.lower() not in _BINARY_SUFFIXES
    }
    if not sizes:
        return FileEndings(terminated_count=0, median_size=0, unterminated={})
    largest = max(sizes, key=sizes.__getitem__)
    largest_tail = _read_tail(largest)
    unterminated = {}
    terminated_count = 0
    for file, size in sizes.items():
        tail = largest_tail if file is largest else _read_tail(file)
        if _is_terminated(tail):
            terminated_count += 1
            continue
        if file.suffix.lower() in JSON_SUFFIXES:
            state = classify_json_lines(tail)
        elif layout.layout == "lists":
            state = "ambiguous"
        else:
            reference_text = "" if file is largest else largest_tail
            state = classify_delimited(tail, reference_text, layout.separator)
        unterminated[digest(size, tail)] = UnterminatedFile(
            name=str(file), size=size, last_record=state
        )
    return FileEndings(
        terminated_count=terminated_count,
        median_size=median(sizes.values()),
        unterminated=unterminated,
    )


def _read_tail(file: Path) -> str:
    with file.open("rb") as stream:
        stream.seek(max(0, file.stat().st_size - _TAIL_BYTES))
        content = stream.read()
    # Without its NUL bytes, UTF-16 has the same separators and newlines as UTF-8.
    return content.replace(b"\0", b"").decode(errors="replace")


def _is_terminated(tail: str) -> bool:
    newline = "\n" if "\n" in tail else "\r"
    return not tail.rpartition(newline)[2].strip(" \x1a")
