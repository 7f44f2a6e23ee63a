"""Running the stages of `dvc.yaml` side by side. DVC still decides, runs and caches each one."""

import logging
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Literal, Protocol

from dvc.exceptions import DvcException
from dvc.repo import Repo

from pipeline import dvc_guard, locks, params
from pipeline.cores import usable_cores
from pipeline.data.events import as_date
from pipeline.data.sources.refresh import refresh_project
from pipeline.disk import describe_full_disk
from pipeline.dvc_worker import DvcWorker
from pipeline.errors import WARNING_PREFIX, RecmillError
from pipeline.files import digest, read_json, write_json
from pipeline.project import ACCEPTED, LAST_RUN
from pipeline.upgrading.runner import upgrade_project

_FIRST = "code"
_OUTPUT_LINES_KEPT = 200


class StageCrashedError(RecmillError):
    """A stage ended without naming a cause, so another try may work."""


@dataclass(frozen=True)
class Outcome:
    state: Literal["ran", "restored", "up to date", "not started"]
    outputs_changed: bool = False
    seconds: float = 0
    summary: str = ""


class Watcher(Protocol):
    def notice(self, text: str) -> None: ...

    def progress(self, stage: str, text: str) -> None: ...

    def finished(self, stage: str, outcome: Outcome) -> None: ...


class Dag:
    def __init__(self, jobs: int, new_worker: Callable[[], DvcWorker], watcher: Watcher) -> None:
        self._slots, self._new_worker, self._watcher = (
            threading.Semaphore(jobs),
            new_worker,
            watcher,
        )
        self._idle = deque[DvcWorker]()
        self._stopped = threading.Event()
        self.states: dict[str, str] = {}
        # Every stage depends on the code's fingerprints, so they come before DVC is asked.
        if summary := self._reproduce(_FIRST)[1]:
            watcher.notice(summary)
        for library in ("dvc", "dvc_data", "dvc_objects"):
            logging.getLogger(library).setLevel(logging.CRITICAL)  # or they draw progress bars
        try:
            with Repo() as repo:
                graph = repo.index.graph
                self._stale = set(repo.status())
        except DvcException as error:
            raise RecmillError(describe_full_disk(error) or f"DVC: {error}") from None
        self._outputs = {s.addressing: [Path(out.fs_path) for out in s.outs] for s in graph}
        needs = {s.addressing: [other.addressing for other in graph.successors(s)] for s in graph}
        self.upstream = {name: needs[name] for name in TopologicalSorter(needs).static_order()}

    @property
    def has_work(self) -> bool:
        return bool(self._stale - {_FIRST})

    def leading_to(self, stages: Iterable[str]) -> set[str]:
        """These stages, and all that they need."""
        found = set(stages)
        for name in reversed(self.upstream):
            found.update(self.upstream[name] if name in found else ())
        return found

    def run_stage(self, name: str, upstream: list[Outcome]) -> Outcome:
        """Bring one stage up to date, given how the stages just before it ended."""
        if name == _FIRST:
            return Outcome("ran")
        if name in self._stale or any(outcome.outputs_changed for outcome in upstream):
            with self._slots:
                if self._stopped.is_set():
                    return Outcome("not started")
                self._watcher.progress(name, "")
                before, start = self._outputs_hash(name), time.monotonic()
                state, summary = self._reproduce(name)
                changed = self._outputs_hash(name) != before
            outcome = Outcome(state, changed, time.monotonic() - start, summary)
        else:
            outcome = Outcome("up to date")
        self.states[name] = outcome.state
        self._watcher.finished(name, outcome)
        return outcome

    def run(self, skipped: Collection[str] = ()) -> None:
        """Run all else. After a failure, stages under way finish and no others start."""
        futures: dict[str, Future[Outcome]] = {}

        def after_upstream(name: str) -> Outcome:
            try:
                return self.run_stage(name, [futures[n].result() for n in self.upstream[name]])
            except BaseException:
                self._stopped.set()
                raise

        with ThreadPoolExecutor(len(self.upstream)) as pool:
            try:
                for name in (name for name in self.upstream if name not in skipped):
                    futures[name] = pool.submit(after_upstream, name)
                for future in futures.values():
                    future.result()
            finally:
                self._stopped.set()

    def _reproduce(self, name: str) -> tuple[Literal["ran", "restored", "up to date"], str]:
        worker = self._worker()
        lines = deque[str](maxlen=_OUTPUT_LINES_KEPT)

        def record_line(line: str) -> None:
            lines.append(line)
            if line.startswith(WARNING_PREFIX):
                self._watcher.notice(line.strip())
            elif line.strip() and name != _FIRST:
                self._watcher.progress(name, line.strip())

        state, dvc_error = worker.reproduce(name, record_line)
        output = "".join(lines).strip()
        if state == "failed":
            # A library may have logged a traceback before the stage's own message.
            message = re.split("(?m)^Error: ", output, maxsplit=1)[-1]
            raise RecmillError(f"{name}: {message}")
        if state == "crashed":
            if message := describe_full_disk(output):
                raise RecmillError(f"{name}: {message}")
            raise StageCrashedError(f"{name} failed:\n{output}\n{dvc_error}")
        self._idle.append(worker)
        return state, output.rpartition("\n")[2]

    def _worker(self) -> DvcWorker:
        with suppress(IndexError):
            if (worker := self._idle.pop()).is_alive:
                return worker
        return self._new_worker()

    def _outputs_hash(self, name: str) -> str:
        return digest({str(out): out for out in self._outputs[name] if out.exists()})


@contextmanager
def planned(assignments: list[str], watcher: Watcher) -> Iterator[Dag]:
    """Upgrade and hold the project, check its settings, refresh `data/` and find stale stages."""
    dvc_guard.refuse_beside_dvc_repro()
    upgrade_project(watcher.notice)
    with locks.whole_run(lambda: watcher.notice("Waiting for another run to finish.")) as lock:
        LAST_RUN.unlink(missing_ok=True)
        settings = params.checked(assignments)
        began = time.time()
        refresh_project(settings.source, watcher.notice)
        dvc_guard.check_data_folder()
        dvc_guard.suit_git()
        dvc_guard.mend_after_kill(watcher.notice)
        jobs = max(1, usable_cores() // settings.training.thread_count)
        # One stage takes all the executors that it can get.
        jobs = 1 if settings.engine == "spark" else jobs
        with ExitStack() as workers:
            dag = Dag(jobs, lambda: workers.enter_context(closing(DvcWorker(lock))), watcher)
            yield dag
        write_json(LAST_RUN, dag.states)
        if settings.source and ACCEPTED.exists() and read_json(ACCEPTED)["grown_at"] < began:
            watcher.notice(describe_last_growth())


def describe_last_growth() -> str:
    accepted = read_json(ACCEPTED)
    newest = accepted["profile"]["newest"]
    text = f"The source has not grown since the run of {as_date(accepted['grown_at'])} UTC"
    return f"{text}; its newest event is from {as_date(newest)}." if newest else f"{text}."
