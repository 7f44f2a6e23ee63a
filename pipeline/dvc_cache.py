"""Removing corrupt objects from DVC's cache, so that DVC recomputes their outputs.

DVC never hashes a read-only object again, and records a copy of it under the expected hash.
"""

import hashlib
from functools import partial
from pathlib import Path

from pipeline.files import read_json

_DEFAULT_DIRECTORY = Path(".dvc/cache/files/md5")
_OBJECT_PATTERN = "[0-9a-f]" * 2 + "/" + "[0-9a-f]" * 30 + "*"


def remove_corrupt_output(directory: Path, object_id: str) -> int:
    """Verify an output's object, and those of its files. Return the number removed."""
    path = directory / object_id[:2] / object_id[2:]
    if _remove_if_corrupt(path):
        return 1
    entries = read_json(path) if path.suffix == ".dir" and path.exists() else []
    return sum(remove_corrupt_output(directory, entry["md5"]) for entry in entries)


def remove_corrupt_objects(modified_after_ns: int) -> int:
    """Verify the default cache's objects with a later mtime. Return the number removed."""
    paths = _DEFAULT_DIRECTORY.glob(_OBJECT_PATTERN)
    return sum(
        _remove_if_corrupt(path)
        for path in paths
        if path.is_file() and path.stat().st_mtime_ns > modified_after_ns
    )


def _remove_if_corrupt(path: Path) -> bool:
    if not path.exists():
        return False
    with path.open("rb") as file:
        actual = hashlib.file_digest(file, partial(hashlib.md5, usedforsecurity=False)).hexdigest()
    if is_corrupt := actual != path.parent.name + path.name[:30]:
        path.unlink()
    return is_corrupt
