"""Checks and repairs before DVC starts, for what it does not see to itself."""

import shutil
import stat
import subprocess
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil
from dvc.config import Config
from dvc.exceptions import DvcException
from dvc.schema import COMPILED_LOCKFILE_SCHEMA
from dvc.utils import strictyaml

from pipeline.errors import RecmillError
from pipeline.locks import BUSY, INSIDE_RUN
from pipeline.project import DATA, STATE

_DVC_LOCK = Path("dvc.lock")


def refuse_beside_dvc_repro() -> None:
    """A plain `dvc repro` holds no lock of ours between its stages, so look for its process."""
    for process in psutil.process_iter(["cmdline"]):
        words = [Path(word).name for word in process.info["cmdline"] or ()]
        with suppress(psutil.Error):
            if (
                {"dvc", "repro"} <= set(words)
                and Path(process.cwd()).is_relative_to(Path.cwd())
                and INSIDE_RUN not in process.environ()
            ):
                raise RecmillError(BUSY)


def check_data_folder() -> None:
    if not DATA.is_dir():
        raise RecmillError(f"there is no {DATA}/ folder; put the files that `data` names in it")
    for path in DATA.rglob("*"):
        linked = path.is_symlink() or (path.is_file() and path.stat().st_nlink > 1)
        # Links into DVC's own cache are read-only.
        if linked and (not path.exists() or path.stat().st_mode & stat.S_IWUSR):
            raise RecmillError(
                f"{path} is a link, which DVC would not follow as it changes; copy it in instead"
            )


def suit_git() -> None:
    """DVC refuses to work outside git, or in a folder that git ignores, unless it is told."""
    command = ["git", "check-ignore", "--quiet", "dvc.yaml"]
    in_git = shutil.which("git") and subprocess.run(command, capture_output=True).returncode == 1
    config = Config(".dvc")
    if bool(in_git) == config["core"].get("no_scm", False):
        with config.edit("local") as local:
            local["core"]["no_scm"] = not in_git


def mend_after_kill(notice: Callable[[str], None]) -> None:
    """The caller holds the project, so no stage is at work."""
    # DVC believes these claims for as long as their process lingers unreaped, as in a container.
    Path(".dvc/tmp/rwlock").unlink(missing_ok=True)
    try:
        if _DVC_LOCK.exists():
            strictyaml.load(str(_DVC_LOCK), schema=COMPILED_LOCKFILE_SCHEMA)
    except DvcException:
        aside = _DVC_LOCK.replace(STATE / "damaged.dvc.lock")
        notice(f"Moved a damaged {_DVC_LOCK} to {aside}; results come from DVC's cache.")
