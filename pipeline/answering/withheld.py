"""The files that keep items out of every list: a block list, and a column of availability."""

import logging
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.answering.truncation import AcceptedVersionStore, FileVersion, find_truncation
from pipeline.data.log import ROW, read_files
from pipeline.data.reading.decoding import as_utf8, encoding_of
from pipeline.data.reading.numbers import as_numbers
from pipeline.data.reading.tables import SURPLUS, Layout
from pipeline.data.vocabulary import Vocabulary
from pipeline.errors import RecmillError
from pipeline.files import digest
from pipeline.project import PARAMS, STATE, list_accept_markers
from pipeline.serving_files import BLOCKED
from pipeline.strict import Strict

_YES = r"true|t|yes|y|x|in[ _-]?stock|available|active|published"
_NO = r"|false|f|no|n|-|n/?a|null|out[ _-]?of[ _-]?stock|sold[ _-]?out|(un|not[ _-]?)available"
_NO += r"|inactive|discontinued|draft|archived"
_ACCEPTED_VERSIONS = STATE / "rules"

REFUSAL_MESSAGE = "%s is refused, and the last good one stays in use: %s"

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Withheld:
    """These ids or, with `all_but`, every other, whether or not a model knows them."""

    ids: frozenset[str]
    all_but: bool = False

    def holds(self, name: str) -> bool:
        return (name in self.ids) != self.all_but

    def among(self, catalogue: Vocabulary) -> np.ndarray:
        codes, marks = catalogue.encode(self.ids), np.full(len(catalogue), self.all_but)
        marks[codes[codes >= 0]] = not self.all_but
        return marks


class Availability(Layout):
    """An item that has no row is not available, unless `unlisted` is true."""

    path: Path
    id: str
    column: str
    unlisted: bool = False

    def withheld(self, path: Path, catalogue: pd.Index) -> Withheld:
        return _to_withheld(self.read_version(path, catalogue))

    def read_version(self, path: Path, catalogue: pd.Index) -> FileVersion:
        if not path.exists():
            raise RecmillError(f"{self.path}, which says what is available, is missing")
        columns = {"item": self.id, "state": self.column}
        cells = read_files([path], columns, self, section="serving.availability")
        states, stock = cells["state"].fillna("").str.lower(), as_numbers(cells["state"], None)
        is_clear = (stock.notna() | states.str.fullmatch(f"{_YES}|{_NO}")) & ~cells[SURPLUS]
        if not is_clear.all():
            row, state = cells.loc[is_clear.idxmin(), [ROW, "state"]]
            raise RecmillError(
                f"{self.path}, row {row}: is {state!r} available? Write yes, no or a count"
            )
        if not catalogue.isin(cells["item"]).any():
            raise RecmillError(f"{self.id!r} of {self.path} has none of the model's items")
        # An item may have a row for each size or warehouse, and one is enough.
        items = cells["item"].dropna()
        available = frozenset(items[(stock > 0) | states.str.fullmatch(_YES)].tolist())
        row_ids = items.tolist()
        ids = frozenset(row_ids) - available if self.unlisted else available
        return FileVersion(sorted(ids), not self.unlisted, row_ids, _ends_with_newline(path))


class RuleReader:
    """Reads one rule file, and falls back on its last accepted version."""

    def __init__(
        self,
        path: Path,
        parse: Callable[[Path, pd.Index], FileVersion],
        store: AcceptedVersionStore,
        marker_paths: list[Path],
    ) -> None:
        self._path = path
        self._parse = parse
        self._store = store
        self.marker_paths = marker_paths

    def __call__(self, catalogue: pd.Index) -> Withheld:
        try:
            return self.read_current(catalogue)
        except RecmillError as error:
            if (withheld := self.read_last_accepted()) is None:
                raise
            logger.warning(REFUSAL_MESSAGE, self._path, error)
            return withheld

    def read_last_accepted(self) -> Withheld | None:
        version = self._store.load()
        return _to_withheld(version) if version else None

    def read_current(self, catalogue: pd.Index) -> Withheld:
        """Parse the file and record it as accepted; raise `RecmillError` if it is refused."""
        change_time = _get_change_time(self._path)
        current = self._parse(self._path, catalogue)
        previous = self._store.load()
        if previous is None:
            self._log_low_coverage(current, catalogue)
        elif change_time != _get_change_time(self._path):
            raise RecmillError("it changed while it was being read")
        elif (evidence := find_truncation(previous, current)) and not any(
            path.exists() and path.stat().st_mtime_ns >= change_time for path in self.marker_paths
        ):
            command = shlex.join(["touch", str(self.marker_paths[0].absolute())])
            raise RecmillError(f"it looks truncated: {evidence}. If it is complete, run: {command}")
        if current != previous:
            self._store.save(current)
        return _to_withheld(current)

    def _log_low_coverage(self, version: FileVersion, catalogue: pd.Index) -> None:
        """With no earlier version, a short file may as well be a shop with many retired items."""
        unlisted_count = np.count_nonzero(~catalogue.isin(version.row_ids))
        if version.all_but and unlisted_count > len(catalogue) / 2:
            message = "%s has no row for %d of the model's %d items, which are withheld"
            logger.warning(message, self._path, unlisted_count, len(catalogue))


class Withholding(Strict):
    """The `serving` section of `params.yaml`."""

    availability: Availability | None = None
    blocked: Path = BLOCKED

    def readers(self, root: Path = Path()) -> dict[Path, Callable[[pd.Index], Withheld]]:
        """For each file, what gives the ids that it withholds from a catalogue."""
        is_project = (root / PARAMS).exists() or (root / STATE).is_dir()
        rules = {self.blocked: (self._read_block_list, "blocked")}
        if self.availability:
            settings_json = self.availability.model_dump_json(include={"id", "column", "unlisted"})
            rules[self.availability.path] = (self.availability.read_version, settings_json)
        readers: dict[Path, Callable[[pd.Index], Withheld]] = {}
        for path, (parse, settings_key) in rules.items():
            store_path = root / _ACCEPTED_VERSIONS / f"{digest(str(path), settings_key)}.json"
            store = AcceptedVersionStore(store_path if is_project else None)
            marker_paths = [root / marker_path for marker_path in list_accept_markers(path)]
            readers[root / path] = RuleReader(root / path, parse, store, marker_paths)
        return readers

    def _read_block_list(self, path: Path, catalogue: pd.Index) -> FileVersion:
        """An id on each line, which may go on after a comma, semicolon or tab."""
        if not path.exists():
            if self.blocked == BLOCKED:
                return FileVersion([])
            raise RecmillError(f"the block list {self.blocked} is missing")
        blocks = [path.read_bytes()]
        lines = as_utf8(blocks, encoding_of(blocks)).decode().splitlines()
        first_fields = [_unquote(re.split(r"[,;\t]", line)[0]) for line in lines]
        return FileVersion(sorted({*first_fields, *map(_unquote, lines)}))


def _to_withheld(version: FileVersion) -> Withheld:
    return Withheld(frozenset(version.ids), version.all_but)


def _unquote(text: str) -> str:
    return text.strip().strip('"')


def _get_change_time(path: Path) -> int:
    """Return the latest ctime at or under `path`, which `rsync -t` cannot backdate, or 0."""
    entries = filter(Path.exists, [path, *path.rglob("*")])
    return max((entry.stat().st_ctime_ns for entry in entries), default=0)


def _ends_with_newline(path: Path) -> bool | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 1))
        return file.read(1) == b"\n"
