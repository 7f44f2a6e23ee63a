"""Bringing the project's files in line with what is really there, as each run starts."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from pipeline import project
from pipeline.dvc_cache import remove_corrupt_objects
from pipeline.errors import MachineError
from pipeline.files import PARTIAL, read_json, stamps
from pipeline.locks import exclusive
from pipeline.release.sync import synchronize_project
from pipeline.serving_files import ensure_block_list
from pipeline.stages import paths
from pipeline.stages.exchange import say


def tidy() -> None:
    ensure_block_list()
    # After the sources are refreshed, since the stock file may be one of them.
    if os.environ.get(project.ACCEPT_DATA):
        project.ACCEPT_MARKER.touch()
    # A rollback writes the champion's folder under this lock alone.
    with exclusive("mlflow"):
        for folder in (project.DATA, project.ARTIFACTS, project.REPORTS):
            for left_by_a_kill in list(folder.rglob(f"{PARTIAL}*")):
                shutil.rmtree(left_by_a_kill, ignore_errors=True)

    # DVC writes dvc.lock after its cache, so an object with a later mtime was changed by others.
    markers = [path for path in (Path("dvc.lock"), paths.CODE) if path.exists()]
    last_write_ns = max((path.stat().st_mtime_ns for path in markers), default=0)
    if corrupt_count := remove_corrupt_objects(last_write_ns):
        say(f"Corrupt objects removed from DVC's cache, to be recomputed: {corrupt_count}")

    # DVC does not watch an encoder's folder, which may be anywhere.
    folders = read_json(paths.ENCODER_FOLDERS) if paths.ENCODER_FOLDERS.exists() else {}
    if any(stamps(Path(folder)) != before for folder, before in folders.items()):
        paths.EMBEDDED.unlink(missing_ok=True)

    # The alias may have moved. A registry that is down fails only the stages that use it.
    with suppress(MachineError):
        synchronize_project()

    # DVC cannot see into the stores. Without its output, `gate` or `package` runs again.
    if (
        project.REGISTERED.exists()
        and read_json(project.REGISTERED)["store"] != project.registry_id()
    ):
        project.REGISTERED.unlink()
    if (
        project.BENTO.exists()
        and not project.bento_folder(read_json(project.BENTO)["tag"]).is_dir()
    ):
        project.BENTO.unlink()
