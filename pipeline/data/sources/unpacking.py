"""Copying a source's files, decompressed, once they are known to be within the limits."""

import shutil
from pathlib import Path

from pipeline import project
from pipeline.data.limits import LIMITS
from pipeline.data.members import SQLITE, Member
from pipeline.data.reading.footprint import MemoryBudget
from pipeline.errors import MachineError, RecmillError

# A user, an item and a time.
_TYPICAL_COLUMN_COUNT = 3


class Unpacker:
    """Decompresses each file once without storing it, so that a refusal writes nothing.

    The files of one `Unpacker` share a memory budget.
    """

    def __init__(self) -> None:
        # Spark does not hold the data in this machine's memory.
        uses_spark = project.PARAMS.exists() and project.section("engine") == "spark"
        self._budget = None if uses_spark else MemoryBudget(_TYPICAL_COLUMN_COUNT)

    def copy_file(self, file: Member, target: Path) -> None:
        free_bytes = shutil.disk_usage(target.parent).free
        size = file.size
        if file.is_packed:
            is_bounded = self._add_to_budget(file)
            if not is_bounded or free_bytes < LIMITS["bytes"]:
                size = sum(map(len, file.blocks()))
        if size > free_bytes:
            raise MachineError(
                f"{file} needs {size:,} bytes of disk space; {free_bytes:,} are free"
            )
        with target.open("wb") as copy:
            copy.writelines(file.blocks())

    def _add_to_budget(self, file: Member) -> bool:
        """Return whether the memory budget applies to `file`, and raise if it is exceeded."""
        if self._budget is None or file.suffix in (".zip", *SQLITE):
            return False
        try:
            self._budget.add_file(file)
        except RecmillError as error:
            if not str(error).startswith(str(file)):
                error.args = (f"{file} cannot be unpacked: {error}",)
            raise
        return True
