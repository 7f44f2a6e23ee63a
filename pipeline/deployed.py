"""A project's champion under the project's rules, as the command line and the service have it."""

# Every run calls `get_rules_fingerprint`, so pandas and pydantic are imported only where needed.
from __future__ import annotations

import json
import os
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline import project
from pipeline.errors import RecmillError
from pipeline.files import digest
from pipeline.serving_files import BLOCKED, RULES, RULES_SNAPSHOT

if TYPE_CHECKING:
    from pipeline.answering.withheld import Withheld, Withholding
    from pipeline.recommender import Recommender


def champion_with_rules(place: str | PathLike[str]) -> Recommender:
    from pipeline.recommender import Recommender

    model = Recommender.load(project.champion_of(Path(place)))
    return apply_rules(model, project.root_of(Path(place)))


def apply_rules(model: Recommender, root: Path) -> Recommender:
    readers = withholding(root).readers(root).values()
    return under(model, [read(model.contents.items.ids) for read in readers])


def under(model: Recommender, rules: list[Withheld]) -> Recommender:
    for rule in rules:
        model = model.without(rule)
    return model


def withholding(root: Path) -> Withholding:
    """As the environment has it, or else the project or the snapshot at `root`."""
    from pipeline.answering.snapshot import SnapshotWithholding
    from pipeline.answering.withheld import Withholding

    settings, source = _read_settings(root)
    has_snapshot = (root / RULES_SNAPSHOT).exists() and not (root / project.PARAMS).exists()
    return (SnapshotWithholding if has_snapshot else Withholding).parse(settings, (source,))


def get_rules_fingerprint() -> str:
    """Hash the working directory's `serving` settings and the files that they name."""
    settings, _ = _read_settings(Path())
    paths, markers = [], []
    # The `check` stage reports invalid settings.
    with suppress(AttributeError, KeyError, TypeError):
        paths.append(Path(settings.get("blocked", BLOCKED)))
        if availability := settings.get("availability"):
            paths.append(Path(availability["path"]))
            markers = project.list_accept_markers(paths[-1])
    return digest(
        repr(settings),
        [path if path.exists() else None for path in paths],
        [marker.stat().st_mtime_ns for marker in markers if marker.exists()],
    )


def _read_settings(root: Path) -> tuple[Any, str]:
    """Return the unvalidated `serving` settings, and the name of their source."""
    if raw_value := os.environ.get(RULES):
        try:
            return json.loads(raw_value), RULES
        except json.JSONDecodeError as error:
            raise RecmillError(f"{RULES} is not valid JSON: {error}") from None
    return project.section("serving", root) if (root / project.PARAMS).exists() else {}, "serving"
