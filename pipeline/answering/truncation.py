"""The last accepted version of a rule file, and the check that a new one is not truncated."""

import json
import logging
from dataclasses import dataclass, field
from pathlib import Path

from pipeline.files import read_json, write_text

# A smaller loss of rows is an ordinary edit.
_MIN_LOST_ROWS = 5
# The fraction of rows that may be lost: from anywhere, and from the end of the file.
_MAX_LOST_FRACTION = 0.5
_MAX_LOST_TAIL_FRACTION = 0.2

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class FileVersion:
    """The parsed content of a block list or an availability file."""

    # The arguments of `Withheld`.
    ids: list[str]
    all_but: bool = False
    # The item id of each row, in file order. A block list has none, since any edit of it is valid.
    row_ids: list[str] = field(default_factory=list)
    # None for a block list or a directory.
    ends_with_newline: bool | None = None


def find_truncation(previous: FileVersion, current: FileVersion) -> str | None:
    """Return the evidence that `current` is a truncated file, or None if there is none."""
    row_count, previous_count = len(current.row_ids), len(previous.row_ids)
    lost_count = previous_count - row_count
    counts = f"it has {row_count:,} rows, and the last accepted version had {previous_count:,}"
    if lost_count > 0 and previous.ends_with_newline and current.ends_with_newline is False:
        return f"its last line is incomplete, {counts}"
    if lost_count < _MIN_LOST_ROWS:
        return None
    is_prefix = current.row_ids == previous.row_ids[:row_count]
    is_tail_lost = is_prefix or set(current.row_ids).isdisjoint(previous.row_ids[row_count:])
    max_fraction = _MAX_LOST_TAIL_FRACTION if is_tail_lost else _MAX_LOST_FRACTION
    return counts if lost_count > max_fraction * previous_count else None


class AcceptedVersionStore:
    """Holds one version. With a `path`, it is shared between processes and outlasts a restart."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._unsaved: FileVersion | None = None

    def load(self) -> FileVersion | None:
        if self._unsaved or not (self._path and self._path.exists()):
            return self._unsaved
        try:
            return FileVersion(**read_json(self._path))
        except (OSError, TypeError, ValueError) as error:
            logger.warning("%s is unreadable, and is ignored: %s", self._path, error)
            return None

    def save(self, version: FileVersion) -> None:
        self._unsaved = version
        if self._path is None:
            return
        try:
            write_text(self._path, json.dumps(vars(version)))
        except OSError as error:  # A read-only project can still be queried.
            logger.warning("%s cannot be written: %s", self._path, error)
        else:
            self._unsaved = None
