"""Applying the pending migrations to the project in the working directory."""

import shutil
from collections.abc import Callable
from pathlib import Path

from pipeline import dvc_guard, locks
from pipeline.errors import RecmillError
from pipeline.files import PARTIAL
from pipeline.project import FORMAT_FILE, FORMAT_VERSION, read_format_version
from pipeline.upgrading.migrations import MIGRATIONS
from pipeline.upgrading.project_files import ProjectFiles


def upgrade_project(on_message: Callable[[str], None]) -> bool:
    """Return whether the project had an older format. The caller must not hold the run lock."""
    if read_format_version() == FORMAT_VERSION:
        return False
    dvc_guard.refuse_beside_dvc_repro()
    with locks.whole_run(lambda: on_message("Waiting for another run to finish.")):
        # The process that held the lock may have upgraded the project.
        if (old_version := read_format_version()) == FORMAT_VERSION:
            return False
        for directory in Path().glob(f"{PARTIAL}*"):
            shutil.rmtree(directory, ignore_errors=True)
        try:
            files = _apply_migrations(old_version)
        except RecmillError as error:
            raise RecmillError(
                f"cannot upgrade the project from format {old_version}: {error}. "
                "No file was changed."
            ) from None
        try:
            files.commit()
        except OSError as error:
            raise RecmillError(
                f"cannot write the upgraded project: {error.strerror}. "
                "`recmill upgrade` completes the upgrade when the cause is fixed."
            ) from None
    heading = f"Upgraded the project from format {old_version} to {FORMAT_VERSION}."
    on_message("\n  ".join([heading, *files.changes]))
    return True


def _apply_migrations(old_version: int) -> ProjectFiles:
    files = ProjectFiles()
    for version in range(old_version + 1, FORMAT_VERSION + 1):
        MIGRATIONS[version](files)
        # Written after the migration's files, so that an interrupted migration runs again.
        files.write(FORMAT_FILE, f"{version}\n", f"set to {version}")
    return files
