"""Writes that a reader, or a crash, never sees half done."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

PARTIAL = ".partial-"


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a path at which to make a file or folder, which then takes `target`'s place."""
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=PARTIAL, dir=target.parent))
    draft = scratch / "new" / target.name
    try:
        draft.parent.mkdir()
        yield draft
        if draft.is_dir() and target.is_dir():
            target.rename(scratch / "old")
        draft.replace(target)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def write_text(target: Path, text: str) -> None:
    with replacing(target) as draft:
        draft.write_text(text, encoding="utf-8")


def write_json(target: Path, content: Any) -> None:
    write_text(target, json.dumps(content, indent=2, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def digest(*parts: Any) -> str:
    """A short hash of JSON values and of the contents of files or folders, given as `Path`s."""
    return hashlib.sha256(json.dumps(parts, default=_contents).encode()).hexdigest()[:16]


def stamps(folder: Path) -> dict[str, list[int]]:
    """Each file's size and time, which show a change without reading it."""
    files = {str(path): path.stat() for path in folder.rglob("*") if path.is_file()}
    return {name: [status.st_size, status.st_mtime_ns] for name, status in files.items()}


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _contents(path: Path) -> str | dict[str, Path]:
    return {part.name: part for part in sorted(path.iterdir())} if path.is_dir() else sha256(path)
