"""A process that reproduces one stage after another, since DVC takes a while to load."""

import json
import logging
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from dvc.repo import Repo
from dvc.stage.cache import StageCache
from dvc.stage.exceptions import StageCmdFailedError

from pipeline.disk import describe_full_disk
from pipeline.dvc_cache import remove_corrupt_output
from pipeline.errors import EXIT_STATUS
from pipeline.locks import INSIDE_RUN

# A stage that "failed" printed its cause. One that "crashed" did not.
State = Literal["ran", "restored", "up to date", "failed", "crashed"]

# Separates a stage's output from its result, which is JSON.
_RESULT_MARKER = "\0result"


class DvcWorker:
    def __init__(self, lock: int) -> None:
        """It holds `lock` too, and ends when its input does: also when this process is killed."""
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__],
            env=os.environ | {INSIDE_RUN: "1"},
            pass_fds=[lock],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def reproduce(self, stage: str, on_line: Callable[[str], None]) -> tuple[State, str]:
        """Return the stage's state, and DVC's error message if there is one."""
        print(stage, file=self._process.stdin, flush=True)
        for line in self._process.stdout or ():
            output, marker, result = line.partition(_RESULT_MARKER)
            on_line(output)
            if marker:
                return tuple(json.loads(result))
        return "crashed", f"DVC exited with status {self._process.wait()}"

    def close(self) -> None:
        self._process.communicate()


class _VerifyingStageCache(StageCache):  # type: ignore[misc]
    """DVC's run cache, which hashes an entry's objects before it restores them."""

    has_restored = False

    def restore(self, *arguments: Any, **options: Any) -> None:
        super().restore(*arguments, **options)  # Raises if the stage must run.
        self.has_restored = True

    def _create_stage(self, cache: dict[str, Any], wdir: str | None = None) -> Any:
        directory = Path(self.repo.cache.local.path)
        for output in cache["outs"]:
            if "md5" in output and remove_corrupt_output(directory, output["md5"]):
                print(f"The cached copy of {output['path']} was corrupt.", flush=True)
        return super()._create_stage(cache, wdir)


def _reproduce_stage(name: str) -> tuple[State, str]:
    try:
        with Repo(_wait_for_lock=True) as repo:
            repo.stage_cache = stage_cache = _VerifyingStageCache(repo)
            if not repo.reproduce(name, single_item=True):
                return "up to date", ""
            return "restored" if stage_cache.has_restored else "ran", ""
    except Exception as error:
        cause = error.__cause__ or error
        if isinstance(cause, StageCmdFailedError):
            is_reported = str(cause).endswith(f"exited with {EXIT_STATUS}")
            return "failed" if is_reported else "crashed", str(cause)
        if message := describe_full_disk(error):
            print(f"Error: {message}")
            return "failed", str(cause)
        return "crashed", f"DVC: {type(cause).__name__}: {cause}"


if __name__ == "__main__":
    logging.getLogger("dvc").setLevel(logging.WARNING)
    # The stages inherit standard input, and must not read their successors' names from it.
    with open(os.dup(0)) as names, open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
        for name in names:
            print(_RESULT_MARKER + json.dumps(_reproduce_stage(name.strip())), flush=True)
