"""A project's files in memory, where migrations edit them before anything is written."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pipeline.files import replacing
from pipeline.upgrading.yaml_editor import YamlEditor


class ProjectFiles:
    """Paths are relative to the working directory."""

    def __init__(self) -> None:
        self.changes: list[str] = []
        self._writes: list[tuple[Path, str, int | None]] = []

    def read(self, name: str | Path) -> str | None:
        """Return the text with all edits so far, or None if the file does not exist."""
        path = Path(name)
        for written_path, text, _ in reversed(self._writes):
            if written_path == path:
                return text
        return path.read_bytes().decode(errors="surrogateescape") if path.exists() else None

    def write(self, name: str | Path, text: str, *changes: str, mode: int | None = None) -> None:
        """`changes` are shown to the user. By default an existing file keeps its `mode`."""
        if text != self.read(name):
            self._writes.append((Path(name), text, mode))
            self.changes += [f"{name}: {change}" for change in changes]

    def add_line(
        self, name: str | Path, line: str, change: str | None = None, mode: int | None = None
    ) -> None:
        """Append `line` unless the file has it. Give `change` if `line` must not be shown."""
        text = self.read(name) or ""
        if line not in map(str.strip, text.splitlines()):
            newline = "\r\n" if "\r\n" in text else "\n"
            separator = newline if text and not text.endswith("\n") else ""
            text += separator + line + newline
            self.write(name, text, change or f"added {line}", mode=mode)

    @contextmanager
    def edit_yaml(self, name: str | Path) -> Iterator[YamlEditor]:
        """A file that the user deleted stays deleted."""
        text = self.read(name)
        yield (editor := YamlEditor(str(name), "{}" if text is None else text))
        if text is not None:
            self.write(name, editor.text, *editor.changes)

    def commit(self) -> None:
        """Write every temporary file, then rename them in the order of the `write` calls."""
        with ExitStack() as renames:
            for path, text, mode in reversed(self._writes):
                temporary_path = renames.enter_context(replacing(path.resolve()))
                with temporary_path.open("wb") as file:
                    file.write(text.encode(errors="surrogateescape"))
                    file.flush()
                    os.fsync(file.fileno())
                if mode is not None:
                    temporary_path.chmod(mode)
                elif path.exists():
                    shutil.copymode(path, temporary_path)
