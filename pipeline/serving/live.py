"""The model being served. It follows its folder, and the files that withhold items."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from threading import Event, Lock, Thread
from typing import Any

from pipeline.answering.withheld import REFUSAL_MESSAGE, RuleReader, Withheld, Withholding
from pipeline.deployed import under
from pipeline.errors import RecmillError
from pipeline.files import digest
from pipeline.recommender import Recommender
from pipeline.saved import MANIFEST
from pipeline.soundness import smoke_test

_POLL_SECONDS = 0.25

log = logging.getLogger("bentoml.recmill")


@dataclass(frozen=True)
class Served:
    """A request takes this once, so that it is answered and labelled by one model."""

    model: Recommender
    label: dict[str, Any]
    released: float
    # A hash of the withheld item ids.
    rules_version: str = ""


class Followed[T]:
    """What a file or folder last held that could be used.

    At the start it must be usable, unless `read_fallback` gives a value. A change to one of
    `marker_paths` causes another read.
    """

    def __init__(
        self,
        path: Path,
        read: Callable[[], T],
        read_fallback: Callable[[], T | None] = lambda: None,
        marker_paths: Sequence[Path] = (),
    ) -> None:
        self.path, self._read = path, read
        self._marker_paths = marker_paths
        self._seen = self._taken = self._stamp()
        self.refusal: str | None = None
        try:
            self.value = read()
        except RecmillError as error:
            if (fallback := read_fallback()) is None:
                raise
            self.value = fallback
            self._record_refusal(error)

    def refresh(self) -> bool:
        """Take up a change that has stood still since the last call. Says whether it did."""
        before, self._seen = self._seen, self._stamp()
        if self._seen != before or self._seen == self._taken:
            return False
        self._taken = self._seen
        try:
            if not self._seen:
                raise RecmillError("it is gone")
            self.value, self.refusal = self._read(), None
        except Exception as error:  # Whatever is wrong with it, the service must go on.
            self._record_refusal(error)
        return self.refusal is None

    def _record_refusal(self, error: Exception) -> None:
        self.refusal = str(error)
        log.error(REFUSAL_MESSAGE, self.path, error)

    def _stamp(self) -> list[tuple[int, ...]]:
        try:
            paths = sorted([self.path, *self.path.rglob("*")])
            paths += filter(Path.exists, self._marker_paths)
            found = [path.stat() for path in paths]
        except OSError:
            return []
        return [(status.st_ino, status.st_size, status.st_mtime_ns) for status in found]


class Live:
    def __init__(self, folder: Path, withholding: Withholding) -> None:
        self._model, self._lock = Followed(folder, partial(_loaded, folder)), Lock()
        self._withholding = withholding
        self._rules = self._open_rules(withholding)
        self._settings: list[Followed[None]] = []
        self._combine()

    @property
    def refusals(self) -> dict[str, str]:
        """By name, why a file's present content is not in use."""
        return {each.path.name: each.refusal for each in self._list_files() if each.refusal}

    def watch_settings(self, path: Path, read_settings: Callable[[], Withholding]) -> None:
        """Switch to the rule files that `read_settings` names whenever `path` changes."""

        def apply_settings() -> None:
            if (withholding := read_settings()) != self._withholding:
                self._rules = self._open_rules(withholding)
                self._withholding = withholding

        self._settings = [Followed(path, apply_settings)]

    def follow(self, stop: Event) -> None:
        """The block list has its own thread, so that it never waits for a large file to load."""

        def watch(list_files: Callable[[], list[Followed[Any]]]) -> None:
            while not stop.wait(_POLL_SECONDS):
                self.refresh(list_files())

        for list_files in (
            lambda: [self._model],
            lambda: self._rules[:1],
            lambda: [*self._rules[1:], *self._settings],
        ):
            Thread(target=watch, args=[list_files], daemon=True).start()

    def refresh(self, files: list[Followed[Any]] | None = None) -> None:
        for file in self._list_files() if files is None else files:
            if file.refresh():
                self._combine()
            if file is self._model and file.value.model.has_stale_lists:
                file.value = replace(file.value, model=file.value.model.prepared())
                self._combine()

    def _list_files(self) -> list[Followed[Any]]:
        return [self._model, *self._rules, *self._settings]

    def _open_rules(self, withholding: Withholding) -> list[Followed[Withheld]]:
        return [self._open_rule(path, reader) for path, reader in withholding.readers().items()]

    def _open_rule(self, path: Path, reader: Callable[[Any], Withheld]) -> Followed[Withheld]:
        def read_for_model(read: Callable[[Any], Withheld]) -> Withheld:
            return read(self._model.value.model.contents.items.ids)

        if not isinstance(reader, RuleReader):
            return Followed(path, partial(read_for_model, reader))
        read_current = partial(read_for_model, reader.read_current)
        return Followed(path, read_current, reader.read_last_accepted, reader.marker_paths)

    def _combine(self) -> None:
        with self._lock:
            whole, rules = self._model.value, [each.value for each in self._rules]
            model = under(whole.model, rules)
            self.served = replace(whole, model=model, rules_version=_hash_withheld_ids(model))


def _hash_withheld_ids(model: Recommender) -> str:
    allowed_mask = model.rules.strict_mask(None)
    return digest([] if allowed_mask is None else model.contents.items.ids[~allowed_mask].tolist())


def _loaded(folder: Path) -> Served:
    start, model = time.monotonic(), Recommender.load(folder)
    released = (folder / MANIFEST).stat().st_mtime
    smoke_test(model)
    served = Served(model.prepared(), model.label, released)
    log.info(
        "Version %s was made ready in %.1f s", model.label["version"], time.monotonic() - start
    )
    return served
