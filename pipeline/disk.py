"""Recognizing a full disk, which each library reports with an exception type of its own."""

import errno
import os
import shutil
import traceback
from pathlib import Path

_ERROR_TEXTS = (
    *map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)),
    "database or disk is full",  # SQLite
)
# With less free space, errors that name no cause, such as SQLite's "disk I/O error", count too.
_MIN_FREE_BYTES = 1 << 20


def describe_full_disk(error: BaseException | str) -> str | None:
    """Return a one-line message if a full disk explains `error`, an exception or a log."""
    text = error if isinstance(error, str) else "".join(traceback.format_exception(error))
    cause = next((cause for cause in _ERROR_TEXTS if cause in text), None)
    free_bytes = shutil.disk_usage(Path()).free
    if cause is None and free_bytes >= _MIN_FREE_BYTES:
        return None
    return (
        f"a write failed: {cause or _ERROR_TEXTS[0]} ({free_bytes / 1e6:,.1f} MB free in "
        f"{Path.cwd()}); free disk space and run the command again"
    )
