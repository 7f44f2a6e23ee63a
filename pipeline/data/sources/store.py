"""Applying the files that a source delivered to its directory in `data/source/`."""

import filecmp
import shutil
from collections.abc import Callable, Collection, Mapping
from itertools import count
from pathlib import Path

from pipeline.data.overlap import earlier_name
from pipeline.data.sources.pending import Change, get_backup_path, load_changes, save_changes
from pipeline.data.sources.settings import FOLDER, Source
from pipeline.data.table_formats import is_partition_file
from pipeline.files import sha256
from pipeline.project import STATE

REJECTED_DIRECTORY = STATE / "rejected"


class Store:
    """In `append` mode, a change is reverted if the source drops it before it is accepted."""

    def __init__(self, on_message: Callable[[str], None]) -> None:
        self._on_message = on_message
        self._pending = load_changes()

    def has_accepted_files(self, name: str) -> bool:
        directory = FOLDER / name
        return bool(_list_files(directory) - self._pending.keys()) or any(
            change["previous"] for change in self._get_pending(directory).values()
        )

    def replace_files(self, name: str, staging_directory: Path) -> int:
        """Make the source's directory equal to `staging_directory`; return the change count."""
        directory = FOLDER / name
        staged = _index_staged_files(staging_directory, directory)
        changed = [path for path in staged if not _is_same(staged[path], path)]
        removed = _list_files(directory) - staged.keys()
        for path in changed:
            _move_file(staged[path], path)
        for path in removed:
            path.unlink()
        for path in self._get_pending(directory):
            del self._pending[path]
        save_changes(self._pending)
        return len(changed) + len(removed)

    def append_files(self, name: str, staging_directory: Path) -> int:
        """Add the files of `staging_directory` to the source's; return the change count."""
        directory = FOLDER / name
        staged = _index_staged_files(staging_directory, directory)
        partitions = {path.parent for path in staged if is_partition_file(path)}

        def is_superseded(path: Path) -> bool:
            # The source's partition has been overwritten or compacted.
            return path not in staged and path.parent in partitions and is_partition_file(path)

        reverted = [
            path
            for path, change in self._get_pending(directory).items()
            if not (change["sha256"] is None and is_superseded(path))
            # A rolling export may be overwritten between `init` and the first run.
            and not (path in staged and (change.get("passed_init") or _is_same(staged[path], path)))
        ]
        self._revert_changes(reverted, staged)

        changes: dict[Path, Change] = {}
        for path in staged:
            if not _is_same(staged[path], path):
                previous = str(_choose_previous_path(path, staged[path])) if path.exists() else None
                changes[path] = Change(sha256=sha256(staged[path]), previous=previous)
        for path in filter(is_superseded, _list_files(directory)):
            changes[path] = Change(sha256=None, previous=str(get_backup_path(path)))
        # Recorded first, so that the next refresh reverts whatever a crash leaves half done.
        self._pending |= changes
        save_changes(self._pending)
        for path, change in changes.items():
            if change["previous"]:
                _move_file(path, Path(change["previous"]))
            if path in staged:
                _move_file(staged[path], path)
        return len(changes.keys() | set(reverted))

    def _get_pending(self, directory: Path) -> dict[Path, Change]:
        pending = self._pending.items()
        return {path: change for path, change in pending if path.is_relative_to(directory)}

    def _revert_changes(self, paths: list[Path], staged: dict[Path, Path]) -> None:
        rejected = []
        for path in paths:
            if path.exists() and not (path in staged and _is_prefix(path, staged[path])):
                # It may be the only copy of valid rows, if the run failed for another reason.
                target = REJECTED_DIRECTORY / path.relative_to(FOLDER)
                _move_file(path, _find_earlier_name(target) if target.exists() else target)
                rejected.append(path)
            path.unlink(missing_ok=True)
            previous = self._pending.pop(path)["previous"]
            if previous and Path(previous).exists():
                _move_file(Path(previous), path)
        if rejected:
            self._on_message(
                f"Moved to {REJECTED_DIRECTORY}/, as never accepted and no longer in the source: "
                f"{len(rejected):,} file(s), such as {min(rejected)}"
            )


def record_initial_files(sources: Mapping[str, Source], truncated: Collection[Path]) -> None:
    """Record the files that `init` copied as pending, since they have not been validated."""
    save_changes(
        {
            path: Change(sha256=sha256(path), previous=None, passed_init=path not in truncated)
            for name, source in sources.items()
            if source.effective_mode == "append"
            for path in _list_files(FOLDER / name)
        }
    )


def _choose_previous_path(stored_path: Path, staged_path: Path) -> Path:
    """Return where the stored version goes: it stays in the log only if it may add rows."""
    if is_partition_file(stored_path) or _is_prefix(stored_path, staged_path):
        return get_backup_path(stored_path)
    return _find_earlier_name(stored_path)


def _find_earlier_name(path: Path) -> Path:
    names = (earlier_name(path, number) for number in count(1))
    return next(name for name in names if not name.exists())


def _index_staged_files(staging_directory: Path, directory: Path) -> dict[Path, Path]:
    """Return each staged file under the path that it will have in `directory`."""
    files = sorted(_list_files(staging_directory))
    return {directory / path.relative_to(staging_directory): path for path in files}


def _list_files(directory: Path) -> set[Path]:
    return {path for path in directory.rglob("*") if path.is_file()}


def _move_file(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(source, target)


def _is_same(new: Path, old: Path) -> bool:
    return old.exists() and filecmp.cmp(new, old, shallow=False)


def _is_prefix(old: Path, new: Path) -> bool:
    with old.open("rb") as before, new.open("rb") as after:
        return all(
            after.read(len(block)) == block for block in iter(lambda: before.read(1 << 24), b"")
        )
