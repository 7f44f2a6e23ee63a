"""The changes to `data/source/` that the validate stage has not accepted yet.

Only pending changes are recorded. A stored file with no record, as in a fresh clone, is accepted.
"""

import shutil
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from ruamel.yaml import YAML, YAMLError

from pipeline.files import digest, read_json, sha256, write_json
from pipeline.project import ACCEPTED, DATA, STATE

_DIRECTORY = STATE / "pending"
_JOURNAL = _DIRECTORY / "journal.json"
_DVC_LOCK = Path("dvc.lock")


class Change(TypedDict):
    # Of the file's new content; None if the file was removed.
    sha256: str | None
    # Where the accepted version is now, if there is one.
    previous: str | None
    # Whether `init` read the file and found it complete.
    passed_init: NotRequired[bool]


def get_backup_path(stored_path: Path) -> Path:
    return _DIRECTORY / stored_path.relative_to(DATA)


def load_changes() -> dict[Path, Change]:
    """Return the pending changes by stored path, less files that something else has rewritten."""
    try:
        journal = read_json(_JOURNAL)
    except (FileNotFoundError, ValueError):
        return {}
    state = _read_validation_state()
    if any(value not in (None, journal["state"].get(key)) for key, value in state.items()):
        return {}
    changes = {Path(name): change for name, change in journal["changes"].items()}
    return {
        path: change
        for path, change in changes.items()
        if not path.exists() or sha256(path) == change["sha256"]
    }


def save_changes(changes: dict[Path, Change]) -> None:
    """Record `changes`, and delete the backups that none of them refers to."""
    if not changes:
        shutil.rmtree(_DIRECTORY, ignore_errors=True)
        return
    entries = {str(path): change for path, change in sorted(changes.items())}
    write_json(_JOURNAL, {"state": _read_validation_state(), "changes": entries})
    required = {str(_JOURNAL), *(change["previous"] for change in changes.values())}
    for path in list(_DIRECTORY.rglob("*")):
        if path.is_file() and str(path) not in required:
            path.unlink()


def _read_validation_state() -> dict[str, str | None]:
    """Return hashes, one of which takes a new value whenever new data passes validation.

    `accepted.json` is not enough: DVC skips `validate` when new files give the same events.
    """
    return {"accepted": digest(ACCEPTED) if ACCEPTED.exists() else None, "lock": _hash_lock()}


def _hash_lock() -> str | None:
    """Hash the last ingested data and its validation. None if that data has not passed."""

    def index_by_path(entries: list[dict[str, Any]]) -> dict[str, str]:
        return {entry["path"]: entry["md5"] for entry in entries}

    try:
        stages = YAML(typ="safe").load(_DVC_LOCK)["stages"]
        data_hash = index_by_path(stages["ingest"]["deps"])[str(DATA)]
        ingested = index_by_path(stages["ingest"]["outs"])
        validated = index_by_path(stages["validate"]["deps"])
    except (FileNotFoundError, KeyError, TypeError, YAMLError):
        return None
    is_validated = all(ingested.get(path, md5) == md5 for path, md5 in validated.items())
    return digest(data_hash, validated) if is_validated else None
