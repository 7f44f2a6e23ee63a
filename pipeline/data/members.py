"""The files that a path stands for: itself, a folder's, a glob's, and those in zips and gzips."""

import glob
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath
from typing import Any

from pipeline.data.limits import check_size
from pipeline.data.table_formats import (
    check_plain_archive,
    check_plain_files,
    parse_partition_values,
)
from pipeline.errors import RecmillError

SQLITE = (".sqlite", ".sqlite3", ".db")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", *JSON_SUFFIXES)
DATA_SUFFIXES = (*TEXT_SUFFIXES, ".parquet", ".xlsx", *SQLITE)
# Hidden files, what Spark, macOS and Excel leave beside theirs, and a data set's notes.
_NEVER_DATA = re.compile(
    r"(?i)(^|/)(\.|~\$|_[^./]*$|_+(temporary|delta_log|macosx)/|(readme|license)(\.\w+)?$)"
)
_BLOCK = 1 << 24
# Only content beyond `_MIN_CHECKED_BYTES` is checked. Most logs compress 5 to 30 times, and wide
# ones of mostly constant fields over 100 times, but their lines still compress to over 2 bytes.
_MAX_COMPRESSION_RATIO = 100
_MAX_WIDE_COMPRESSION_RATIO = 300
_MIN_CHECKED_BYTES = 500 * 10**6
_UNPACKING_ERRORS = (
    *(EOFError, RuntimeError, gzip.BadGzipFile, zipfile.BadZipFile),
    *(lzma.LZMAError, zlib.error),
)


@dataclass(frozen=True)
class Member:
    """`name` is relative to the path that was asked for, and has lost any `.gz`."""

    name: PurePosixPath
    path: Path
    size: int
    inside: str | None = None

    def __str__(self) -> str:
        return f"{self.path}/{self.inside}" if self.inside else str(self.path)

    @property
    def suffix(self) -> str:
        return self.name.suffix.lower()

    @property
    def is_packed(self) -> bool:
        return self.inside is not None or self.path.suffix.lower() == ".gz"

    @property
    def partition_values(self) -> dict[str, str | None]:
        """The columns that its `key=value` directories define."""
        return parse_partition_values(PurePosixPath(str(self)))

    def blocks(self) -> Iterator[bytes]:
        """The unpacked content. A block ends where a line does, and so between two characters."""
        line_count = 0
        try:
            with ExitStack() as stack:
                file: Any = stack.enter_context(self.path.open("rb"))
                if self.inside:
                    file = stack.enter_context(zipfile.ZipFile(file)).open(self.inside)
                if str(self).lower().endswith(".gz"):
                    if not file.peek(1):  # The gzip module would read it as an empty file.
                        raise EOFError("it has 0 bytes")
                    file = gzip.GzipFile(fileobj=file)
                while block := file.read(_BLOCK) + file.readline(_BLOCK):
                    check_size(self, file.tell(), "bytes")
                    if self.is_packed:
                        line_count += block.count(b"\n")
                        self._check_expansion(file.tell(), line_count)
                    # In UTF-16, the other half of the line's end may follow it.
                    yield block + file.read(file.peek(1)[:1] == b"\0")
        except _UNPACKING_ERRORS as error:
            raise RecmillError(f"{self} cannot be unpacked: {error}") from None

    def _check_expansion(self, byte_count: int, line_count: int) -> None:
        compressed_size = self.path.stat().st_size
        is_wide = compressed_size > 2 * line_count
        max_ratio = _MAX_WIDE_COMPRESSION_RATIO if is_wide else _MAX_COMPRESSION_RATIO
        if byte_count > (max_size := max(_MIN_CHECKED_BYTES, max_ratio * compressed_size)):
            raise RecmillError(
                f"{self} expands to over {max_size:,} bytes, more than {max_ratio} times its "
                "size; if that is expected, decompress it first"
            )


def is_many(path: Path) -> bool:
    if path.exists():
        return path.is_dir()
    return glob.has_magic(str(path.relative_to(_find_existing_parent(path))))


def members(
    path: Path,
    pattern: str | None = None,
    ours: Callable[[Path], bool] = lambda _: False,
    passed_over: Callable[[str], None] = lambda _: None,
) -> list[Member]:
    """In order of name. Of a folder or zip, those that match `pattern`, or else look like data."""

    def wanted(name: PurePosixPath, chosen_by_user: bool = False) -> bool:
        if _NEVER_DATA.search(str(name)):
            return False
        if pattern:
            return fnmatch(name.name.lower(), pattern.lower())
        if not (is_data := chosen_by_user or name.suffix.lower() in DATA_SUFFIXES):
            passed_over(str(name))
        return is_data

    found = []
    for file, name in _files(path):
        if ours(file):
            continue
        if file.suffix.lower() == ".zip":
            within = name.with_suffix("") if file != path else PurePosixPath()
            entries = _entries(file)
            selected = [
                Member(within / inner, file, entry.file_size, entry.filename)
                for entry in entries
                if wanted(inner := _unpacked(entry.filename.lstrip("/")))
            ]
            names = [entry.filename for entry in entries]
            check_plain_archive(file, names, [str(member.inside) for member in selected])
            found += selected
        elif file == path or wanted(_unpacked(name), chosen_by_user=not path.is_dir()):
            found.append(Member(_unpacked(name), file, file.stat().st_size))
        check_size(path, len(found), "files")
    check_size(path, sum(member.size for member in found), "bytes")
    check_plain_files(member.path for member in found if member.path != path)
    return sorted(found, key=lambda member: (member.name, member.path))


def loose_files(path: Path) -> list[Path]:
    """Those that may hold data, however many and large. Zips are left shut."""
    files = [file for file, name in _files(path) if file == path or may_be_data(name)]
    check_plain_files(file for file in files if file != path)
    return files


def may_be_data(name: PurePosixPath) -> bool:
    return not _NEVER_DATA.search(str(_unpacked(name)))


def _files(path: Path) -> Iterator[tuple[Path, PurePosixPath]]:
    if path.is_file():
        root, files = path.parent, iter([path])
    elif path.is_dir():
        root, files = path, iter(path.rglob("*"))
    elif is_many(path):
        root = _find_existing_parent(path)
        files = iter(root.glob(str(path.relative_to(root))))
    else:
        raise RecmillError(f"{path} does not exist")
    return ((file, PurePosixPath(file.relative_to(root))) for file in files if file.is_file())


def _find_existing_parent(path: Path) -> Path:
    return next(directory for directory in path.parents if directory.is_dir())


def _entries(file: Path) -> list[zipfile.ZipInfo]:
    try:
        with zipfile.ZipFile(file) as archive:
            return [entry for entry in archive.infolist() if not entry.is_dir()]
    except zipfile.BadZipFile as error:
        raise RecmillError(f"{file} cannot be unpacked: {error}") from None


def _unpacked(name: str | PurePosixPath) -> PurePosixPath:
    name = PurePosixPath(name)
    return name.with_suffix("") if name.suffix.lower() == ".gz" else name
